//! An encoder and a transport, as a target.

use std::collections::HashSet;

use afterimage_engine::parking::ParkingLot;
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{
    Checkpoint, Commit, Group, Key, Lease, Mismatch, PlainText, SharedTarget, Target, TargetInfo,
    Updates,
};
use afterimage_model::message::{Clearing, Encoder};
use afterimage_model::{Alteration, Change, Error, Event, Occupancy, Operation, Result, TableName};

use crate::OWNER;

const ENCODER_STATE: Key<PlainText> = Key::new(OWNER, "encoder");

/// What the format's encoder last had committed, if it keeps anything.
pub fn encoder_state(checkpoint: &Checkpoint) -> Result<Option<String>> {
    Ok(checkpoint.read(&ENCODER_STATE)?.map(|state| state.0))
}

pub struct FeedTarget {
    encoder: Box<dyn Encoder>,
    transport: Box<dyn MessageTarget>,
    tables_with_partial_rows: HashSet<TableName>,
    /// Until the commit that records a reload, which announces each of its tables.
    is_planning_reload: bool,
}

impl FeedTarget {
    pub fn new(encoder: Box<dyn Encoder>, transport: Box<dyn MessageTarget>) -> Self {
        Self {
            encoder,
            transport,
            tables_with_partial_rows: HashSet::new(),
            is_planning_reload: false,
        }
    }

    /// A database source is checked for whole rows at the start. A feed cannot be, so it gets a warning.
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

    fn check_criteria(&self, change: &Change) -> Result<()> {
        if self.encoder.carries_criteria() {
            Ok(())
        } else {
            Err(change.refuse_criteria("this format"))
        }
    }

    fn with_encoders_state(&mut self, mut updates: Updates) -> Result<Updates> {
        self.is_planning_reload = false;
        self.encoder.flush(&mut *self.transport)?;
        let state = PlainText(self.encoder.state());
        updates.extend([if state.0.is_empty() {
            ENCODER_STATE.delete()
        } else {
            ENCODER_STATE.set(&state)
        }]);
        Ok(updates)
    }

    /// Once the reload was in the checkpoint, every later run would fail on its clear.
    fn check_reloadable(&mut self, table: &TableName) -> Result<()> {
        let Some(obstacle) = self.obstacle_to_clearing(table)? else { return Ok(()) };
        Err(Error::new(format!("a reload must clear {table}, and {obstacle}"))
            .fix("with --set rows.store=PATH a reload needs no clear; or run without --reload"))
    }

    fn check_unused(&mut self, table: &TableName) -> Result<()> {
        if !self.transport.has_earlier_messages(table)? {
            return Ok(());
        }
        Err(Error::new(format!(
            "the target has messages from before this pipeline, so its readers may hold old rows of {table}"
        ))
        .fix("--reload has them clear each table first, and --load skip sends only changes"))
    }
}

/// A source that sends the older rows again leaves the default out of its alteration.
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
        TargetInfo {
            needs_whole_rows: self.encoder.needs_whole_rows(),
            reconciles: self.encoder.is_log(),
            is_log: self.encoder.is_log(),
            source_detail: self.encoder.source_detail(),
            outboxes: self.encoder.outboxes(),
            ..self.transport.describe()
        }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        self.transport.read_checkpoint()
    }

    fn lease(&mut self) -> Result<Lease> {
        self.transport.lease()
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        self.transport.as_shared().filter(|_| self.encoder.is_shareable())
    }

    fn election_group(&mut self) -> Result<Option<Box<dyn Group>>> {
        self.transport.election_group()
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.transport.claim()
    }

    fn resume(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let pipeline_id = checkpoint.pipeline_id()?.unwrap_or_default();
        self.encoder.resume(&pipeline_id, encoder_state(checkpoint)?.as_deref())
    }

    fn adopt_tables(&mut self, carried: &dyn Fn() -> Result<Vec<TableName>>) -> Result<()> {
        self.transport.adopt_tables(carried)
    }

    fn release_table(&mut self, table: &TableName) {
        self.transport.release_table(table);
    }

    fn expect_reload(&mut self) {
        self.is_planning_reload = true;
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        for event in events {
            if let Event::Create(table, occupancy) = event {
                self.transport.admit_table(&table.name, *occupancy)?;
            }
            match event {
                Event::Create(table, Occupancy::MustBeEmpty) => self.check_unused(&table.name)?,
                Event::Create(table, Occupancy::Any) if self.is_planning_reload => {
                    self.check_reloadable(&table.name)?;
                }
                Event::Alter(alteration) => warn_of_defaults(alteration),
                Event::Change(change) if change.deletes_by_part_of_key() => {
                    self.check_criteria(change)?
                }
                Event::Change(change) if !change.whole_row => self.warn_of_partial_row(change),
                _ => {}
            }
            self.encoder.encode(event, &mut *self.transport)?;
            if let Event::Drop(table) = event {
                self.release_table(&table.name);
            }
        }
        Ok(())
    }

    fn is_commit_due(&self) -> bool {
        self.transport.is_commit_due()
    }

    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>> {
        let updates = self.with_encoders_state(updates)?;
        self.transport.commit(updates).map(|()| Vec::new())
    }

    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        let updates = self.with_encoders_state(updates)?;
        self.transport.begin_commit(updates)
    }

    fn flush(&mut self) -> Result<()> {
        self.encoder.flush(&mut *self.transport)?;
        self.transport.flush()
    }

    fn obstacle_to_clearing(&mut self, table: &TableName) -> Result<Option<String>> {
        Ok(match self.encoder.clearing() {
            Clearing::Skipped => None,
            Clearing::Refused(reason) => Some(reason.to_owned()),
            Clearing::Sent => (self.transport.compacted_topic(table)?)
                .map(|topic| format!("the compacted topic {topic} takes no clear")),
        })
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        self.transport.parking_lot()
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.transport.delete_checkpoint()
    }
}
