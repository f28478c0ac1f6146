//! Takes a database's first rows through the rules, as a load would.

use afterimage_engine::inspection::{Finding, Proposal, TableLoad};
use afterimage_engine::{Checkpoint, Load, Reader};
use afterimage_model::{
    Cell, Change, Error, Event, Occupancy, Result, TableName, Transaction, Transform,
};

use super::Report;
use super::stage::Stage;
use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::readers;
use crate::settings::SOURCE;

struct Sampler<'a> {
    job: &'a Job,
    checkpoint: Option<&'a Checkpoint>,
    /// `None` after a scan that did not reach its end.
    reader: Option<Box<dyn Reader>>,
    transform: Option<Box<dyn Transform>>,
    /// Once there is one, the transform is of no more use.
    transform_fault: Option<Error>,
    stage: &'a mut Stage,
}

pub(super) fn sample(
    job: &Job,
    &Proposal { checkpoint, .. }: &Proposal,
    tables: &[TableName],
    transform: Option<Box<dyn Transform>>,
    stage: &mut Stage,
    report: &mut Report,
) {
    let mut sampler =
        Sampler { job, checkpoint, reader: None, transform, transform_fault: None, stage };
    for name in tables {
        report.source.keep(sampler.sample(name));
        if let Some(fault) = sampler.transform_fault.take() {
            return report.pipeline.problem(Finding::from(fault));
        }
    }
}

impl Sampler<'_> {
    fn sample(&mut self, name: &TableName) -> Result<()> {
        let Job { settings, options, .. } = self.job;
        let mut reader = self.reader.take().map_or_else(|| readers::source(self.job), Ok)?;
        let table = reader.table(name)?;
        let load = &TableLoad {
            table: name.clone(),
            is_reloaded: options.reload.as_ref().is_some_and(|it| it.includes(name)),
            is_first_run: self.checkpoint == Some(&Checkpoint::default()),
        };
        let carried = self.checkpoint.map(|it| reader.carried(it)).transpose()?;
        let is_new = carried.is_some_and(|carried| carried.iter().all(|(it, _)| it != name));
        let must_be_empty = is_new && !load.is_reloaded && options.load != Load::Skip;
        let occupancy = if must_be_empty { Occupancy::MustBeEmpty } else { Occupancy::Any };
        self.send(Event::Create(table.clone(), occupancy), load);
        if load.is_reloaded {
            Event::clearing(&table).into_iter().for_each(|event| self.send(event, load));
        }

        let is_sqlite = matches!(Endpoint::from_setting(settings, &SOURCE)?, Endpoint::Sqlite(_));
        let (mut rows, mut is_whole) = (0, true);
        let committed_at = Some(jiff::Timestamp::now());
        self.send(
            Event::Begin(Transaction { committed_at, bulk: true, ..Default::default() }),
            load,
        );
        let scanned = reader.scan(&table, None, &mut |row| {
            is_whole = rows < self.stage.limit && self.transform_fault.is_none();
            if is_sqlite && table.key.iter().any(|&column| row.get(column) == Cell::Null) {
                return Err(Error::new(format!("{name} has a row with NULL in its key"))
                    .fix("give that row a key, or delete it"));
            }
            if is_whole {
                rows += 1;
                self.send(Event::Change(Change::insert(table.clone(), row)), load);
            }
            Ok(is_whole)
        });
        self.send(Event::End, load);
        let sample = self.stage.sample_of(name);
        (sample.rows, sample.is_whole) = (rows, is_whole && scanned.is_ok());
        self.reader = sample.is_whole.then_some(reader);
        scanned
    }

    fn send(&mut self, event: Event, load: &TableLoad) {
        let mut take = |event| self.stage.take(&event, Some(load));
        match &mut self.transform {
            None => take(event),
            Some(_) if self.transform_fault.is_some() => {}
            Some(transform) => self.transform_fault = transform.apply(event, &mut take).err(),
        }
    }
}
