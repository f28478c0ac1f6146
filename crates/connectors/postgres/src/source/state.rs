//! What the source keeps in the checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_capture::{JoinPoint, Phase, SourceTable};
use afterimage_engine::{Key, KeyOwner};
use afterimage_model::{Column, Table, TableName, Type};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog_snapshot::{CatalogSnapshot, Xid};
use super::lsn::Lsn;
use super::pgoutput::Commit;
use super::visibility::Visibility;
use crate::types::TypeId;
use crate::wire::qualified;

pub(super) const POSITION: Key<Position> = PostgresTable::POSITION;
/// The next transaction's id, when every table last had the files that its state records.
pub(super) const HORIZON: Key<Xid> = Key::new(PostgresTable::OWNER, "horizon");

pub(super) type TableState = afterimage_capture::TableState<PostgresTable>;
pub(super) type TableStates = afterimage_capture::TableStates<PostgresTable>;
pub(super) type Capture<'a, 'o> = afterimage_capture::Capture<'a, 'o, PostgresTable>;

/// Every transaction whose commit record starts before `lsn` is at the target. It is where a
/// commit ends, and never a row's LSN, because those neither rise nor are unique.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    pub lsn: Lsn,
    pub timeline: u32,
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
    /// The OID of its row in `pg_publication_rel`, which changes if it is ever unpublished. It is
    /// 0 until the table is published.
    pub publication_entry: u32,
    pub columns: Vec<(String, TypeId)>,
    /// Each column's `attnum`, which tells it from another that takes its name.
    pub column_numbers: BTreeMap<String, i16>,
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
    /// Its rows may hold values that the log did not bring.
    pub is_stale: bool,
    /// The cause of a gap that was found while streaming. It stays until the user has answered it.
    pub gap: Option<String>,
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

    fn has_reached(position: &Position, other: &Position) -> bool {
        position.lsn >= other.lsn
    }
}

impl PostgresTable {
    /// SQL for a `FROM` clause: the table with its partitions, but not tables that inherit from it.
    pub fn relation(&self) -> String {
        let is_partitioned = self.seen.parts.get(&self.oid).is_some_and(|part| part.file == 0);
        format!("{}{}", if is_partitioned { "" } else { "ONLY " }, qualified(&self.name()))
    }

    pub fn truncate(&mut self, xid: Xid) {
        self.filled.clear();
        (self.truncated_by, self.is_stale) = (Some(xid), false);
    }

    /// Its name and columns, for when their types have been dropped with it.
    pub fn outline(&self) -> Table {
        let columns = self.columns.iter().map(|(name, _)| Column::new(name, Type::Text(None)));
        let (name, defined_at) = (self.name(), self.defined_at);
        Table { name, columns: columns.collect(), key: Vec::new(), defined_at }
    }
}
