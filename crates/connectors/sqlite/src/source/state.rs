//! What the source keeps in the checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_engine::{Checkpoint, to_json};
use afterimage_model::{Change, Error, Result, Row, Table};
use jiff::Timestamp;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::cells::{Field, NOT_UTF8, as_stored};
use super::log::Entry;
use super::shape::{Layout, table_name};
use super::tally::Tally;

pub(super) const POSITION_KEY: &str = "position";
const TABLE_PREFIX: &str = "table/";

pub(super) type Update = (String, Option<String>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    /// The last entry of the log that is at the target.
    pub entry: Entry,
    /// The file that it was read from.
    pub address: String,
    /// The database's count of changes to its schema, all of which have been looked into.
    pub schema_version: i64,
}

impl Position {
    pub fn update(&self) -> Update {
        (POSITION_KEY.to_owned(), Some(to_json(self)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TableState {
    pub name: String,
    pub phase: Phase,
    pub fields: Vec<Field>,
    pub key: Vec<String>,
    /// As the source declared it, when the log reached the position.
    pub layout: Layout,
    pub tally: Tally,
    pub defined_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// The target has none of its rows.
    Waiting,
    /// The target may have some of its rows, so its load starts with a clear.
    Loading,
    /// It is to be followed from the next snapshot, with no load.
    Joining,
    /// Loaded by `--load only`, which keeps no log.
    Copied,
    /// The target has its rows as they were at the position. The log knows it by this number.
    Following(i64),
}

pub(super) type TableStates = BTreeMap<String, TableState>;

impl TableState {
    pub fn new(
        name: &str,
        phase: Phase,
        fields: Vec<Field>,
        key: Vec<String>,
        layout: Layout,
    ) -> Self {
        let (tally, defined_at) = (Tally::empty(fields.len()), Timestamp::now());
        Self { name: name.to_owned(), phase, fields, key, layout, tally, defined_at }
    }

    pub fn read_all(checkpoint: &Checkpoint) -> Result<TableStates> {
        let entries = checkpoint.parse_all::<Self>(TABLE_PREFIX)?;
        Ok(entries.into_iter().map(|(_, state)| (state.name.clone(), state)).collect())
    }

    pub fn needs_load(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Loading)
    }

    pub fn number(&self) -> Option<i64> {
        if let Phase::Following(number) = self.phase { Some(number) } else { None }
    }

    pub fn update(&self) -> Update {
        (self.deletion().0, Some(to_json(self)))
    }

    pub fn deletion(&self) -> Update {
        (format!("{TABLE_PREFIX}{}", self.name), None)
    }

    pub fn definition(&self) -> Arc<Table> {
        let mut columns: Vec<_> = self.fields.iter().map(|field| field.column.clone()).collect();
        let position = |name: &String| columns.iter().position(|column| column.name == *name);
        let key: Vec<_> = self.key.iter().filter_map(position).collect();
        key.iter().for_each(|&at| columns[at].nullable = false);
        Arc::new(Table { name: table_name(&self.name), columns, key, defined_at: self.defined_at })
    }

    /// Spells a row whose values are given by slot, and counts it as coming (1) or going (-1).
    pub fn row(&mut self, values: &[ValueRef], sign: i64) -> Result<Row> {
        let mut row = Row::with_capacity(self.fields.len(), 16 * self.fields.len());
        let mut misfit = None;
        self.tally.rows += sign;
        for (at, field) in self.fields.iter().enumerate() {
            let value = values.get(field.slot).copied().unwrap_or(ValueRef::Null);
            let value = as_stored(field.affinity, value);
            self.tally.add(at, value, sign);
            if value == ValueRef::Null && self.key.contains(&field.column.name) {
                return Err(self.null_key(field));
            }
            misfit = misfit.or(field.push(value, &mut row).err().map(|what| (field, what)));
        }
        match misfit {
            None => Ok(row),
            Some((field, what)) => {
                Err(self.misfit(field, what).at(Change::insert(self.definition(), row).describe()))
            }
        }
    }

    /// SQLite lets any number of rows have it, and a target would take them for one.
    fn null_key(&self, field: &Field) -> Error {
        let (table, column) = (&self.name, &field.column.name);
        Error::new(format!("{table} has a row with NULL in {column}, which is in its key"))
            .fix(format!("give that row a key or delete it, then use --reload {table}"))
    }

    pub fn misfit(&self, field: &Field, what: &str) -> Error {
        let (table, column, ty) = (&self.name, &field.column.name, field.column.ty);
        if what == NOT_UTF8 {
            return Error::new(format!("column {column} holds {what}")).fix(format!(
                "store it as a blob, with CAST({column} AS BLOB), then use --reload {table}"
            ));
        }
        Error::new(format!("column {column} is carried as {ty}, but holds {what}")).fix(format!(
            "--reload {table} carries the column as text, unless you mend the value first"
        ))
    }
}

pub(super) fn gap(table: &str, why: &str) -> Error {
    Error::new(format!("there is a gap: {table} {why}")).fix(format!(
        "load it again with --reload {table}, or go on without what was missed with --accept-gap"
    ))
}

pub(super) fn cannot_follow(table: &str, why: &str) -> Error {
    Error::new(format!("cannot follow {table}: {why}")).fix(format!(
        "make the same change to the copy, or drop the table there, then use --reload {table}"
    ))
}
