//! The bulk load of one table.

use std::sync::Arc;

use afterimage_engine::{Outlet, bulk};
use afterimage_model::{Event, Occupancy, Result, Table};
use jiff::Timestamp;
use rusqlite::Connection;

use super::shape::Shape;
use super::state::{Phase, TableState};
use crate::connection::explain;

/// Where a table's rows can be read as they were at a snapshot.
pub(super) struct Rows {
    query: String,
    /// The temporary table that holds them, if one does.
    spool: Option<String>,
    count: i64,
}

impl Rows {
    /// For a snapshot that stays open.
    pub fn in_place(connection: &Connection, shape: &Shape) -> Result<Self> {
        let (columns, table) = (shape.column_list(), shape.relation());
        let count =
            connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |r| r.get(0));
        let query = format!("SELECT {columns} FROM {table}");
        Ok(Self { query, spool: None, count: count.map_err(explain)? })
    }

    /// Copies them to a temporary file. Without WAL a snapshot keeps writers out, so it must not
    /// wait for the target.
    pub fn spooled(connection: &Connection, shape: &Shape, serial: usize) -> Result<Self> {
        let Self { query, count, .. } = Self::in_place(connection, shape)?;
        let spool = format!("temp.afterimage_spool_{serial}");
        let slots = super::log::slots(shape.layout.columns.len());
        let sql = format!("CREATE TABLE {spool} ({slots}); INSERT INTO {spool} {query}");
        connection.execute_batch(&sql).map_err(|error| explain(error).at(&shape.name))?;
        Ok(Self { query: format!("SELECT * FROM {spool}"), spool: Some(spool), count })
    }

    pub fn needs_snapshot(&self) -> bool {
        self.spool.is_none()
    }
}

pub(super) struct Loader<'a, 'o> {
    pub connection: &'a Connection,
    pub outlet: &'a mut Outlet<'o>,
    pub taken_at: Timestamp,
}

impl Loader<'_, '_> {
    /// Leaves `state` in the phase `done`, unless a stop cuts the load short.
    pub fn load(
        &mut self,
        rows: &Rows,
        state: &mut TableState,
        table: &Arc<Table>,
        done: Phase,
    ) -> Result<()> {
        self.outlet.push(Event::Create(table.clone(), Occupancy::Any));
        if std::mem::replace(&mut state.phase, Phase::Loading) == Phase::Loading {
            bulk::clear(table, self.taken_at, self.outlet);
        }
        self.outlet.mark([state.update()]);
        if self.copy(rows, state, table)? {
            state.phase = done;
            self.outlet.mark([state.update()]);
        }
        self.outlet.report().set_load(None);
        let Some(spool) = &rows.spool else { return Ok(()) };
        self.connection.execute_batch(&format!("DROP TABLE {spool}")).map_err(explain)
    }

    /// Says whether it reached the end.
    fn copy(&mut self, rows: &Rows, state: &mut TableState, table: &Arc<Table>) -> Result<bool> {
        let failed = |error| explain(error).at(&table.name);
        let mut runs = bulk::Runs::new(table, self.taken_at, rows.count.unsigned_abs());
        let mut query = self.connection.prepare(&rows.query).map_err(failed)?;
        let mut rows = query.raw_query();
        while let Some(row) = rows.next().map_err(failed)? {
            let values: Result<Vec<_>, _> =
                (0..state.fields.len()).map(|at| row.get_ref(at)).collect();
            if runs.send(state.row(&values.map_err(failed)?, 1)?, self.outlet)?.is_break() {
                return Ok(false);
            }
        }
        runs.finish(self.outlet).map(|()| true)
    }
}
