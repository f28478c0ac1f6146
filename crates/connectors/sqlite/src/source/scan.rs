//! Reads a table's rows for its load.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use afterimage_capture::{KeySet, RangeReader, RowKey, SourceTable, key_of};
use afterimage_engine::RowVisitor;
use afterimage_model::{Result, Table};
use afterimage_sql::Dialect;
use rusqlite::{Connection, Transaction, params_from_iter};

use super::state::SqliteTable;
use super::{join, key_order};
use crate::connection::explain;
use crate::dialect::Sqlite;

/// The tables as they were at a snapshot.
pub(super) struct View<'a> {
    connection: &'a Connection,
    snapshot: Option<Transaction<'a>>,
    /// By table, the temporary table that holds its rows, if one does.
    spools: BTreeMap<String, String>,
}

impl<'a> View<'a> {
    pub fn begin(connection: &'a Connection) -> Result<Self> {
        let snapshot = Some(connection.unchecked_transaction().map_err(explain)?);
        Ok(Self { connection, snapshot, spools: BTreeMap::new() })
    }

    /// Copies a table, so that it can still be read after [`View::let_go`].
    pub fn spool(&mut self, table: &SqliteTable) -> Result<()> {
        let (spool, columns) =
            (format!("afterimage_spool_{}", self.spools.len()), column_list(table));
        let mut sql = format!(
            "CREATE TABLE temp.{spool} ({columns}); INSERT INTO temp.{spool} SELECT {columns} FROM {};",
            self.relation(table)
        );
        if table.has_ordered_key() {
            sql += &format!(
                "CREATE INDEX temp.{spool}_key ON {spool} ({})",
                key_order::columns(table)
            );
        }
        self.connection.execute_batch(&sql).map_err(|error| explain(error).at(&table.name))?;
        self.spools.insert(table.name.clone(), format!("temp.{spool}"));
        Ok(())
    }

    /// Ends the snapshot, and keeps the copies.
    pub fn let_go(&mut self) -> Result<()> {
        self.snapshot.take().map_or(Ok(()), Transaction::commit).map_err(explain)
    }

    pub fn end(mut self) -> Result<()> {
        self.let_go()?;
        let drop = |spool| self.connection.execute_batch(&format!("DROP TABLE {spool}"));
        self.spools.values().try_for_each(drop).map_err(explain)
    }

    pub fn count(&self, table: &SqliteTable) -> Result<u64> {
        let sql = format!("SELECT count(*) FROM {}", self.relation(table));
        self.connection
            .query_row(&sql, [], |row| row.get(0))
            .map(i64::unsigned_abs)
            .map_err(explain)
    }

    fn relation(&self, table: &SqliteTable) -> String {
        let own = || format!("main.{}", Sqlite::quote(&table.name));
        self.spools.get(&table.name).cloned().unwrap_or_else(own)
    }

    fn select(
        &self,
        table: &SqliteTable,
        keys: KeySet,
        rest: &str,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>> {
        let failed = |error| explain(error).at(&table.name);
        let mut parameters = Vec::new();
        let filter = keys
            .where_clause(|operator, key| key_order::test(table, operator, key, &mut parameters));
        let sql =
            format!("SELECT {} FROM {}{filter} {rest}", column_list(table), self.relation(table));
        let mut query = self.connection.prepare(&sql).map_err(failed)?;
        let mut rows = query.query(params_from_iter(parameters)).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            let values: Result<Vec<_>, _> =
                (0..table.layout.columns.len()).map(|at| row.get_ref(at)).collect();
            if visit(table.spell(&values.map_err(failed)?)?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn column_list(table: &SqliteTable) -> String {
    join(table.layout.columns.iter().map(|column| Sqlite::quote(&column.name)), ", ")
}

impl RangeReader<SqliteTable> for View<'_> {
    fn nth_key(
        &mut self,
        table: &SqliteTable,
        definition: &Table,
        after: Option<&RowKey>,
        rows: u64,
    ) -> Result<Option<RowKey>> {
        let (range, mut key) = (KeySet::Range { after, through: None }, None);
        let mut rests =
            vec![format!("ORDER BY {} LIMIT 1 OFFSET {}", key_order::columns(table), rows - 1)];
        if after.is_none() {
            // No range has a row with NULL in its key, so this finds one to be refused.
            let tests = table.key.iter().map(|name| format!("{} IS NULL", Sqlite::quote(name)));
            rests.push(format!("WHERE {}", join(tests, " OR ")));
        }
        for rest in rests {
            let _ = self.select(table, range, &rest, &mut |row| {
                key = Some(key_of(definition, |column| row.get(column)));
                Ok(ControlFlow::Break(()))
            })?;
        }
        Ok(key)
    }

    fn read(
        &mut self,
        table: &SqliteTable,
        _: &Table,
        keys: KeySet,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>> {
        self.select(table, keys, "", visit)
    }
}
