//! Reads a table's rows with `COPY`, whole or by ranges of its key.

use std::ops::ControlFlow;

use afterimage_capture::{KeySet, RangeReader, RowKey, SourceTable, key_of};
use afterimage_engine::RowVisitor;
use afterimage_model::{Error, Result, Row, Table};

use super::cells::{NOT_UTF8, copied_row, push_value};
use super::snapshot::SnapshotSession;
use super::state::PostgresTable;
use super::{catalog, key_order};
use crate::wire::{Connection, identifier, literal, qualified};

/// Rolling back to it releases the locks of a read, so that an `ALTER` waits for one range at most.
pub(super) const BEGIN_READ: &str = "SAVEPOINT reading";
pub(super) const END_READ: &str = "ROLLBACK TO reading; RELEASE reading";
/// The planner knows nothing of a table that has not been analyzed.
const USE_THE_KEY: &str = "SET LOCAL enable_seqscan = off";
/// The server takes no more queries while its rows wait, so they must fit in the socket's buffers.
const MOST_QUEUED_BYTES: usize = 16 * 1024;

impl RangeReader<PostgresTable> for SnapshotSession {
    fn nth_key(
        &mut self,
        table: &PostgresTable,
        definition: &Table,
        after: Option<&RowKey>,
        rows: u64,
    ) -> Result<Option<RowKey>> {
        let (key, relation) = (key_order::columns(table), table.relation());
        let rest = where_clause(table, definition, KeySet::Range { after, through: None });
        let found = self.connection.execute(&format!(
            "{BEGIN_READ}; {USE_THE_KEY};
             SELECT {key} FROM {relation}{rest} ORDER BY {key} OFFSET {} LIMIT 1; {END_READ}",
            rows - 1
        ));
        let found = found.map_err(|error| explain(error).at(table.name()))?;
        Ok(found.first().map(|found| {
            let mut row = Row::default();
            for (at, column) in definition.columns.iter().enumerate() {
                let place = definition.key.iter().position(|&key| key == at);
                push_value(&mut row, column.ty, place.map_or("", |place| found.text(place)));
            }
            key_of(definition, |column| row.get(column))
        }))
    }

    fn read(
        &mut self,
        table: &PostgresTable,
        definition: &Table,
        keys: KeySet,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>> {
        let (connection, name) = (&mut self.connection, table.name());
        match self.reads_queued {
            0 => queue_read(connection, table, definition, &where_clause(table, definition, keys))?,
            _ => self.reads_queued -= 1,
        }
        if !connection.finish().map_err(|error| explain(error).at(&name))?.rows.is_empty() {
            return Err(catalog::changed_meanwhile(&name));
        }
        let flow = receive_copy(connection, definition, visit).map_err(|error| error.at(&name))?;
        if flow.is_continue() {
            connection.finish()?;
        }
        Ok(flow)
    }

    fn find_small(&mut self, tables: &[&PostgresTable], rows: u64) -> Result<Vec<usize>> {
        let test = |(at, table): (usize, &&PostgresTable)| {
            let last_row = format!("SELECT FROM {} OFFSET {}", table.relation(), rows - 1);
            format!("{BEGIN_READ}; SELECT {at} WHERE NOT EXISTS ({last_row}); {END_READ};")
        };
        let tests = String::from_iter(tables.iter().enumerate().map(test));
        match self.connection.execute(&tests) {
            Ok(small) => small.iter().map(|row| row.get(0)).collect(),
            Err(error) if error.is_transient() => Err(error),
            // The read will meet it again, and can say which table it concerns.
            Err(_) => self.connection.execute(END_READ).map(|_| Vec::new()),
        }
    }

    fn expect_reads(&mut self, tables: &[(&PostgresTable, &Table)]) -> Result<()> {
        for (table, definition) in tables {
            if self.connection.queued_bytes() < MOST_QUEUED_BYTES {
                queue_read(&mut self.connection, table, definition, "")?;
                self.reads_queued += 1;
            }
        }
        Ok(())
    }
}

fn queue_read(
    connection: &mut Connection,
    table: &PostgresTable,
    definition: &Table,
    filter: &str,
) -> Result<()> {
    let plan = if filter.is_empty() { "" } else { USE_THE_KEY };
    connection.queue_sql(&format!("{BEGIN_READ}; {plan}; {}", lock_and_check(table)))?;
    queue_copy(connection, definition, &(table.relation() + filter))?;
    connection.queue_sql(END_READ)
}

fn where_clause(table: &PostgresTable, definition: &Table, keys: KeySet) -> String {
    let clause =
        keys.where_clause(|operator, key| key_order::test(table, definition, operator, key));
    match (&table.slice, keys) {
        (Some(slice), KeySet::Range { .. }) => {
            let joint = if clause.is_empty() { " WHERE" } else { " AND" };
            format!("{clause}{joint} {}", slice.test(&identifier(&slice.column), literal))
        }
        _ => clause,
    }
}

/// SQL that returns a row if the table was rewritten or replaced after the snapshot, and so would
/// read as empty, or if a column's name has come to mean another. That is a transient error, and the
/// retry takes a new snapshot. The functions see the catalog as it is now, as a query's names do.
fn lock_and_check(table: &PostgresTable) -> String {
    let names = table.column_numbers.iter().map(|(name, number)| {
        let address =
            format!("pg_identify_object_as_address('pg_class'::regclass, {}, {number})", table.oid);
        format!(" OR ({address}).object_names[3] IS DISTINCT FROM {}", literal(name))
    });
    format!(
        "LOCK TABLE {} IN ACCESS SHARE MODE;
         SELECT FROM pg_class
         WHERE oid = ANY({}) AND nullif(relfilenode, 0) IS DISTINCT FROM pg_relation_filenode(oid)
         UNION ALL SELECT WHERE {}::regclass <> {}{}",
        table.relation(),
        catalog::oid_list(table.seen.parts.keys().copied()),
        literal(&qualified(&table.name())),
        table.oid,
        String::from_iter(names),
    )
}

/// Visits the rows of `SELECT … FROM {from}`. If `visit` breaks, the connection is left inside the
/// `COPY`, and is of no more use.
pub(super) fn copy(
    connection: &mut Connection,
    table: &Table,
    from: &str,
    visit: &mut RowVisitor,
) -> Result<ControlFlow<()>> {
    queue_copy(connection, table, from)?;
    connection.send()?;
    receive_copy(connection, table, visit)
}

fn queue_copy(connection: &mut Connection, table: &Table, from: &str) -> Result<()> {
    let columns: Vec<_> = table.columns.iter().map(|column| identifier(&column.name)).collect();
    connection.queue_sql(&format!("COPY (SELECT {} FROM {from}) TO STDOUT", columns.join(", ")))
}

fn receive_copy(
    connection: &mut Connection,
    table: &Table,
    visit: &mut RowVisitor,
) -> Result<ControlFlow<()>> {
    while let Some(line) = connection.copy_data().map_err(explain)? {
        if !line.is_empty() && visit(copied_row(line, &table.columns)?)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    connection.finish()?;
    Ok(ControlFlow::Continue(()))
}

pub(super) fn explain(error: Error) -> Error {
    match error.code() {
        Some("42P01" | "42703") => {
            Error::transient("it was altered or dropped after the snapshot").with_cause(error)
        }
        Some("22P02") => Error::transient("a label in its key was renamed").with_cause(error),
        Some("22021") => error.fix(NOT_UTF8),
        Some("42501") => error
            .fix("GRANT SELECT on it to this user, who needs BYPASSRLS too if it has row security"),
        _ => error,
    }
}
