//! What the source keeps in the checkpoint.

use std::sync::Arc;

use afterimage_capture::{ColumnIds, JoinPoint, Phase, SourceTable};
use afterimage_engine::{Key, KeyOwner};
use afterimage_model::{Change, Column, Error, OutOfStep, Result, Row, Table, TableName};
use afterimage_settings::UserKeys;
use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::cells::{CarriedColumn, Misfit, Typing};
use super::checksums::Checksums;
use super::key_order;
use super::log::Entry;
use super::shape::{Layout, Shape, table_name};

pub(super) const POSITION: Key<Position> = SqliteTable::POSITION;

pub(super) type TableState = afterimage_capture::TableState<SqliteTable>;
pub(super) type TableStates = afterimage_capture::TableStates<SqliteTable>;
pub(super) type Capture<'a, 'o> = afterimage_capture::Capture<'a, 'o, SqliteTable>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    /// The last entry of the log that is at the target.
    pub entry: Entry,
    /// The file that it was read from.
    pub address: String,
    /// The database's count of changes to its schema, all of which have been looked into.
    pub schema_version: i64,
}

/// The number that marks a table's entries in the log. The log is always read up to a snapshot
/// before a table is loaded from it, so each such entry that is still to come lies after the load.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TableNumber(pub i64);

impl JoinPoint for TableNumber {
    /// The number in an entry of the log.
    type Commit<'a> = i64;

    fn precedes(&self, number: i64) -> bool {
        self.0 == number
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SqliteTable {
    pub name: String,
    #[serde(rename = "fields")]
    pub columns: Vec<CarriedColumn>,
    #[serde(default, skip_serializing_if = "ColumnIds::is_by_position")]
    pub column_ids: ColumnIds,
    pub key: Vec<String>,
    /// For each column of a primary key that we can sort by, its collation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_collations: Option<Vec<String>>,
    /// As the source declared it, when the log reached the position.
    pub layout: Layout,
    /// Each name that the triggers were made with, and the column's name here, if a rename has been
    /// followed since. It is void once they are made again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub followed_names: Vec<(String, String)>,
    #[serde(rename = "tally")]
    pub checksums: Checksums,
    pub defined_at: Timestamp,
}

impl SourceTable for SqliteTable {
    const OWNER: KeyOwner = KeyOwner { name: "the SQLite source", version: 1 };
    type Position = Position;
    type JoinPoint = TableNumber;
    type StoredPhase = Phase<TableNumber>;

    fn name(&self) -> TableName {
        table_name(&self.name)
    }

    fn has_ordered_key(&self) -> bool {
        self.key_collations.is_some()
    }

    fn has_reached(position: &Position, other: &Position) -> bool {
        position.entry.seq >= other.entry.seq
    }

    fn entry_id(name: &TableName) -> String {
        name.table.clone()
    }
}

impl SqliteTable {
    pub fn new(
        connection: &Connection,
        shape: &Shape,
        typing: Typing,
        keys: &UserKeys,
    ) -> Result<Self> {
        let (key, columns) = (shape.key(keys)?, typing.columns(connection, shape)?);
        Ok(Self {
            name: shape.name.clone(),
            checksums: Checksums::empty(columns.len()),
            columns,
            column_ids: ColumnIds::default(),
            key,
            key_collations: key_order::collations(shape),
            layout: shape.layout.clone(),
            followed_names: Vec::new(),
            defined_at: Timestamp::now(),
        })
    }

    /// The ids that the table's columns have once `columns` replace them.
    pub fn column_ids_after(&self, columns: &[CarriedColumn]) -> ColumnIds {
        let [old, new] =
            [&self.columns, columns].map(|it| Vec::from_iter(it.iter().map(|it| &*it.column.name)));
        self.column_ids.after(&old, &new)
    }

    pub fn definition(&self) -> Arc<Table> {
        let column = |(position, CarriedColumn { column, .. }): (usize, &CarriedColumn)| Column {
            id: Some(self.column_ids.get(position, &column.name)),
            nullable: column.nullable && !self.key.contains(&column.name),
            ..column.clone()
        };
        let columns: Vec<_> = self.columns.iter().enumerate().map(column).collect();
        let position = |name: &String| columns.iter().position(|column| column.name == *name);
        let key = self.key.iter().filter_map(position).collect();
        Arc::new(Table::new(self.name(), columns, key, self.defined_at))
    }

    pub fn key_columns(&self) -> impl Iterator<Item = &CarriedColumn> {
        self.key.iter().filter_map(|name| self.columns.iter().find(|it| it.column.name == *name))
    }

    /// Spells a row of the log, and counts it as coming (1) or going (-1).
    pub fn row(&mut self, values: &[ValueRef], sign: i64) -> Result<Row> {
        self.checksums.rows += sign;
        for (at, carried) in self.columns.iter().enumerate() {
            self.checksums.add(at, carried.value_in(values), sign);
        }
        self.spell(values)
    }

    /// Spells a row whose values are given by slot.
    pub fn spell(&self, values: &[ValueRef]) -> Result<Row> {
        let mut row = Row::with_capacity(self.columns.len(), 16 * self.columns.len());
        let mut misfit = None;
        for carried in &self.columns {
            let value = carried.value_in(values);
            if value == ValueRef::Null && self.key.contains(&carried.column.name) {
                return Err(self.null_key(carried));
            }
            misfit = misfit.or(carried.push(value, &mut row).err().map(|what| (carried, what)));
        }
        match misfit {
            None => Ok(row),
            Some((carried, what)) => {
                Err(self
                    .misfit(carried, what)
                    .at(Change::insert(self.definition(), row).describe()))
            }
        }
    }

    /// SQLite lets any number of rows have a NULL key, and a target would take them for one row.
    fn null_key(&self, carried: &CarriedColumn) -> Error {
        let (table, column) = (&self.name, &carried.column.name);
        Error::new(format!("{table} has a row with NULL in {column}, which is in its key"))
            .fix(format!("give that row a key or delete it, then use --reload {table}"))
    }

    pub fn misfit(&self, carried: &CarriedColumn, what: Misfit) -> Error {
        let (table, column, ty) = (&self.name, &carried.column.name, carried.column.ty);
        let Misfit::Class(what) = what else {
            return Error::new(format!("column {column} holds text that is not UTF-8")).fix(
                format!(
                    "store it as a blob, with CAST({column} AS BLOB), then use --reload {table}"
                ),
            );
        };
        Error::new(format!("column {column} is carried as {ty}, but holds {what}"))
            .with_cause(OutOfStep::Certain(self.name()))
            .fix(format!(
                "--reload {table} carries the column as text, unless you mend the value first"
            ))
    }
}

pub(super) fn cannot_follow(table: &str, why: &str) -> Error {
    Error::new(format!("cannot follow {table}: {why}"))
        .with_cause(OutOfStep::Certain(table_name(table)))
        .fix(format!("load it again with --reload {table}"))
}
