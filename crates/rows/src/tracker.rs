//! Follows each table through its definitions, clears and loads.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use afterimage_engine::{Target, to_json};
use afterimage_model::{
    Address, Change, Envelope, Error, Event, LoadStage, MessageKey, Occupancy, Operation,
    OutOfStep, Result, Slice, Table, TableName, Transaction,
};
use jiff::Timestamp;
use tracing::{info, warn};

use crate::changes::Changes;
use crate::layout::{Layout, encode};
use crate::output::{Manner, OpenTransaction, Output};
use crate::store::{Store, TABLES};
use crate::table::{Load, TableState};

pub struct Tracker {
    store: Store,
    carries_definitions: bool,
    open: OpenTransaction,
    /// Those that this run has met.
    tables: HashMap<TableName, TableState>,
    /// Those that have had an event since the last commit.
    touched: HashSet<TableName>,
}

impl Tracker {
    pub fn new(store: Store, carries_definitions: bool) -> Self {
        let (open, tables, touched) = Default::default();
        Self { store, carries_definitions, open, tables, touched }
    }

    pub fn apply(&mut self, events: &[Event], target: &mut dyn Target) -> Result<()> {
        let Self { store, tables, touched, .. } = self;
        let output = &mut Output::new(target, &mut self.open);
        for event in events {
            let Some(table) = event.table() else {
                match event {
                    Event::Begin(transaction) => output.begin(transaction.clone()),
                    _ => output.end(),
                }
                continue;
            };
            if !touched.contains(&table.name) {
                touched.insert(table.name.clone());
            }
            let state = match tables.entry(table.name.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(read_state(store, table, event)?),
            };
            let carries_definitions = self.carries_definitions;
            TableEvents { state, store, output, carries_definitions }.apply(event)?;
            if let Event::Drop(_) = event {
                store.set(TABLES, &encode(&table.name), None)?;
                tables.remove(&table.name);
            }
        }
        output.flush()
    }

    /// As [`Store::commit`].
    pub fn commit(&mut self) -> Result<Option<String>> {
        for name in self.touched.drain() {
            if let Some(state) = self.tables.get(&name) {
                self.store.set(TABLES, &encode(&name), Some(to_json(state).as_bytes()))?;
            }
        }
        self.store.commit()
    }
}

/// The stored state of the table that `event` is about, or else a first one.
fn read_state(store: &Store, table: &Arc<Table>, event: &Event) -> Result<TableState> {
    match store.get(TABLES, &encode(&table.name))? {
        Some(stored) => serde_json::from_slice(&stored).map_err(|error| store.damaged(error)),
        None => {
            Ok(TableState::new(table, matches!(event, Event::Create(_, Occupancy::MustBeEmpty))))
        }
    }
}

struct TableEvents<'a, 'o> {
    state: &'a mut TableState,
    store: &'a mut Store,
    output: &'a mut Output<'o>,
    carries_definitions: bool,
}

