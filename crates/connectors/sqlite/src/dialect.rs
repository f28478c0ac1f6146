//! How SQLite spells things.

use afterimage_model::{Column, Misfit, Result, TableName, Type};
use afterimage_sql::{Dialect, Parameter, StoredColumn};

use crate::values;

pub(crate) struct Sqlite;

impl Dialect for Sqlite {
    const PRODUCT: &str = "SQLite";
    const HOLDS_NUL: bool = true;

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
            _ => "TEXT",
        };
        Ok(name.to_owned())
    }

    fn placeholder(number: usize) -> String {
        format!("?{number}")
    }

    fn identical(column: &StoredColumn, value: &str) -> String {
        format!("{} = {value} COLLATE BINARY", Self::quote(&column.name))
    }

    fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
        values::parameter(from, to, text)
    }
}
