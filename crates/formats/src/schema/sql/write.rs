//! Writes tables as statements that PostgreSQL can run.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_model::{Column, Error, Result, Table};

use super::data_type::{DataType, UserTypes, postgres_name};
use super::tokens::Tokens;
use super::{HEADING, lexer, note};
use crate::schema::POSTGRES;

/// SQL from which [`Schemas`](crate::Schemas) reads the same names, types and keys back.
pub fn write_sql(tables: &[Arc<Table>]) -> Result<String> {
    let mut sql = format!("{HEADING}\n");
    let schemas: BTreeSet<_> = tables.iter().map(|table| &*table.name.schema).collect();
    for schema in schemas.into_iter().filter(|schema| !matches!(*schema, "" | "public")) {
        sql += &format!("\nCREATE SCHEMA IF NOT EXISTS {};\n", quote(schema)?);
    }
    for table in tables {
        sql += &create_table(table).map_err(|error| error.at(&table.name))?;
    }
    Ok(sql)
}

fn create_table(table: &Table) -> Result<String> {
    let mut name = quote(&table.name.table)?;
    if !table.name.schema.is_empty() {
        name = format!("{}.{name}", quote(&table.name.schema)?);
    }
    let mut lines = table.columns.iter().map(column).collect::<Result<Vec<_>>>()?;
    if !table.key.is_empty() {
        let key = table.key_names().map(quote).collect::<Result<Vec<_>>>()?;
        lines.push(format!("PRIMARY KEY ({})", key.join(", ")));
    }
    Ok(format!("\nCREATE TABLE {name} (\n    {}\n);\n", lines.join(",\n    ")))
}

/// A `postgres_type` may have come from a file, so it is written only if it reads back as itself.
fn column(column: &Column) -> Result<String> {
    let wanted =
        DataType { ty: column.ty, postgres_type: column.type_in(POSTGRES).map(String::from) };
    let nearest = postgres_name(column.ty);
    let declared = wanted.postgres_type.as_ref().unwrap_or(&nearest);
    let data_type = match read_back(declared) {
        Some(read) if read == wanted => declared.clone(),
        _ => format!("{nearest} {}", note::write(&wanted)),
    };
    let not_null = if column.nullable { "" } else { " NOT NULL" };
    Ok(format!("{} {data_type}{not_null}", quote(&column.name)?))
}

fn read_back(declared: &str) -> Option<DataType> {
    let tokens = lexer::fragment(declared).ok()?;
    DataType::parse(&mut Tokens::new(&tokens), &UserTypes::new()).ok()
}

fn quote(name: &str) -> Result<String> {
    if name.contains('\0') {
        return Err(Error::new(format!("SQL cannot carry the NUL in the name {name:?}"))
            .fix("use --as xsd"));
    }
    Ok(format!("\"{}\"", name.replace('"', "\"\"")))
}
