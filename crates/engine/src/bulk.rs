//! How a database source sends a table's rows in a load.

use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_model::{Change, Event, Result, Row, Table, Transaction};
use jiff::Timestamp;

use crate::{LoadProgress, Outlet};

/// A target may commit after each run of rows.
const RUN_BYTES: usize = 128 * 1024;

pub fn announce(count: usize) {
    if count > 0 {
        let tables = if count == 1 { "table" } else { "tables" };
        tracing::info!(
            "loading {count} {tables}; transactions are whole at the target only after that"
        );
    }
}

/// Removes what an earlier load left at the target.
pub fn clear(table: &Arc<Table>, taken_at: Timestamp, outlet: &mut Outlet) {
    outlet.push(begin(taken_at));
    outlet.push(Event::Change(Change::clear(table.clone())));
    outlet.push(Event::End);
}

fn begin(taken_at: Timestamp) -> Event {
    Event::Begin(Transaction { committed_at: Some(taken_at), bulk: true, ..Transaction::default() })
}

/// Cuts one table's rows into runs.
pub struct Runs {
    table: Arc<Table>,
    taken_at: Timestamp,
    progress: LoadProgress,
    run_bytes: usize,
}

impl Runs {
    pub fn new(table: &Arc<Table>, taken_at: Timestamp, rows_expected: u64) -> Self {
        let progress = LoadProgress { table: table.name.clone(), rows_read: 0, rows_expected };
        Self { table: table.clone(), taken_at, progress, run_bytes: 0 }
    }

    /// Breaks if a stop has been requested.
    #[inline]
    pub fn send(&mut self, row: Row, outlet: &mut Outlet) -> Result<ControlFlow<()>> {
        if self.run_bytes == 0 {
            outlet.push(begin(self.taken_at));
        }
        let event = Event::Change(Change::insert(self.table.clone(), row));
        self.run_bytes += event.bytes();
        self.progress.rows_read += 1;
        outlet.push(event);
        if self.run_bytes < RUN_BYTES {
            return Ok(ControlFlow::Continue(()));
        }
        self.run_bytes = 0;
        outlet.push(Event::End);
        outlet.mark([]);
        outlet.report().set_load(Some(self.progress.clone()));
        outlet.wait_for_room()?;
        Ok(if outlet.stopping() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Ends the last run, and leaves its mark to the caller.
    pub fn finish(self, outlet: &mut Outlet) -> Result<()> {
        if self.run_bytes > 0 {
            outlet.push(Event::End);
        }
        outlet.wait_for_room()
    }
}
