//! Takes a database's first rows through the rules, as a load would.

use std::ops::ControlFlow;

use afterimage_engine::inspection::{Finding, ProposedRun, TableLoad};
use afterimage_engine::{Checkpoint, Load, TableReader};
use afterimage_model::{Cell, Change, Error, Event, Occupancy, Result, TableName, Transform};

use super::report::Report;
use super::sample::Sampler;
use crate::job::Job;
use crate::settings::SOURCE;

struct TableSampler<'a> {
    job: &'a Job,
    checkpoint: Option<&'a Checkpoint>,
    /// `None` after a scan that did not reach its end.
    reader: Option<Box<dyn TableReader>>,
    transform: Option<Box<dyn Transform>>,
    /// Once there is one, the transform is of no more use.
    transform_error: Option<Error>,
    sampler: &'a mut Sampler,
}

pub(super) fn sample(
    job: &Job,
    &ProposedRun { checkpoint, .. }: &ProposedRun,
    tables: &[TableName],
    transform: Option<Box<dyn Transform>>,
    sampler: &mut Sampler,
    report: &mut Report,
) {
    let mut tables_sampler =
        TableSampler { job, checkpoint, reader: None, transform, transform_error: None, sampler };
    for name in tables {
        report.source.keep(tables_sampler.sample(name));
        if let Some(error) = tables_sampler.transform_error.take() {
            return report.pipeline.problem(Finding::from(error));
        }
    }
}

impl TableSampler<'_> {
    fn sample(&mut self, name: &TableName) -> Result<()> {
        let Job { options, .. } = self.job;
        let mut reader = self.reader.take().map_or_else(|| self.job.reader(&SOURCE), Ok)?;
        let table = reader.table(name)?;
        let load = &TableLoad {
            table: name.clone(),
            is_reloaded: options.reload.as_ref().is_some_and(|it| it.includes(name)),
            is_first_run: self.checkpoint == Some(&Checkpoint::default()),
        };
        let carried = self.checkpoint.map(|it| reader.replicated_tables(it)).transpose()?;
        let is_new = carried.is_some_and(|carried| carried.iter().all(|(it, _)| it != name));
        let must_be_empty = is_new && !load.is_reloaded && options.load != Load::Skip;
        let occupancy = if must_be_empty { Occupancy::MustBeEmpty } else { Occupancy::Any };
        self.send(Event::Create(table.clone(), occupancy), load);
        if load.is_reloaded {
            Event::clearing(&table).into_iter().for_each(|event| self.send(event, load));
        }

        let [source, _] = self.job.endpoints()?;
        let (mut rows, mut is_whole) = (0, true);
        self.send(Event::begin_bulk(jiff::Timestamp::now()), load);
        let scanned = reader.scan(&table, None, &mut |row| {
            is_whole = rows < self.sampler.limit && self.transform_error.is_none();
            if source.capabilities.allows_null_keys
                && table.key.iter().any(|&column| row.get(column) == Cell::Null)
            {
                return Err(Error::new(format!("{name} has a row with NULL in its key"))
                    .fix("give that row a key, or delete it"));
            }
            if is_whole {
                rows += 1;
                self.send(Event::Change(Change::insert(table.clone(), row)), load);
            }
            Ok(if is_whole { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        });
        self.send(Event::End, load);
        let sample = self.sampler.sample_of(name);
        (sample.rows, sample.is_whole) = (rows, is_whole && scanned.is_ok());
        self.reader = sample.is_whole.then_some(reader);
        scanned
    }

    fn send(&mut self, event: Event, load: &TableLoad) {
        let mut take = |event| self.sampler.take(&event, Some(load));
        match &mut self.transform {
            None => take(event),
            Some(_) if self.transform_error.is_some() => {}
            Some(transform) => self.transform_error = transform.apply(event, &mut take).err(),
        }
    }
}
