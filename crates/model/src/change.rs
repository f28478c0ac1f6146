//! Changes, and the events that group them into transactions.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::message::RecordMetadata;
use crate::{Address, Alteration, Cascade, Cell, Envelope, Error, MessageKey, Row, Slice, Table};

/// What a source says, in order. Every [`Change`] lies between a `Begin` and an `End`.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The table is about to be loaded, perhaps with no rows. A target makes it if need be.
    Create(Arc<Table>, Occupancy),
    /// The table has a new definition from here on. It may lie inside a transaction, unless it
    /// renames something at a target that keeps definitions: that comes first in its commit.
    Alter(Arc<Alteration>),
    /// The table is gone from the source. It lies between transactions.
    Drop(Arc<Table>),
    /// A load of the table begins or ends. It lies between transactions, and is sent only to a
    /// target that reconciles.
    Load(Arc<Table>, LoadStage),
    Begin(Transaction),
    Change(Change),
    /// It lies inside a transaction, and is sent only to a database.
    Cascade(Arc<Cascade>),
    End,
}

/// What a target may find in a table that is about to be loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupancy {
    /// No rows: any that are there belong to someone else, and are an error.
    MustBeEmpty,
    /// Anything: the load clears or reconciles it, or there is no load.
    Any,
}

/// The bounds of a load that cannot simply insert its rows.
///
/// Between its start and its end, which may be many commits and several runs apart, the table's rows
/// come as bulk merges, mixed with the changes that the source goes on making. Each merge is the
/// row as it stands at that point among the changes, and a row may be merged more than once. The
/// target's other rows may be missing or out of date, so a change that finds no row is no error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadStage {
    /// Every row that the target has is one of the source's, and the rest are to come. After
    /// `Reconcile`, it gives that up, so that `Done` deletes nothing.
    Fill,
    /// The target's rows may be anything. It notes the key of each row that is merged, inserted or
    /// updated from here on. A table with no key is cleared. Sent again, this starts afresh.
    Reconcile,
    /// As `Reconcile`, but only the rows of this slice are to come, and no other is deleted.
    ReconcileSlice(Arc<Slice>),
    /// Every row has been sent. After `Reconcile`, the rows that were not noted are deleted.
    Done,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transaction {
    /// Unique within the source. A run of bulk rows has none.
    pub id: Option<String>,
    pub committed_at: Option<Timestamp>,
    /// A run of rows from a bulk load, rather than something an application committed.
    pub bulk: bool,
    /// Where the source knows it.
    pub origin: Option<Arc<Origin>>,
}

/// Who made a transaction, and with what. Empty text is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub user: String,
    /// The program, which an audit trail calls a session.
    pub program: String,
    /// The application's name for this kind of transaction.
    pub name: String,
    /// The mainframe's region and program specification block.
    pub region: String,
    pub psb: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Insert,
    Update,
    /// Update the row if it is there, else insert it.
    Merge,
    Delete,
    /// Remove every row. It has no images.
    Clear,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub table: Arc<Table>,
    pub operation: Operation,
    /// As much of the old row as the source gave: all, the key or nothing.
    pub before: Row,
    pub after: Row,
    /// `after` is known to be the whole row, so an update can stand in for a missing insert.
    pub whole_row: bool,
    /// Where rules or a script send the change. A source leaves it blank.
    pub envelope: Envelope,
}

impl Change {
    pub fn new(
        table: Arc<Table>,
        operation: Operation,
        before: Row,
        after: Row,
        whole_row: bool,
    ) -> Self {
        Self { table, operation, before, after, whole_row, envelope: Envelope::default() }
    }

    pub fn insert(table: Arc<Table>, after: Row) -> Self {
        Self::new(table, Operation::Insert, Row::default(), after, true)
    }

    pub fn clear(table: Arc<Table>) -> Self {
        Self::new(table, Operation::Clear, Row::default(), Row::default(), false)
    }

    /// Whether it gives a whole row, to replace any that has its key, as a load's merge does.
    pub fn is_upsert(&self) -> bool {
        self.operation == Operation::Merge && self.whole_row && self.before.is_empty()
    }

    pub fn changes_key(&self) -> bool {
        self.table.key.iter().any(|&column| self.old_cell(column) != self.new_cell(column))
    }

    /// Whether it is an update or a merge, which may leave out columns that keep their values.
    pub fn is_update(&self) -> bool {
        matches!(self.operation, Operation::Update | Operation::Merge)
    }

    /// Whether a reader of an update could not find the old row from the new one alone.
    pub fn moves_row(&self) -> bool {
        !self.before.is_empty() && (self.table.key.is_empty() || self.changes_key())
    }

