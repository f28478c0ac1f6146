//! What the source keeps in the checkpoint.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use afterimage_capture::{JoinPoint, Phase, SourceTable};
use afterimage_engine::{Key, KeyOwner};
use afterimage_model::{Slice, TableName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog_snapshot::{CatalogSnapshot, Xid};
use super::lsn::Lsn;
use super::numbering::UNKNOWN;
use super::pgoutput::Commit;
use super::visibility::Visibility;
use crate::types::TypeId;
use crate::wire::qualified;

pub(super) const POSITION: Key<Position> = PostgresTable::POSITION;
/// Every transaction before this one had ended, at a time when every table had the files that its
/// state records. A row that is older and is still there has been through no truncate or rewrite.
pub(super) const HORIZON: Key<Xid> = Key::new(PostgresTable::OWNER, "oldest_open");

pub(super) type TableState = afterimage_capture::TableState<PostgresTable>;
pub(super) type TableStates = afterimage_capture::TableStates<PostgresTable>;
pub(super) type Capture<'a, 'o> = afterimage_capture::Capture<'a, 'o, PostgresTable>;

/// Every transaction whose commit record starts before `lsn` is at the target. It is where a
/// commit ends, and never a row's LSN, because those neither rise nor are unique.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    pub lsn: Lsn,
    pub timeline: u32,
    /// No transaction between here and `lsn` changed a published table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes_end: Option<Lsn>,
    /// These two let [`history`](super::history) recognise the log that the position is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_commit: Option<LastCommit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_start: Option<i64>,
}

/// The last transaction that the server sent before a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LastCommit {
    pub lsn: Lsn,
    pub at: Timestamp,
}

impl From<Commit> for LastCommit {
    fn from(Commit { lsn, at, .. }: Commit) -> Self {
        Self { lsn, at }
    }
}

/// Where the snapshot that a table joined at lies in the log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ConsistentPoint {
    /// It shows no commit from here on. A slot's snapshot shows every earlier one.
    pub snapshot: Lsn,
    /// Which of the earlier ones an ordinary snapshot shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visibility: Option<Visibility>,
}

impl JoinPoint for ConsistentPoint {
    type Commit<'a> = &'a Commit;

