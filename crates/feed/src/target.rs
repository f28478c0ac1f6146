//! An encoder and a transport, as a target.

use std::collections::HashSet;

use afterimage_engine::parking::ParkingLot;
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{
    Checkpoint, Commit, Group, Lease, Mismatch, SharedTarget, Target, TargetInfo, Updates,
};
use afterimage_model::message::Encoder;
use afterimage_model::{Alteration, Change, Error, Event, Occupancy, Operation, Result, TableName};

const ENCODER_KEY: &str = "encoder";

pub struct FeedTarget {
    encoder: Box<dyn Encoder>,
    outbox: Box<dyn MessageTarget>,
    tables_with_partial_rows: HashSet<TableName>,
}

impl FeedTarget {
    pub fn new(encoder: Box<dyn Encoder>, outbox: Box<dyn MessageTarget>) -> Self {
        Self { encoder, outbox, tables_with_partial_rows: HashSet::new() }
    }

    /// A database is checked at the start. A feed cannot be asked for more than it has.
    fn warn_of_partial_row(&mut self, change: &Change) {
        let table = &change.table.name;
        if matches!(change.operation, Operation::Update | Operation::Merge)
            && let Some(setting) = self.encoder.needs_whole_rows()
            && !self.tables_with_partial_rows.contains(table)
        {
            tracing::warn!(
                "updates of {table} may lack columns, and readers of {setting} expect whole rows"
            );
            self.tables_with_partial_rows.insert(table.clone());
        }
    }

    fn with_encoders_state(&mut self, mut updates: Updates) -> Result<Updates> {
        self.encoder.flush(&mut *self.outbox)?;
        let state = Some(self.encoder.state()).filter(|state| !state.is_empty());
        updates.insert(ENCODER_KEY.to_owned(), state);
        Ok(updates)
    }

    fn check_unused(&mut self, table: &TableName) -> Result<()> {
        if !self.outbox.has_earlier_messages(table)? {
            return Ok(());
        }
        Err(Error::new(format!(
            "the target has messages from before this pipeline, so its readers may hold old rows of {table}"
        ))
        .fix("--reload has them clear each table first, and --load skip sends only changes"))
    }
}

fn warn_of_defaults(alteration: &Alteration) {
    let table = &alteration.new.name;
    for (_, column) in
        alteration.added().filter(|(at, _)| alteration.filling.get(*at).value().is_some())
    {
        tracing::warn!(
            "{table} has gained {} with a default, which no message can give to the rows already \
             sent; --reload {table} sends them again",
            column.name
        );
    }
}

impl Target for FeedTarget {
    fn describe(&self) -> TargetInfo {
        TargetInfo { needs_whole_rows: self.encoder.needs_whole_rows(), ..self.outbox.describe() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        self.outbox.read_checkpoint()
    }

    fn lease(&mut self) -> Result<Lease> {
        self.outbox.lease()
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        self.outbox.as_shared().filter(|_| self.encoder.is_shareable())
    }

    fn election_group(&mut self) -> Result<Option<Box<dyn Group>>> {
        self.outbox.election_group()
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.outbox.claim()
    }

    fn resume(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let pipeline_id = checkpoint.pipeline_id()?.unwrap_or_default();
        self.encoder.resume(&pipeline_id, checkpoint.get(ENCODER_KEY))
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        for event in events {
            match event {
                Event::Create(table, Occupancy::MustBeEmpty) => self.check_unused(&table.name)?,
                Event::Alter(alteration) => warn_of_defaults(alteration),
                Event::Change(change) if !change.whole_row => self.warn_of_partial_row(change),
                _ => {}
            }
            self.encoder.encode(event, &mut *self.outbox)?;
        }
        Ok(())
    }

    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>> {
        let updates = self.with_encoders_state(updates)?;
        self.outbox.commit(updates).map(|()| Vec::new())
    }

    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        let updates = self.with_encoders_state(updates)?;
        self.outbox.begin_commit(updates)
    }

    fn flush(&mut self) -> Result<()> {
        self.encoder.flush(&mut *self.outbox)?;
        self.outbox.flush()
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        self.outbox.parking_lot()
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.outbox.delete_checkpoint()
    }
}
