//! What the source keeps in the checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_engine::{Checkpoint, to_json};
use afterimage_model::{Column, Result, Table, TableName, Type};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lsn::Lsn;
use super::sighting::{Sighting, Xid};
use crate::types::TypeId;

pub(super) const POSITION_KEY: &str = "position";
const TABLE_PREFIX: &str = "table/";

pub(super) type Update = (String, Option<String>);

/// Every transaction whose commit record starts before `lsn` is at the target. It is where a
/// commit ends, never a row's LSN: those neither rise nor are unique.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    pub lsn: Lsn,
    pub timeline: u32,
}

impl Position {
    pub fn update(self) -> Update {
        (POSITION_KEY.to_owned(), Some(to_json(&self)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TableState {
    pub schema: String,
    pub table: String,
    pub oid: u32,
    pub phase: Phase,
    /// The OID of its row in `pg_publication_rel`, which changes if it is ever unpublished.
    pub publication_entry: u32,
    pub columns: Vec<(String, TypeId)>,
    /// Each column's `attnum`, which tells it from another that takes its name.
    pub column_numbers: BTreeMap<String, i16>,
    pub key: Vec<String>,
    /// The source enforced the key when the table was loaded, which it does not for a `--key`.
    pub key_is_enforced: bool,
    pub defined_at: Timestamp,
    /// The catalogue, when the target was last known to agree with it.
    pub seen: Sighting,
    /// The partitions whose rows the target may hold.
    pub filled: BTreeSet<u32>,
    /// The last truncate in the log since `seen`.
    pub truncated_by: Option<Xid>,
    /// Its rows may hold values that the log did not bring.
    pub is_stale: bool,
    /// What it did that only a reload can mend. This stays until the user has decided.
    pub gap: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// The target has none of its rows.
    Waiting,
    /// The target may have some of its rows, so its load starts with a clear.
    Loading,
    /// Loaded by `--load only`, from a snapshot that no stream joins.
    Copied,
    /// The target has all that was committed before `snapshot`.
    Following { snapshot: Lsn },
}

pub(super) type TableStates = BTreeMap<TableName, TableState>;

impl TableState {
    pub fn read_all(checkpoint: &Checkpoint) -> Result<TableStates> {
        let entries = checkpoint.parse_all::<Self>(TABLE_PREFIX)?;
        Ok(entries.into_iter().map(|(_, state)| (state.name(), state)).collect())
    }

    pub fn name(&self) -> TableName {
        TableName::new(&self.schema, &self.table)
    }

    pub fn needs_load(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Loading)
    }

    /// Whether a change that committed here is missing from the load.
    #[inline]
    pub fn follows(&self, commit: Lsn) -> bool {
        matches!(self.phase, Phase::Following { snapshot } if snapshot <= commit)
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

    pub fn update(&self) -> Update {
        (self.deletion().0, Some(to_json(self)))
    }

    pub fn deletion(&self) -> Update {
        (format!("{TABLE_PREFIX}{}", to_json(&(&self.schema, &self.table))), None)
    }
}
