//! Sends a stretch of the log as one transaction.
//!
//! Entries never change, so they are read a page at a time, and no lock is held while the target
//! is slow.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_engine::Outlet;
use afterimage_model::{Alteration, Change, Event, Operation, Result, Row, Table, Transaction};
use jiff::Timestamp;
use rusqlite::types::{Value, ValueRef};

use super::cells::Typing;
use super::log::{self, Entry, Kind, Log};
use super::state::{TableState, TableStates, Update};
use crate::connection::explain;

const PAGE_BYTES: usize = 256 * 1024;
/// Where the values start, after `seq` and the other [`log::ENTRY_COLUMNS`].
const FIRST_SLOT: usize = 5;

/// Each table's current definition, so that a target sees one `Arc` for as long as that lasts.
pub(super) type Definitions = HashMap<String, Arc<Table>>;

pub(super) struct Batch<'a, 'o> {
    outlet: &'a mut Outlet<'o>,
    definitions: &'a mut Definitions,
    typing: Typing,
    tables: HashMap<i64, Followed<'a>>,
    /// Until the first change, since a batch with nothing for the target is not sent.
    unsent_begin: Option<Event>,
    /// The first half of an update.
    old: Option<Row>,
}

struct Followed<'a> {
    state: &'a mut TableState,
    is_touched: bool,
    /// By slot, what the older rows hold in the columns that were added last.
    filling: Vec<Option<Value>>,
}

impl<'a, 'o> Batch<'a, 'o> {
    pub fn new(
        outlet: &'a mut Outlet<'o>,
        states: &'a mut TableStates,
        definitions: &'a mut Definitions,
        typing: Typing,
        (head, committed_at): (Entry, Option<Timestamp>),
    ) -> Self {
        let followed = |state: &'a mut TableState| {
            Some((state.number()?, Followed { state, is_touched: false, filling: Vec::new() }))
        };
        let tables = states.values_mut().filter_map(followed).collect();
        let id = Some(head.seq.to_string());
        let begin = Event::Begin(Transaction { id, committed_at, ..Transaction::default() });
        Self { outlet, definitions, typing, tables, unsent_begin: Some(begin), old: None }
    }

    /// Sends the entries after `from`, through `to`. It leaves the marking to the caller, and
    /// returns the states that have changed.
    pub fn send(mut self, log: &Log, from: i64, to: i64) -> Result<Vec<Update>> {
        let sql = format!("SELECT * FROM {} WHERE seq > ?1 ORDER BY seq", log.capture.log());
        let mut last = if self.tables.is_empty() { to } else { from };
        while last < to {
            self.outlet.wait_for_room()?;
            let mut query = log.connection.prepare_cached(&sql).map_err(explain)?;
            let (mut rows, mut bytes) = (query.query([last]).map_err(explain)?, 0);
            while last < to && bytes < PAGE_BYTES {
                last += 1;
                let row = rows.next().map_err(explain)?.ok_or_else(|| log::damaged(last))?;
                let values = (0..row.as_ref().column_count()).map(|at| row.get_ref(at));
                bytes +=
                    self.take(last, &values.collect::<Result<Vec<_>, _>>().map_err(explain)?)?;
            }
        }
        if self.unsent_begin.is_none() {
            self.outlet.push(Event::End);
        }
        Ok(self.tables.values().filter(|it| it.is_touched).map(|it| it.state.update()).collect())
    }

    /// Returns the size of what it sent.
    fn take(&mut self, seq: i64, entry: &[ValueRef]) -> Result<usize> {
        use ValueRef::Integer;
        let damaged = || log::damaged(seq);
        let Some((&[Integer(found), _, _, Integer(number), Integer(kind)], values)) =
            entry.split_first_chunk::<FIRST_SLOT>()
        else {
            return Err(damaged());
        };
        let kind = Kind::from_code(kind).filter(|_| found == seq).ok_or_else(damaged)?;
        // A table that is yet to be loaded gets these changes with its snapshot.
        let Some(table) = self.tables.get_mut(&number) else { return Ok(size_of::<Event>()) };
        table.is_touched = true;
        let state = &mut *table.state;
        let alteration = if kind == Kind::Redefine {
            let json = values.first().and_then(|value| value.as_str().ok()).ok_or_else(damaged)?;
            let redefinition = serde_json::from_str(json).map_err(|_| damaged())?;
            let alteration;
            (alteration, table.filling) = state.redefine(redefinition, self.typing)?;
            alteration
        } else {
            state.infer_from(values)?
        };
        if let Some(alteration) = alteration {
            announce(&alteration);
            self.definitions.insert(state.name.clone(), alteration.new.clone());
            self.outlet.push(Event::Alter(Arc::new(alteration)));
        }
        let (operation, before, after) = match kind {
            Kind::Start | Kind::Redefine => return Ok(0),
            Kind::Old => {
                self.old = Some(state.row(values, -1)?);
                return Ok(0);
            }
            Kind::New => {
                (Operation::Update, self.old.take().ok_or_else(damaged)?, state.row(values, 1)?)
            }
            Kind::Insert => (Operation::Insert, Row::default(), state.row(values, 1)?),
            Kind::Delete => (Operation::Delete, state.row(values, -1)?, Row::default()),
            Kind::Filled => {
                let slots = table.filling.iter().zip(values);
                let old: Vec<_> =
                    slots.map(|(was, &is)| was.as_ref().map_or(is, Into::into)).collect();
                (Operation::Update, state.row(&old, -1)?, state.row(values, 1)?)
            }
        };
        let table = match self.definitions.get(&state.name) {
            Some(table) => table.clone(),
            None => {
                self.definitions.entry(state.name.clone()).or_insert(state.definition()).clone()
            }
        };
        let whole_row = operation != Operation::Delete;
        let event = Event::Change(Change::new(table, operation, before, after, whole_row));
        let bytes = event.bytes();
        self.unsent_begin.take().into_iter().chain([event]).for_each(|it| self.outlet.push(it));
        Ok(bytes)
    }
}

fn announce(alteration: &Alteration) {
    let table = &alteration.new.name;
    alteration.added().for_each(|(_, it)| tracing::info!("{table} has gained {}", it.name));
    alteration.dropped().for_each(|it| tracing::info!("{table} has lost {}", it.name));
}