    fn precedes(&self, commit: &Commit) -> bool {
        self.snapshot <= commit.lsn
            || self.visibility.as_ref().is_some_and(|it| !it.shows(commit.xid))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PostgresTable {
    pub schema: String,
    pub table: String,
    pub oid: u32,
    /// A number that changes if it is ever unpublished: see [`Entries`](super::publication::Entries).
    /// It is 0 until the table is published.
    pub publication_entry: u32,
    /// Whether it was followed in a cluster that `pg_upgrade` has since replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_moved: bool,
    pub columns: Vec<(String, TypeId)>,
    /// Each column's `attnum`, which tells it from another that takes its name.
    pub column_numbers: BTreeMap<String, i16>,
    /// The highest number that the stream has met, if that is above those of `seen` and the columns.
    #[serde(default)]
    pub last_number: i16,
    pub key: Vec<String>,
    /// The source enforced the key when the table was loaded, which it does not for a `--key`.
    pub key_is_enforced: bool,
    /// For each column of a key that can be sorted by, the schema of its operators.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_operators: Option<Vec<String>>,
    pub defined_at: Timestamp,
    /// The catalog, when the target was last known to agree with it.
    pub seen: CatalogSnapshot,
    /// The partitions whose rows the target may hold.
    pub filled: BTreeSet<u32>,
    /// The last truncate in the log since `seen`.
    pub truncated_by: Option<Xid>,
    /// Whether that transaction also wrote rows afterwards.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refilled: bool,
    /// The labels that have been sent and that `seen` lacks, each with its column's type.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub new_labels: BTreeSet<(u32, String)>,
    /// These two hold the doubts of version 0.1.0: that it was rewritten, and the cause of a gap.
    pub is_stale: bool,
    pub gap: Option<String>,
    /// The only rows to read from this copy of the record.
    #[serde(skip)]
    pub slice: Option<Slice>,
}

impl SourceTable for PostgresTable {
    const OWNER: KeyOwner = KeyOwner { name: "the PostgreSQL source", version: 1 };
    type Position = Position;
    type JoinPoint = ConsistentPoint;
    type StoredPhase = Phase<ConsistentPoint>;

    fn name(&self) -> TableName {
        TableName::new(&self.schema, &self.table)
    }

    fn has_ordered_key(&self) -> bool {
        self.key_operators.is_some()
    }

    fn restrict(&mut self, slice: &Slice) {
        self.slice = Some(slice.clone());
    }

    fn has_reached(position: &Position, other: &Position) -> bool {
        position.lsn >= other.lsn
    }
}

impl PostgresTable {
    /// SQL for a `FROM` clause: the table with its partitions, but not tables that inherit from it.
    pub fn relation(&self) -> String {
        format!("{}{}", if self.is_partitioned() { "" } else { "ONLY " }, qualified(&self.name()))
    }

    pub fn is_partitioned(&self) -> bool {
        self.seen.parts.get(&self.oid).is_some_and(|part| part.file == 0)
    }

    pub fn truncate(&mut self, xid: Xid) {
        self.filled.clear();
        (self.truncated_by, self.is_refilled, self.is_stale) = (Some(xid), false, false);
    }

    pub fn number_of(&self, column: &str) -> Option<i16> {
        self.column_numbers.get(column).copied()
    }

    pub fn name_of(&self, number: i16) -> Option<&String> {
        self.column_numbers.iter().find(|(_, it)| **it == number).map(|(name, _)| name)
    }

    /// The columns' numbers, in their order.
    pub fn numbers(&self) -> Vec<i16> {
        self.columns.iter().map(|(name, _)| self.number_of(name).unwrap_or(UNKNOWN)).collect()
    }

    pub fn last_known_number(&self) -> i16 {
        let numbers = self.column_numbers.values().copied();
        numbers.fold(self.last_number.max(self.seen.last_number), i16::max)
    }

    pub fn has_columns_of(&self, snapshot: &CatalogSnapshot) -> bool {
        let numbers = snapshot.attributes.iter().map(|it| it.number);
        self.columns == snapshot.columns() && numbers.eq(self.numbers())
    }

    /// Whether nothing has happened to it that the catalog, as it is `now`, would have to explain.
    pub fn agrees_with(&self, now: &CatalogSnapshot) -> bool {
        self.seen == *now && self.has_columns_of(now) && !self.is_ahead_of_catalog()
    }

    /// Whether the stream has shown a partition, a label or a definition that `seen` lacks.
    pub fn is_ahead_of_catalog(&self) -> bool {
        self.filled.iter().any(|part| !self.seen.parts.contains_key(part))
            || !self.new_labels.is_empty()
            || self.is_stale
    }

    /// Records that these columns may hold NULL, and returns those of them that could not before.
    pub fn loosen(&mut self, allows_null: impl Fn(i16) -> bool) -> Vec<i16> {
        let required = self.seen.attributes.iter_mut().filter(|column| column.is_required);
        let loosened = required.filter(|column| allows_null(column.number));
        loosened
            .map(|column| {
                column.is_required = false;
                column.number
            })
            .collect()
    }

    /// The labels that `seen` gives the type of the column at this position.
    pub fn known_labels(&self, position: usize) -> HashSet<String> {
        let ty = self.seen.user_types.as_ref().and_then(|it| it.get(&self.columns[position].1.0));
        ty.iter().flat_map(|ty| ty.labels()).map(str::to_owned).collect()
    }

    /// Notes a label that has been sent, in case it is renamed before the catalog shows it.
    pub fn note_label(&mut self, position: usize, label: &str) {
        if !self.known_labels(position).contains(label) {
            self.new_labels.insert((self.columns[position].1.0, label.to_owned()));
        }
    }
}
