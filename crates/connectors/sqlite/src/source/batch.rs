//! Sends a stretch of the log as one transaction.
//!
//! Entries never change, so they are read a page at a time, and no lock is held while the target
//! is slow.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_capture::SourceTable;
use afterimage_model::{Alteration, Change, Event, Operation, Result, Row, Table, Transaction};
use jiff::Timestamp;
use rusqlite::types::{Value, ValueRef};

use super::cells::Typing;
use super::key_order;
use super::log::{self, Entry, EntryKind, Log};
use super::state::{Capture, TableState};
use crate::connection::explain;

const PAGE_BYTES: usize = 256 * 1024;
/// Where the values start, after `seq` and the other [`log::ENTRY_COLUMNS`].
const FIRST_SLOT: usize = 5;

/// Each table's current definition, so that a target sees one `Arc` for as long as that lasts.
pub(super) type Definitions = HashMap<String, Arc<Table>>;

pub(super) struct Batch<'a, 'c, 'o> {
    capture: &'a mut Capture<'c, 'o>,
    definitions: &'a mut Definitions,
    typing: Typing,
    /// By the numbers met so far. A table that is yet to be loaded gets its changes from its
    /// snapshot, and has `None`.
    tables: HashMap<i64, Option<ChangedTable>>,
    /// The first half of an update.
    old: Option<Row>,
}

struct ChangedTable {
    state: TableState,
    definition: Arc<Table>,
    /// By slot, what the older rows hold in the columns that were added last.
    filling: Vec<Option<Value>>,
}

impl<'a, 'c, 'o> Batch<'a, 'c, 'o> {
    pub fn new(
        capture: &'a mut Capture<'c, 'o>,
        definitions: &'a mut Definitions,
        typing: Typing,
        (head, committed_at): (Entry, Option<Timestamp>),
    ) -> Self {
        let id = Some(head.seq.to_string());
        capture.begin(Event::Begin(Transaction { id, committed_at, ..Transaction::default() }));
        Self { capture, definitions, typing, tables: HashMap::new(), old: None }
    }

    /// Sends the entries after `from`, through `to`. It leaves the marking to the caller.
    pub fn send(mut self, log: &Log, from: i64, to: i64) -> Result<()> {
        let sql = format!("SELECT * FROM {} WHERE seq > ?1 ORDER BY seq", log.objects.log());
        // Passing over a log that no table needs lets a reload get past a damaged entry.
        let is_needed = self.capture.tables.values().any(TableState::is_followed);
        let mut last = if is_needed { from } else { to };
        while last < to {
            self.capture.outlet.wait_for_room()?;
            let mut query = log.connection.prepare_cached(&sql).map_err(explain)?;
            let (mut rows, mut bytes) = (query.query([last]).map_err(explain)?, 0);
            while last < to && bytes < PAGE_BYTES {
                last += 1;
                let row = rows.next().map_err(explain)?.ok_or_else(|| log::damaged(last))?;
                let values = (0..row.as_ref().column_count()).map(|at| row.get_ref(at));
                bytes +=
                    self.take(log, last, &values.collect::<Result<Vec<_>, _>>().map_err(explain)?)?;
            }
        }
        self.capture.end();
        for ChangedTable { state, definition, .. } in self.tables.into_values().flatten() {
            self.definitions.insert(state.name.clone(), definition);
            self.capture.tables.insert(state);
        }
        Ok(())
    }

    /// Returns the size of what it sent.
    fn take(&mut self, log: &Log, seq: i64, entry: &[ValueRef]) -> Result<usize> {
        use ValueRef::Integer;
        let damaged = || log::damaged(seq);
        let Some((&[Integer(found), _, at, Integer(number), Integer(kind)], values)) =
            entry.split_first_chunk::<FIRST_SLOT>()
        else {
            return Err(damaged());
        };
        let kind = EntryKind::from_code(kind).filter(|_| found == seq).ok_or_else(damaged)?;
        if number == log::NO_TABLE {
            match values.first().and_then(|marks| marks.as_str().ok()) {
                Some(marks) => self.capture.echoes.note(marks.split(' ')),
                None => self.capture.echoes.end_transaction(),
            }
        }
        let table = self.tables.entry(number).or_insert_with(|| {
            let state = self.capture.tables.values().find(|state| state.needs(number));
            let state = state.filter(|it| !self.capture.tables.is_suspended(&it.name()))?.clone();
            let definition =
                self.definitions.remove(&state.name).unwrap_or_else(|| state.definition());
            Some(ChangedTable { state, definition, filling: Vec::new() })
        });
        let Some(table) = table else { return Ok(size_of::<Event>()) };
        let state = &mut table.state;
        let alteration = if kind == EntryKind::Redefine {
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
            table.definition = alteration.new.clone();
            self.capture.alter(alteration, state.table.clone())?;
        }
        let (operation, before, after) = match kind {
            EntryKind::Start | EntryKind::Redefine => return Ok(0),
            EntryKind::Old => {
                self.old = Some(state.row(values, -1)?);
                return Ok(0);
            }
            EntryKind::New => {
                (Operation::Update, self.old.take().ok_or_else(damaged)?, state.row(values, 1)?)
            }
            EntryKind::Insert => (Operation::Insert, Row::default(), state.row(values, 1)?),
            EntryKind::Delete => (Operation::Delete, state.row(values, -1)?, Row::default()),
            EntryKind::Filled => {
                let slots = table.filling.iter().zip(values);
                let old: Vec<_> =
                    slots.map(|(was, &is)| was.as_ref().map_or(is, Into::into)).collect();
                (Operation::Update, state.row(&old, -1)?, state.row(values, 1)?)
            }
        };
        let table = table.definition.clone();
        let whole_row = operation != Operation::Delete;
        let bytes = size_of::<Event>() + before.heap_bytes() + after.heap_bytes();
        let mut change = Change::new(table, operation, before, after, whole_row);
        change.envelope.written_at = at.as_f64().ok().and_then(log::time_of);
        self.capture.send(change, &mut |table, key, bound| {
            key_order::is_at_most(log.connection, table, [key, bound])
        })?;
        Ok(bytes)
    }
}

fn announce(alteration: &Alteration) {
    let table = &alteration.new.name;
    alteration.added().for_each(|(_, it)| tracing::info!("{table} has gained {}", it.name));
    alteration.dropped().for_each(|it| tracing::info!("{table} has lost {}", it.name));
}
