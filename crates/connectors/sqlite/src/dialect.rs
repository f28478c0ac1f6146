//! How SQLite spells things.

use afterimage_model::{Column, Misfit, Result, TableName, Type};
use afterimage_sql::{Dialect, Parameter, StoredColumn, StoredTable};

use crate::{mixed, values};

pub(crate) struct Sqlite;

impl Dialect for Sqlite {
    const PRODUCT: &str = "SQLite";
    const HOLDS_NUL: bool = true;
    const MARKS_DEFINITION: &str = "(afterimage_mark TEXT PRIMARY KEY) WITHOUT ROWID";

    fn same_name(a: &str, b: &str) -> bool {
        a.eq_ignore_ascii_case(b)
    }

    fn is_system(name: &TableName) -> bool {
        name.table.to_ascii_lowercase().starts_with("sqlite_")
    }

    fn column_type(column: &Column) -> Result<String> {
        let name = match values::natural_type(column.ty) {
            Type::BigInt => "INTEGER",
            Type::Double => "REAL",
            Type::Binary => "BLOB",
            Type::Mixed(affinity) => mixed::declaration(affinity),
            _ => "TEXT",
        };
        Ok(name.to_owned())
    }

    fn stored_type(source: Type) -> Type {
        values::natural_type(source)
    }

    fn respelled(column: &str, from: Type, to: Type) -> Option<String> {
        Some(match (from, to) {
            (Type::Boolean, Type::Untyped | Type::Text(_)) => format!(
                "CASE {column} WHEN '1' THEN 'true' WHEN '0' THEN 'false' ELSE {column} END"
            ),
            (Type::Real | Type::Double, Type::Untyped | Type::Text(_)) => {
                format!(
                    "iif({column} GLOB '*.0', substr({column}, 1, length({column}) - 2), {column})"
                )
            }
            (Type::Date, Type::Timestamp(_)) => {
                format!("iif(length({column}) = 10, {column} || ' 00:00:00', {column})")
            }
            _ => return None,
        })
    }

    /// SQLite cannot change a column's type, so a new column takes the old one's place. A key
    /// cannot be replaced: it keeps its type, and each value is checked against that.
    fn retype(table: &StoredTable, column: &StoredColumn, ty: &str) -> Vec<String> {
        if table.primary_key.iter().any(|&at| table.columns[at].name == column.name) {
            return Vec::new();
        }
        let (table, column) = (Self::qualified(&table.name), Self::quote(&column.name));
        vec![
            format!("ALTER TABLE {table} ADD COLUMN afterimage_wider {ty}"),
            format!("UPDATE {table} SET afterimage_wider = {column}"),
            format!("ALTER TABLE {table} DROP COLUMN {column}"),
            format!("ALTER TABLE {table} RENAME COLUMN afterimage_wider TO {column}"),
        ]
    }

    fn create_index(table: &TableName, column: &StoredColumn) -> String {
        let (index, column) = (uuid::Uuid::new_v4().simple(), Self::quote(&column.name));
        format!("CREATE INDEX afterimage_index_{index} ON {} ({column})", Self::qualified(table))
    }

    /// Dates are text, which sorts as they do only from year 1 to year 9999.
    fn comparable(column: &StoredColumn, ty: Type) -> String {
        let name = Self::quote(&column.name);
        match ty {
            Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) => format!(
                "CASE WHEN {name} GLOB '* BC' THEN '-' WHEN instr({name}, '-') > 5 THEN 'i' ELSE {name} END"
            ),
            _ => format!("{name} COLLATE BINARY"),
        }
    }

    fn placeholder(number: usize) -> String {
        format!("?{number}")
    }

    fn same_text(column: &StoredColumn, value: &str) -> Option<String> {
        (!column.ty.is_integer()).then(|| Self::identical(column, value))
    }

    fn identical(column: &StoredColumn, value: &str) -> String {
        format!("{} = {value} COLLATE BINARY", Self::quote(&column.name))
    }

    /// A column with no affinity may hold both `1` and `1.0`, which are equal.
    fn same_spelling(column: &StoredColumn, value: &str) -> Option<String> {
        matches!(column.ty, Type::Untyped | Type::Binary)
            .then(|| format!("typeof({}) = typeof({value})", Self::quote(&column.name)))
    }

    fn holds(column: &StoredColumn, value: &str) -> String {
        let is_equal = format!("{} IS {value} COLLATE BINARY", Self::quote(&column.name));
        Self::same_spelling(column, value).iter().fold(is_equal, |it, test| it + " AND " + test)
    }

    /// `quote` would end text at a NUL.
    fn mark(key: &[&StoredColumn]) -> String {
        let part = |column: &&StoredColumn| {
            let name = Self::quote(&column.name);
            format!("iif(typeof({name}) = 'text', 't' || hex({name}), quote({name}))")
        };
        format!("({})", Vec::from_iter(key.iter().map(part)).join(" || ',' || "))
    }

    fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
        values::parameter(from, to, text)
    }
}
