//! Reads a table's rows for its load.

use std::ops::ControlFlow;

use afterimage_capture::RowSink;
use afterimage_model::Result;
use rusqlite::Connection;

use super::SqliteSource;
use super::shape::Shape;
use super::state::SqliteTable;
use crate::connection::explain;

/// Where a table's rows can be read as they were at a snapshot.
pub(super) struct TableScan {
    query: String,
    /// The temporary table that holds them, if one does.
    spool: Option<String>,
    pub row_count: u64,
}

impl TableScan {
    /// Without WAL a snapshot keeps writers out, so it must not wait for the target. The rows are
    /// then copied to a temporary table, which `serial` tells from the snapshot's others.
    pub fn new(source: &SqliteSource, shape: &Shape, serial: usize) -> Result<Self> {
        let (connection, table) = (&source.connection, shape.relation());
        let count =
            connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |r| r.get(0));
        let row_count = count.map(i64::unsigned_abs).map_err(explain)?;
        let query = format!("SELECT {} FROM {table}", shape.column_list());
        if source.is_in_wal_mode()? {
            return Ok(Self { query, spool: None, row_count });
        }
        let spool = format!("temp.afterimage_spool_{serial}");
        let slots = super::log::slots(shape.layout.columns.len());
        let sql = format!("CREATE TABLE {spool} ({slots}); INSERT INTO {spool} {query}");
        connection.execute_batch(&sql).map_err(|error| explain(error).at(&shape.name))?;
        Ok(Self { query: format!("SELECT * FROM {spool}"), spool: Some(spool), row_count })
    }

    pub fn needs_snapshot(&self) -> bool {
        self.spool.is_none()
    }

    /// Adds each row that it sends to the table's checksums.
    pub fn send(
        self,
        connection: &Connection,
        table: &mut SqliteTable,
        sink: &mut RowSink,
    ) -> Result<ControlFlow<()>> {
        let name = table.name.clone();
        let failed = |error| explain(error).at(&name);
        let mut query = connection.prepare(&self.query).map_err(failed)?;
        let mut rows = query.raw_query();
        while let Some(row) = rows.next().map_err(failed)? {
            let values: Result<Vec<_>, _> =
                (0..table.columns.len()).map(|at| row.get_ref(at)).collect();
            if sink.send(table.row(&values.map_err(failed)?, 1)?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        if let Some(spool) = &self.spool {
            connection.execute_batch(&format!("DROP TABLE {spool}")).map_err(explain)?;
        }
        Ok(ControlFlow::Continue(()))
    }
}
