//! The key of a row, and of a table that declares none.

use afterimage_model::{Cell, Error, Result, Table, TableName};
use afterimage_settings::{UserKey, UserKeys};

/// The cells of a row's key, in the key's order.
pub type RowKey = Vec<String>;

/// The key of the row that has these cells.
pub fn key_of<'a>(table: &Table, cell: impl Fn(usize) -> Cell<'a>) -> RowKey {
    table.key.iter().map(|&column| cell(column).value().unwrap_or_default().to_owned()).collect()
}

/// The columns that `--key` names for this table, if any. `find` gives a column's name as the
/// database spells it, or `None` if the table has no such column.
pub fn user_key(
    keys: &UserKeys,
    table: &TableName,
    find: impl Fn(&str) -> Option<String>,
) -> Result<Vec<String>> {
    let UserKey::Columns(key) = keys.find(table) else { return Ok(Vec::new()) };
    let missing = |name| Error::usage(format!("--key: {table} has no column {name}"));
    key.iter().map(|name| find(name).ok_or_else(|| missing(name))).collect()
}
