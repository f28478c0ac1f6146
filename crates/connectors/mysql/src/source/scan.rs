//! Reads a table's rows with `SELECT`.

use std::ops::ControlFlow;

use afterimage_engine::RowVisitor;
use afterimage_model::{Cell, Result, Row};
use mysql::Value;

use super::catalog::explain_read;
use super::cells::{CellWriter, Server};
use super::state::{MysqlColumn, MysqlTable};
use crate::connection::Connection;
use crate::kind::Kind;
use crate::quote::identifier;

/// Visits the rows that pass `where_clause`. If `visit` breaks, the connection is of no more use.
pub(super) fn select(
    source: &mut impl Server,
    connection: &mut Connection,
    table: &MysqlTable,
    where_clause: &str,
    visit: &mut RowVisitor,
) -> Result<ControlFlow<()>> {
    let writer =
        |column: &MysqlColumn| CellWriter::new(source, table, column, column.charset.as_deref());
    let writers: Vec<_> = table.columns.iter().map(writer).collect();
    let columns: Vec<_> = table.columns.iter().map(expression).collect();
    // Text comes as it is stored, to be decoded as the log's is.
    connection.run("SET character_set_results = NULL")?;
    let sql = format!(
        "SELECT {} FROM {}{where_clause}",
        columns.join(", "),
        identifier(&table.name.table)
    );
    let scanned = connection.stream(&sql, |values| visit(row(source, &writers, values)?));
    if scanned.map_err(|error| explain_read(error, &table.name))?.is_break() {
        return Ok(ControlFlow::Break(()));
    }
    connection.run("SET character_set_results = utf8mb4")?;
    Ok(ControlFlow::Continue(()))
}

fn row(source: &mut impl Server, writers: &[CellWriter], values: &[Value]) -> Result<Row> {
    let bytes = values.iter().map(|it| if let Value::Bytes(bytes) = it { bytes.len() } else { 0 });
    let mut row = Row::with_capacity(values.len(), bytes.sum());
    for (writer, value) in writers.iter().zip(values) {
        match value {
            Value::Bytes(bytes) => writer.push_selected(source, &mut row, bytes)?,
            _ => row.push(Cell::Null),
        }
    }
    Ok(row)
}

fn expression(column: &MysqlColumn) -> String {
    let name = identifier(&column.name);
    match column.kind {
        Kind::Bit(_) | Kind::Year => format!("CAST({name} AS UNSIGNED)"),
        // A FLOAT prints only six digits.
        Kind::Float(_) | Kind::Double(_) => format!("CAST({name} AS DOUBLE)"),
        _ => name,
    }
}
