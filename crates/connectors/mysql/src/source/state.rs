//! What the source keeps in the checkpoint about each table.

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_engine::{Checkpoint, to_json};
use afterimage_model::{Column, Result, Table, TableName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::position::Position;
use crate::kind::Kind;

const TABLE_PREFIX: &str = "table/";

pub(super) type Update = (String, Option<String>);
pub(super) type TableStates = BTreeMap<TableName, TableState>;

/// A table as it is at the checkpoint's position, or at its snapshot if that is later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TableState {
    pub name: TableName,
    pub phase: Phase,
    pub fields: Vec<Field>,
    /// Virtual columns, which are not carried.
    pub omitted: Vec<String>,
    pub key: Vec<String>,
    /// For the columns that name none.
    pub charset: String,
    pub defined_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Field {
    pub name: String,
    pub kind: Kind,
    pub charset: Option<String>,
    pub nullable: bool,
    pub auto_increment: bool,
    /// A stored generated column, which the server computes anew whenever it rebuilds the table.
    pub computed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// The target has none of its rows.
    Waiting,
    /// The target may have some of its rows, so its load starts with a clear.
    Loading,
    /// Loaded by `--load only`, from a snapshot that no stream joins.
    Copied,
    /// Its changes are carried from `snapshot` on, which the stream has yet to reach.
    Joining {
        snapshot: Position,
        is_loaded: bool,
    },
    Following,
}

impl TableState {
    pub fn read_all(checkpoint: &Checkpoint) -> Result<TableStates> {
        let entries = checkpoint.parse_all::<Self>(TABLE_PREFIX)?;
        Ok(entries.into_iter().map(|(_, state)| (state.name.clone(), state)).collect())
    }

    pub fn needs_load(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Loading)
    }

    pub fn is_followed(&self) -> bool {
        matches!(self.phase, Phase::Joining { .. } | Phase::Following)
    }

    pub fn position_of(&self, column: &str) -> Option<usize> {
        self.fields.iter().position(|field| is_same_column(&field.name, column))
    }

    pub fn is_key(&self, field: &Field) -> bool {
        self.key.contains(&field.name)
    }

    pub fn definition(&self) -> Arc<Table> {
        let column = |field: &Field| Column {
            name: field.name.clone(),
            ty: field.kind.ty(),
            // Any run may be told to send NULL for a zero date.
            nullable: field.nullable || (field.kind.has_date() && !self.is_key(field)),
            native_type: matches!(field.kind, Kind::Inet4 | Kind::Inet6)
                .then(|| afterimage_model::NativeType::new("postgres", "inet")),
            id: None,
        };
        Arc::new(Table {
            name: self.name.clone(),
            columns: self.fields.iter().map(column).collect(),
            key: self.key.iter().filter_map(|name| self.position_of(name)).collect(),
            defined_at: self.defined_at,
        })
    }

    pub fn update(&self) -> Update {
        (self.deletion().0, Some(to_json(self)))
    }

    pub fn deletion(&self) -> Update {
        (format!("{TABLE_PREFIX}{}", to_json(&(&self.name.schema, &self.name.table))), None)
    }
}

pub(super) fn is_same_column(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
