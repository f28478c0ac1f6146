//! The statements that create tables and add columns.

use afterimage_model::{Column, Result, Table, TableName};

use crate::Dialect;
use crate::draft::join;

pub(crate) fn create_table<D: Dialect>(name: &TableName, source: &Table) -> Result<String> {
    let mut parts = Vec::new();
    for (position, column) in source.columns.iter().enumerate() {
        let is_key = source.key.contains(&position);
        let ty = if is_key { D::key_type(column, source) } else { D::column_type(column) };
        let required = if is_key || !column.nullable { " NOT NULL" } else { "" };
        parts.push(column_definition::<D>(column, ty)? + required);
    }
    if !source.key.is_empty() {
        parts.push(format!("PRIMARY KEY ({})", join(source.key_names().map(D::quote), ", ")));
    }
    Ok(format!("CREATE TABLE {} ({})", D::qualified(name), parts.join(", ")))
}

/// The column is nullable whatever the source says, since the rows that are there lack it.
pub(crate) fn add_column<D: Dialect>(name: &TableName, column: &Column) -> Result<String> {
    let definition = column_definition::<D>(column, D::column_type(column))?;
    Ok(D::add_column(name, &definition))
}

fn column_definition<D: Dialect>(column: &Column, ty: Result<String>) -> Result<String> {
    let ty = ty.map_err(|error| error.at(format!("column {}", column.name)))?;
    Ok(format!("{} {ty}", D::quote(&column.name)))
}