impl TableEvents<'_, '_> {
    fn apply(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Change(change) if change.operation == Operation::Clear => {
                if !self.delete_instead_of_clearing()? {
                    self.output.change(change.clone(), Manner::AsItCame)?;
                }
                self.state.forget_rows(self.store, true)
            }
            Event::Change(change) => {
                if !Arc::ptr_eq(&self.state.layout.table, &change.table) {
                    self.adopt(self.state.layout.extended(&change.table))?;
                }
                self.clear_topic_of(change)?;
                Changes { table: self.state, store: self.store, output: self.output }.apply(change)
            }
            Event::Create(table, _) => {
                self.redefine(table)?;
                self.output.push(event.clone())
            }
            Event::Alter(alteration) => {
                self.adopt(self.state.layout.altered(alteration))?;
                self.output.push(event.clone())
            }
            Event::Drop(table) => {
                if self.delete_instead_of_clearing()? {
                    self.output.flush()?;
                    self.output.target.release_table(&table.name);
                } else {
                    self.output.push(event.clone())?;
                }
                self.state.end_load(self.store)?;
                self.state.forget_rows(self.store, true)
            }
            Event::Load(_, LoadStage::Fill) => {
                // This also calls off a reload, whose end then deletes nothing.
                let load = self.state.end_load(self.store)?.unwrap_or_default();
                self.state.load = Some(Load { seen: None, ..load });
                Ok(())
            }
            Event::Load(table, LoadStage::Reconcile) => self.begin_reload(table),
            Event::Load(table, LoadStage::ReconcileSlice(slice)) => self.begin_slice(table, slice),
            Event::Load(table, LoadStage::Done) => self.end_load(table),
            Event::Begin(_) | Event::Cascade(_) | Event::End => Ok(()),
        }
    }

    fn adopt(&mut self, layout: Layout) -> Result<()> {
        if !layout.finds_rows_as(&self.state.layout) && self.state.has_rows() {
            self.state.forget_rows(self.store, false)?;
        }
        self.state.layout = layout;
        Ok(())
    }

    /// The definition is read afresh, and may differ in any way.
    fn redefine(&mut self, table: &Arc<Table>) -> Result<()> {
        let (old, layout) = (&self.state.layout.table, self.state.layout.redefined(table));
        self.state.is_redefined |= !old.is_like(table);
        if !layout.finds_rows_as(&self.state.layout) && self.delete_instead_of_clearing()? {
            self.state.forget_rows(self.store, true)?;
        }
        self.adopt(layout)
    }

    /// Where the target cannot take a clear and every row is known, this sends a delete for each,
    /// and says so.
    fn delete_instead_of_clearing(&mut self) -> Result<bool> {
        let name = &self.state.layout.table.name;
        if !self.state.is_complete || self.output.target.obstacle_to_clearing(name)?.is_none() {
            return Ok(false);
        }
        self.state.delete_unseen(self.store, None, None, self.output).map(|_| true)
    }

    fn begin_reload(&mut self, table: &Arc<Table>) -> Result<()> {
        self.state.end_load(self.store)?;
        self.redefine(table)?;
        let (name, mut load) = (&table.name, Load::default());
        if std::mem::take(&mut self.state.is_redefined) && self.carries_definitions {
            // A reader would otherwise put the new rows in the table that it made for the old.
            self.output.push(Event::Drop(table.clone()))?;
            self.output.push(Event::Create(table.clone(), Occupancy::Any))?;
            self.state.forget_rows(self.store, true)?;
        } else if self.state.is_complete {
            load.sends_differences = true;
        } else if let Some(obstacle) = self.output.target.obstacle_to_clearing(name)? {
            warn!(
                "the row store lacks rows of {name} that were sent before, so this reload cannot \
                 delete any of them that the source has lost: that takes a clear, and {obstacle}"
            );
        } else {
            info!("the row store cannot tell which rows of {name} were sent, so a clear is sent");
            let committed_at = Some(Timestamp::now());
            self.output.begin(Transaction { bulk: true, committed_at, ..Transaction::default() });
            self.output.change(Change::clear(table.clone()), Manner::AsItCame)?;
            self.output.end();
            self.state.forget_rows(self.store, true)?;
            load.cleared_topics = Some(Vec::new());
        }
        self.state.load = Some(Load { seen: Some(self.store.new_space()?), ..load });
        Ok(())
    }

    fn begin_slice(&mut self, table: &Arc<Table>, slice: &Slice) -> Result<()> {
        self.state.end_load(self.store)?;
        self.redefine(table)?;
        let name = &table.name;
        if !self.state.is_complete {
            return Err(Error::new(format!(
                "the row store lacks rows of {name} that were sent before"
            ))
            .with_cause(OutOfStep::Certain(name.clone()))
            .fix(format!("load all of it again with --reload {name}")));
        }
        let (seen, slice) = (Some(self.store.new_space()?), Some(slice.clone()));
        self.state.load = Some(Load { seen, slice, sends_differences: true, ..Load::default() });
        Ok(())
    }

    /// Only its changes tell which topics a script sends a table to. So where a reload has cleared
    /// the table, each topic gets a clear before its first.
    fn clear_topic_of(&mut self, change: &Change) -> Result<()> {
        if let Some(cleared) = self.state.load.as_mut().and_then(|it| it.cleared_topics.as_mut())
            && let Some(address @ Address { topic: Some(topic), .. }) = change.address()
            && !cleared.contains(topic)
        {
            cleared.push((**topic).clone());
            let address = Some(Arc::new(Address { key: MessageKey::Usual, ..address.clone() }));
            let envelope = Envelope { address, ..Envelope::default() };
            let clear = Change { envelope, ..Change::clear(change.table.clone()) };
            self.output.change(clear, Manner::AsItCame)?;
        }
        Ok(())
    }

    fn end_load(&mut self, table: &Arc<Table>) -> Result<()> {
        let Some(Load { seen: seen @ Some(_), has_lost_track, slice, .. }) =
            self.state.end_load(self.store)?
        else {
            return Ok(());
        };
        if has_lost_track {
            let name = &table.name;
            warn!("the key of {name} changed during its reload; --reload {name} finishes that");
            return Ok(());
        }
        if let deleted @ 1.. =
            self.state.delete_unseen(self.store, seen, slice.as_ref(), self.output)?
        {
            let rows = if deleted == 1 { "row" } else { "rows" };
            info!("deleting {deleted} {rows} of {} that the source no longer has", table.name);
        }
        self.state.is_complete = true;
        Ok(())
    }
}
