//! Reads a table's rows with `COPY`.

use std::ops::ControlFlow;

use afterimage_model::{Error, Result, Row, Table};

use super::catalog::{self, CatalogTable};
use super::cells::copied_row;
use crate::wire::{Connection, identifier, literal, qualified};

/// Locks the table, and describes it as the snapshot sees it. A table that was rewritten after the
/// snapshot would read as empty, so that is a transient error, and the retry takes a new snapshot.
pub(super) fn lock(snapshot: &mut Connection, planned: &CatalogTable) -> Result<CatalogTable> {
    let (oid, name) = (planned.oid, &planned.name);
    let rewritten = snapshot.execute(&format!(
        "LOCK TABLE {} IN ACCESS SHARE MODE;
         SELECT FROM pg_class
         WHERE (oid = {oid} OR oid IN (SELECT relid FROM pg_partition_tree({oid})))
           AND nullif(relfilenode, 0) IS DISTINCT FROM pg_relation_filenode(oid)
         UNION ALL SELECT WHERE {}::regclass <> {oid}",
        planned.relation(),
        literal(&qualified(name)),
    ));
    if !rewritten.map_err(|error| explain(error).at(name))?.is_empty() {
        return Err(catalog::changed_meanwhile(name));
    }
    let described = catalog::describe(snapshot, vec![(oid, name.clone())])?;
    described.into_iter().next().ok_or_else(|| catalog::changed_meanwhile(name))
}

/// Visits the rows of `SELECT … FROM {from}`. If `visit` breaks, the connection is left inside the
/// `COPY`, and is of no more use.
pub(super) fn copy(
    connection: &mut Connection,
    table: &Table,
    from: &str,
    mut visit: impl FnMut(Row) -> Result<ControlFlow<()>>,
) -> Result<ControlFlow<()>> {
    let columns: Vec<_> = table.columns.iter().map(|column| identifier(&column.name)).collect();
    connection.queue_sql(&format!("COPY (SELECT {} FROM {from}) TO STDOUT", columns.join(", ")))?;
    connection.send()?;
    while let Some(line) = connection.copy_data().map_err(explain)? {
        if !line.is_empty() && visit(copied_row(line, &table.columns)?)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    connection.finish()?;
    Ok(ControlFlow::Continue(()))
}

fn explain(error: Error) -> Error {
    match error.code() {
        Some("42P01" | "42703") => {
            Error::transient("it was altered or dropped after the snapshot").with_cause(error)
        }
        Some("42501") => error
            .fix("GRANT SELECT on it to this user, who needs BYPASSRLS too if it has row security"),
        _ => error,
    }
}
