//! Gives sampled events to the target's dry run, and counts them.

use afterimage_engine::inspection::{DryRun, Findings, TableLoad};
use afterimage_model::{Event, TableName};

use super::report::{Report, Sample};

#[derive(Default)]
pub(super) struct Sampler {
    /// `None` if the target cannot be asked.
    dry_run: Option<Box<dyn DryRun>>,
    findings: Findings,
    pub limit: u64,
    pub samples: Vec<Sample>,
}

impl Sampler {
    pub fn new(dry_run: Option<Box<dyn DryRun>>, limit: u64) -> Self {
        Self { dry_run, limit, ..Self::default() }
    }

    pub fn take(&mut self, event: &Event, load: Option<&TableLoad>) {
        let taken = self.dry_run.as_mut().map(|it| it.take(event, load, &mut self.findings));
        if let Some(Err(error)) = taken {
            self.findings.problem(error);
            self.dry_run = None;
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
        self.dry_run.iter_mut().for_each(|it| it.finish(&mut self.findings));
        self.findings.problems.into_iter().for_each(|it| report.target.problem(it));
        self.findings.warnings.into_iter().for_each(|it| report.target.warning(it));
        report.target.unchecked.extend(self.findings.unchecked);
        report.sampled = self.samples;
    }
}
