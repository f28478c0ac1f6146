//! A table's [declarations](afterimage_model::declaration), for a target that asks for them.
//!
//! The types are those that the log has been followed to. Defaults and unique keys are not followed,
//! so those are the catalog's as it is now.

use std::sync::Arc;

use afterimage_model::declaration::{ColumnDeclaration, Declared, System, TableDeclaration};
use afterimage_model::{Result, Table};

use super::catalog::information_schema;
use super::state::{MysqlColumn, MysqlTable, is_same_column};
use crate::connection::{Connection, Flavor, TextRow};
use crate::kind::Kind;

pub(super) fn definition(sql: &mut Connection, state: &MysqlTable) -> Result<Arc<Table>> {
    let mut table = Arc::unwrap_or_clone(state.definition());
    let fields =
        "column_name, column_type, column_default, column_default IS NULL, extra, column_key";
    let rows = information_schema(sql, &state.name, fields, "columns", "")?;
    for (column, known) in table.columns.iter_mut().zip(&state.columns) {
        let row = rows.iter().find(|row| is_same_column(row.text(0), &known.name));
        column.declaration = Declared::new(ColumnDeclaration {
            default: row.and_then(|row| default(row, sql.flavor)),
            ..declaration(known, row.map_or("", |row| row.text(1)))
        });
    }
    let system = if sql.flavor == Flavor::MariaDb { System::MariaDb } else { System::MySql };
    let key = if state.key.is_empty() { unique_key(sql, state)? } else { Vec::new() };
    let database = state.name.schema.clone();
    table.declaration = Declared::new(TableDeclaration { system, database, key });
    Ok(Arc::new(table))
}

/// `declared` is the catalog's type, or empty if the column has gone since.
fn declaration(column: &MysqlColumn, declared: &str) -> ColumnDeclaration {
    let (type_name, length, labels) = match &column.kind {
        Kind::Signed { bits: 8 } => {
            ("tinyint", declared.starts_with("tinyint(1)").then_some(1), None)
        }
        Kind::Unsigned { bits: 64 } => ("bigint unsigned", None, None),
        Kind::Bit(bits) => ("bit", Some((*bits).into()), None),
        Kind::Year => ("year", None, None),
        Kind::Float(digits) => ("float", digits.map(|it| it.precision.into()), None),
        Kind::Enum(labels) => ("enum", None, Some(labels.clone())),
        Kind::Set(labels) => ("set", None, Some(labels.clone())),
        Kind::Opaque if declared.starts_with("point") => ("point", None, None),
        Kind::Opaque if declared.starts_with("vector") => ("vector", None, None),
        Kind::Opaque => ("geometry", None, None),
        // The model's type says it all.
        _ => ("", None, None),
    };
    let plain = ColumnDeclaration::new(column.kind.ty(), type_name);
    ColumnDeclaration { length, labels, is_required: !column.nullable, ..plain }
}

/// MariaDB shows a default as SQL. MySQL shows a constant's bare value.
fn default(row: &TextRow, flavor: Flavor) -> Option<String> {
    let text = row.text(2);
    let is_sql = row.text(4).contains("DEFAULT_GENERATED") || row.text(1).starts_with("bit");
    match flavor {
        _ if row.text(3) == "1" => None,
        Flavor::MySql if !is_sql => Some(format!("'{}'", text.replace('\'', "''"))),
        _ => Some(text.to_owned()).filter(|it| it != "NULL"),
    }
}

/// The first unique index whose columns are all NOT NULL, which the server treats as the primary key.
fn unique_key(sql: &mut Connection, state: &MysqlTable) -> Result<Vec<String>> {
    let fields = "index_name, column_name, nullable";
    let rows = information_schema(sql, &state.name, fields, "statistics", "AND non_unique = 0")?;
    let mut indexes = rows.chunk_by(|a, b| a.text(0) == b.text(0));
    let index = indexes
        .find(|parts| parts.iter().all(|it| it.text(2).is_empty() && !it.text(1).is_empty()));
    Ok(index.unwrap_or_default().iter().map(|part| part.text(1).to_owned()).collect())
}
