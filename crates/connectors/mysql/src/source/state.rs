//! What the source keeps in the checkpoint about each table.

use std::sync::Arc;

use afterimage_capture::{ColumnIds, JoinPoint, Phase, SourceTable};
use afterimage_engine::{Key, KeyOwner};
use afterimage_model::{Column, NativeType, Slice, Table, TableName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::key_order;
use super::position::{Commit, Position};
use super::unusual_values::UnusualValues;
use crate::kind::Kind;
use crate::syntax::{Partitioning, Reference};

pub(super) const POSITION: Key<Position> = MysqlTable::POSITION;

pub(super) type TableState = afterimage_capture::TableState<MysqlTable>;
pub(super) type TableStates = afterimage_capture::TableStates<MysqlTable>;
pub(super) type Capture<'a, 'o> = afterimage_capture::Capture<'a, 'o, MysqlTable>;

/// A table as it is at the checkpoint's position, or at its snapshot if that is later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MysqlTable {
    pub name: TableName,
    #[serde(rename = "fields")]
    pub columns: Vec<MysqlColumn>,
    #[serde(default, skip_serializing_if = "ColumnIds::is_by_position")]
    pub column_ids: ColumnIds,
    /// Virtual columns, which are not carried.
    pub omitted: Vec<String>,
    pub key: Vec<String>,
    /// Whether the key is the primary key, and its text is [ordered](key_order::is_text_ordered).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub key_is_ordered: bool,
    /// The character set of the columns that name none.
    pub charset: String,
    pub defined_at: Timestamp,
    /// Its foreign keys that cascade. It is `None` only in a checkpoint of version 0.1.0.
    #[serde(default)]
    pub references: Option<Vec<Reference>>,
    /// `None` if it has no partitions, or none whose rows can be told by their values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitioning: Option<Partitioning>,
    /// The only rows to read from this copy of the record.
    #[serde(skip)]
    pub slice: Option<Slice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MysqlColumn {
    pub name: String,
    pub kind: Kind,
    pub charset: Option<String>,
    pub nullable: bool,
    pub auto_increment: bool,
    /// A stored generated column, which the server computes anew whenever it rebuilds the table.
    pub computed: bool,
    #[serde(default, skip_serializing_if = "UnusualValues::were_not_seen")]
    pub unusual_values: UnusualValues,
}

/// Where a table's snapshot lies, compared with the stream. A position that has been passed is
/// forgotten, because without GTIDs it would mean nothing on another server or in a reset log.
#[derive(Clone)]
pub(super) enum SnapshotPlace {
    /// `is_loaded` is false only in a checkpoint of version 0.1.0, where `--load skip` also
    /// applied to a table that joined an existing pipeline.
    Ahead {
        snapshot: Position,
        is_loaded: bool,
    },
    Passed,
}

impl JoinPoint for SnapshotPlace {
    type Commit<'a> = &'a Commit<'a>;

    fn precedes(&self, commit: &Commit) -> bool {
        match self {
            Self::Ahead { snapshot, .. } => !snapshot.includes(commit),
            Self::Passed => true,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredPhase {
    Waiting,
    Loading,
    Copied,
    Joining { snapshot: Position, is_loaded: bool },
    Following,
}

impl From<Phase<SnapshotPlace>> for StoredPhase {
    fn from(phase: Phase<SnapshotPlace>) -> Self {
        match phase {
            Phase::Waiting => Self::Waiting,
            Phase::Loading => Self::Loading,
            Phase::Copied | Phase::Joining => Self::Copied,
            Phase::Following(SnapshotPlace::Ahead { snapshot, is_loaded }) => {
                Self::Joining { snapshot, is_loaded }
            }
            Phase::Following(SnapshotPlace::Passed) => Self::Following,
        }
    }
}

impl From<StoredPhase> for Phase<SnapshotPlace> {
    fn from(stored: StoredPhase) -> Self {
        match stored {
            StoredPhase::Waiting => Self::Waiting,
            StoredPhase::Loading => Self::Loading,
            StoredPhase::Copied => Self::Copied,
            StoredPhase::Joining { snapshot, is_loaded } => {
                Self::Following(SnapshotPlace::Ahead { snapshot, is_loaded })
            }
            StoredPhase::Following => Self::Following(SnapshotPlace::Passed),
        }
    }
}

impl SourceTable for MysqlTable {
    const OWNER: KeyOwner = KeyOwner { name: "the MySQL source", version: 1 };
    type Position = Position;
    type JoinPoint = SnapshotPlace;
    type StoredPhase = StoredPhase;

    fn name(&self) -> TableName {
        self.name.clone()
    }

    fn has_ordered_key(&self) -> bool {
        self.key_is_ordered && self.key_columns().all(|column| key_order::is_ordered(&column.kind))
    }

    fn restrict(&mut self, slice: &Slice) {
        self.slice = Some(slice.clone());
    }

    fn has_reached(position: &Position, other: &Position) -> bool {
        position.has_reached(other)
    }
}

impl MysqlTable {
    pub fn key_columns(&self) -> impl Iterator<Item = &MysqlColumn> {
        self.key.iter().filter_map(|name| self.position_of(name)).map(|at| &self.columns[at])
    }

    pub fn position_of(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| is_same_column(&column.name, name))
    }

    pub fn is_key(&self, column: &MysqlColumn) -> bool {
        self.key.contains(&column.name)
    }

    /// Gives each column the id that it had in `earlier`, or a new one.
    pub fn inherit_column_ids(&mut self, earlier: &Self) {
        let [old, new] =
            [earlier, self].map(|it| Vec::from_iter(it.columns.iter().map(|it| &*it.name)));
        self.column_ids = earlier.column_ids.after(&old, &new);
    }

    /// For a table whose rows at the target stay, though it has been described again.
    pub fn inherit_unusual_values(&mut self, earlier: &Self) {
        for column in &mut self.columns {
            if let Some(at) = earlier.position_of(&column.name) {
                column.unusual_values = earlier.columns[at].unusual_values.clone();
            }
        }
    }

    pub fn definition(&self) -> Arc<Table> {
        let column = |(position, column): (usize, &MysqlColumn)| Column {
            id: Some(self.column_ids.get(position, &column.name)),
            name: column.name.clone(),
            ty: column.kind.ty(),
            // Any run may be told to send NULL for a zero date.
            nullable: column.nullable || (column.kind.has_date() && !self.is_key(column)),
            native_type: matches!(column.kind, Kind::Inet4 | Kind::Inet6)
                .then(|| NativeType::new("postgres", "inet")),
            embeds: Vec::new(),
            declaration: Default::default(),
        };
        Arc::new(Table::new(
            self.name.clone(),
            self.columns.iter().enumerate().map(column).collect(),
            self.key.iter().filter_map(|name| self.position_of(name)).collect(),
            self.defined_at,
        ))
    }
}

pub(super) fn is_same_column(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
