//! Compares a table's keys in SQL, in the order of its primary key.
//!
//! Each test names its collations, so it means the same of a temporary copy, or of no table at all.

use afterimage_capture::RowKey;
use afterimage_model::{Result, Type};
use afterimage_sql::Dialect;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::cells::{CarriedColumn, mixed_value};
use super::join;
use super::shape::Shape;
use super::state::SqliteTable;
use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::values;

/// The collation of each column of the primary key, unless there is none or one is the
/// application's own.
pub(super) fn collations(shape: &Shape) -> Option<Vec<String>> {
    let collations = match shape.unique.iter().find(|index| index.is_primary) {
        Some(index) => index.parts.iter().map(|part| part.collation.to_uppercase()).collect(),
        None => vec!["BINARY".to_owned(); shape.layout.primary_key.len()],
    };
    let is_built_in = |name: &String| matches!(name.as_str(), "BINARY" | "NOCASE" | "RTRIM");
    let is_whole = !collations.is_empty() && collations.len() == shape.layout.primary_key.len();
    (is_whole && collations.iter().all(is_built_in)).then_some(collations)
}

/// The key's columns with their collations, for an `ORDER BY` or an index.
pub(super) fn columns(table: &SqliteTable) -> String {
    let columns = table.key.iter().zip(table.key_collations.iter().flatten());
    join(
        columns.map(|(name, collation)| format!("{} COLLATE {collation}", Sqlite::quote(name))),
        ", ",
    )
}

/// SQL that tests a row's key against `key`, whose values it adds to `parameters`.
pub(super) fn test(
    table: &SqliteTable,
    operator: &str,
    key: &RowKey,
    parameters: &mut Vec<Value>,
) -> String {
    let columns = join(table.key.iter().map(|name| Sqlite::quote(name)), ", ");
    format!("({columns}) {operator} ({})", bind(table, key, parameters))
}

pub(super) fn is_at_most(
    connection: &Connection,
    table: &SqliteTable,
    keys: [&RowKey; 2],
) -> Result<bool> {
    let mut parameters = Vec::new();
    let [key, bound] = keys.map(|key| bind(table, key, &mut parameters));
    let mut query =
        connection.prepare_cached(&format!("SELECT ({key}) <= ({bound})")).map_err(explain)?;
    query.query_row(params_from_iter(parameters), |row| row.get(0)).map_err(explain)
}

fn bind(table: &SqliteTable, key: &RowKey, parameters: &mut Vec<Value>) -> String {
    parameters.extend(table.key_columns().zip(key).map(|(carried, cell)| value(carried, cell)));
    join(table.key_collations.iter().flatten().map(|it| format!("? COLLATE {it}")), ", ")
}

fn value(carried: &CarriedColumn, cell: &str) -> Value {
    let text = || Value::Text(cell.to_owned());
    let real = || cell.parse().map_or_else(|_| text(), Value::Real);
    match carried.column.ty {
        _ if carried.is_mixed => mixed_value(carried.affinity, cell),
        Type::Boolean => Value::Integer((cell == "true").into()),
        Type::BigInt | Type::Decimal(_) => cell.parse().map_or_else(|_| real(), Value::Integer),
        Type::Double => real(),
        Type::Binary => Value::Blob(values::bytes(cell)),
        _ => text(),
    }
}