    /// How many of the key's columns the before image has.
    pub fn tested_key_columns(&self) -> usize {
        self.table.key.iter().filter(|&&column| !self.before.get(column).is_absent()).count()
    }

    /// Whether it is a delete of every row that matches, whose tests are all still there. Rules may
    /// have taken one away, or given the table another key, and it would then match other rows.
    pub fn tests_its_criteria(&self) -> bool {
        self.operation == Operation::Delete
            && self.envelope.criteria > 0
            && self.tested_key_columns() == usize::from(self.envelope.criteria)
    }

    /// Whether it deletes every row that has some values in a part of its key.
    pub fn deletes_by_part_of_key(&self) -> bool {
        self.tests_its_criteria() && usize::from(self.envelope.criteria) < self.table.key.len()
    }

    /// The error of a target that has no way to say such a delete.
    pub fn refuse_criteria(&self, target: &str) -> Error {
        let mut fix =
            "with partial_rows=complete and rows.store it becomes a delete of each row".to_owned();
        if self.envelope.is_cascade {
            fix += "; a store that began in mid-feed needs sqdata.replace_arrays=false and before images";
        }
        Error::rejected(format!("it deletes by a part of the key, which {target} cannot say"))
            .at(self.describe())
            .fix(fix)
    }

    pub fn address(&self) -> Option<&Address> {
        self.envelope.address.as_deref()
    }

    pub fn message_key(&self) -> &MessageKey {
        self.address().map_or(&MessageKey::Usual, |address| &address.key)
    }

    /// The cell that finds the row: from the before image, else from the after image.
    #[inline]
    pub fn old_cell(&self, column: usize) -> Cell<'_> {
        first_sent(&self.before, &self.after, column)
    }

    /// The cell as the change leaves it: from the after image, else from the before image.
    #[inline]
    pub fn new_cell(&self, column: usize) -> Cell<'_> {
        first_sent(&self.after, &self.before, column)
    }

    /// Names the row for an error: `public.seat (hall=2, num=8)`.
    pub fn describe(&self) -> String {
        const SHOWN_CHARACTERS: usize = 60;
        let key = self.table.key.iter().filter_map(|&column| {
            let value = match self.old_cell(column) {
                Cell::Absent => return None,
                Cell::Null => "NULL".to_owned(),
                Cell::Value(text) => {
                    text.chars().take(SHOWN_CHARACTERS).flat_map(char::escape_debug).collect()
                }
            };
            Some(format!("{}={value}", self.table.columns[column].name))
        });
        match key.collect::<Vec<_>>().join(", ") {
            key if key.is_empty() => self.table.name.to_string(),
            key => format!("{} ({key})", self.table.name),
        }
    }
}

#[inline]
fn first_sent<'a>(first: &'a Row, second: &'a Row, column: usize) -> Cell<'a> {
    match first.get(column) {
        Cell::Absent => second.get(column),
        sent => sent,
    }
}

impl Event {
    /// The table that it is about, in its latest definition.
    pub fn table(&self) -> Option<&Arc<Table>> {
        match self {
            Event::Create(table, _) | Event::Drop(table) | Event::Load(table, _) => Some(table),
            Event::Alter(alteration) => Some(&alteration.new),
            Event::Change(change) => Some(&change.table),
            Event::Cascade(cascade) => Some(&cascade.table),
            Event::Begin(_) | Event::End => None,
        }
    }

    /// Gives a decoded event what its message's broker knows: a change keeps it for the rules, and a
    /// transaction that has no commit time takes the broker's.
    pub fn take_metadata(&mut self, metadata: &Arc<RecordMetadata>) {
        match self {
            Event::Begin(it) => it.committed_at = it.committed_at.or(metadata.timestamp),
            Event::Change(change) => change.envelope.metadata = Some(metadata.clone()),
            _ => {}
        }
    }

    /// Begins a run of rows that were read at this time.
    pub fn begin_bulk(read_at: Timestamp) -> Event {
        Event::Begin(Transaction { committed_at: Some(read_at), bulk: true, ..Default::default() })
    }

    /// A transaction that removes all of a table's rows, for a format that cannot say it is gone.
    pub fn clearing(table: &Arc<Table>) -> [Event; 3] {
        let clear = Event::Change(Change::clear(table.clone()));
        [Event::Begin(Transaction::default()), clear, Event::End]
    }

    /// The memory that the event holds, for bounding queues and batches.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Event::Change(change) => change.before.heap_bytes() + change.after.heap_bytes(),
                Event::Cascade(cascade) => {
                    let bytes = |it: &Change| it.before.heap_bytes() + it.after.heap_bytes();
                    cascade.changes.iter().map(|it| size_of::<Change>() + bytes(it)).sum()
                }
                _ => 0,
            }
    }
}
