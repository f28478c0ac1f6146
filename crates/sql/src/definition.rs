//! The statements that create tables and add columns.

use afterimage_model::{Column, Result, Table, TableName};

use crate::Dialect;
use crate::draft::join;

pub(crate) fn create_table<D: Dialect>(name: &TableName, source: &Table) -> Result<String> {
    let mut parts = Vec::new();
    for (position, column) in source.columns.iter().enumerate() {
        let required = !column.nullable || source.key.contains(&position);
        parts.push(column_definition::<D>(column)? + if required { " NOT NULL" } else { "" });
    }
    if !source.key.is_empty() {
        parts.push(format!("PRIMARY KEY ({})", join(source.key_names().map(D::quote), ", ")));
    }
    Ok(format!("CREATE TABLE {} ({})", D::qualified(name), parts.join(", ")))
}

/// The column is nullable whatever the source says, since the rows that are there lack it.
pub(crate) fn add_column<D: Dialect>(name: &TableName, column: &Column) -> Result<String> {
    Ok(format!("ALTER TABLE {} ADD COLUMN {}", D::qualified(name), column_definition::<D>(column)?))
}

fn column_definition<D: Dialect>(column: &Column) -> Result<String> {
    let ty = D::column_type(column).map_err(|error| error.at(format!("column {}", column.name)))?;
    Ok(format!("{} {ty}", D::quote(&column.name)))
}
