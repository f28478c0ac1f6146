//! Where sampled events meet the target's stand-in, and are counted.

use afterimage_engine::inspection::{Findings, Rehearsal, TableLoad};
use afterimage_model::{Event, TableName};

use super::{Report, Sample};

#[derive(Default)]
pub(super) struct Stage {
    /// `None` if the target cannot be asked.
    rehearsal: Option<Box<dyn Rehearsal>>,
    findings: Findings,
    pub limit: u64,
    pub samples: Vec<Sample>,
}

impl Stage {
    pub fn new(rehearsal: Option<Box<dyn Rehearsal>>, limit: u64) -> Self {
        Self { rehearsal, limit, ..Self::default() }
    }

    pub fn take(&mut self, event: &Event, load: Option<&TableLoad>) {
        let taken = self.rehearsal.as_mut().map(|it| it.take(event, load, &mut self.findings));
        if let Some(Err(error)) = taken {
            self.findings.problem(error);
            self.rehearsal = None;
        }
    }

    pub fn sample_of(&mut self, table: &TableName) -> &mut Sample {
        let at =
            self.samples.iter().rposition(|sample| sample.table == *table).unwrap_or_else(|| {
                self.samples.push(Sample { table: table.clone(), rows: 0, is_whole: false });
                self.samples.len() - 1
            });
        &mut self.samples[at]
    }

    pub fn finish(mut self, report: &mut Report) {
        self.rehearsal.iter_mut().for_each(|it| it.finish(&mut self.findings));
        self.findings.problems.into_iter().for_each(|it| report.target.problem(it));
        self.findings.warnings.into_iter().for_each(|it| report.target.warning(it));
        report.sampled = self.samples;
    }
}
