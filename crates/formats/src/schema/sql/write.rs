//! Writes tables as statements that PostgreSQL can run.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_model::{Column, Error, Result, Table, TableSelection, Type};

use super::data_type::{DataType, UserTypes, postgres_name};
use super::tokens::Tokens;
use super::{CONVERTED, HEADING, lexer, note};
use crate::schema::{ColumnSchema, POSTGRES, Schemas};

/// SQL from which [`Schemas`](crate::Schemas) reads the same names, types and keys back.
pub fn write_sql(tables: &[Arc<Table>]) -> Result<String> {
    write(HEADING, &Vec::from_iter(tables.iter().map(|table| (&**table, &[][..]))))
}

impl Schemas {
    /// The selected tables as SQL, with their defaults. Their names match a feed's as they did.
    pub fn to_sql(&self, selection: &TableSelection) -> Result<String> {
        let mut tables = Vec::from_iter(self.tables());
        for Table { columns, key, .. } in &mut tables {
            key.iter().for_each(|&position| columns[position].nullable = false);
        }
        let tables = tables.iter().zip(self.tables.iter().map(|table| &table.columns[..]));
        let selected = Vec::from_iter(tables.filter(|(table, _)| selection.includes(&table.name)));
        let is_exact = self.tables.iter().all(|table| table.has_exact_names);
        write(if is_exact { HEADING } else { CONVERTED }, &selected)
    }
}

/// Each table comes with its columns as a file declared them, or with none.
fn write(heading: &str, tables: &[(&Table, &[ColumnSchema])]) -> Result<String> {
    let mut sql = format!("{heading}\n");
    let schemas: BTreeSet<_> = tables.iter().map(|(table, _)| &*table.name.schema).collect();
    for schema in schemas.into_iter().filter(|schema| !matches!(*schema, "" | "public")) {
        sql += &format!("\nCREATE SCHEMA IF NOT EXISTS {};\n", quote(schema)?);
    }
    for (table, declared) in tables {
        sql += &create_table(table, declared).map_err(|error| error.at(&table.name))?;
    }
    Ok(sql)
}

fn create_table(table: &Table, declared: &[ColumnSchema]) -> Result<String> {
    let mut name = quote(&table.name.table)?;
    if !table.name.schema.is_empty() {
        name = format!("{}.{name}", quote(&table.name.schema)?);
    }
    let mut lines = table.columns.iter().map(column).collect::<Result<Vec<_>>>()?;
    for (line, ColumnSchema { column, default, .. }) in lines.iter_mut().zip(declared) {
        if let Some(value) = default {
            let prefix = if column.ty == Type::Binary { "\\x" } else { "" };
            *line += &format!(" DEFAULT '{prefix}{}'", value.replace('\'', "''"));
        }
    }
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
