//! Loads tables from a snapshot, and gives each its join point.

use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_engine::{LoadProgress, Outlet};
use afterimage_model::{Change, Event, Occupancy, Result, Row, Table, TableName, Transaction};
use jiff::Timestamp;

use crate::{Capture, Database, KeyRange, Phase, Snapshot, SourceTable};

/// The target may commit after each chunk of rows.
const CHUNK_BYTES: usize = 128 * 1024;

/// Brings the `pending` tables to the snapshot. It breaks off if a stop is requested.
pub(crate) fn load_tables<D: Database>(
    database: &mut D,
    Snapshot { mut view, position }: Snapshot<D::View, <D::Table as SourceTable>::Position>,
    pending: &[TableName],
    capture: &mut Capture<D::Table>,
) -> Result<ControlFlow<()>> {
    let taken_at = Timestamp::now();
    let finish = |database: &D, capture: &mut Capture<D::Table>, name: &TableName| -> Result<()> {
        let Some(state) = capture.tables.edit(name) else { return Ok(()) };
        state.phase = match &position {
            Some(position) => Phase::Following(database.join_point(state, position)?),
            None => Phase::Copied,
        };
        Ok(())
    };

    // The tables that are not loaded join in the same commit as the pipeline's first position,
    // because `--load skip` applies only to a pipeline that has none.
    let (loaded, joined): (Vec<_>, Vec<_>) = pending
        .iter()
        .partition(|name| capture.tables.get(name).is_some_and(|state| capture.will_load(state)));
    joined.into_iter().try_for_each(|name| finish(database, capture, name))?;
    if let Some(position) = capture.position.clone().or(position.clone()) {
        capture.mark_at(position);
    }
    capture.skips_load = false;
    capture.outlet.wait_until_committed()?;

    if let count @ 1.. = loaded.len() {
        let tables = if count == 1 { "table" } else { "tables" };
        tracing::info!(
            "loading {count} {tables}; transactions are whole at the target only after that"
        );
    }
    for name in loaded {
        if capture.outlet.stopping()
            || load_table(database, &mut view, name, taken_at, capture)?.is_break()
        {
            return Ok(ControlFlow::Break(()));
        }
        finish(database, capture, name)?;
        capture.mark();
    }
    capture.outlet.wait_until_committed()?;
    if capture.outlet.stopping() {
        return Ok(ControlFlow::Break(()));
    }
    database.release(view).map(ControlFlow::Continue)
}

/// Sends a table's rows, after a clear if an earlier load may have left some. The table is left
/// `Loading`, and its last chunk unmarked.
fn load_table<D: Database>(
    database: &mut D,
    view: &mut D::View,
    name: &TableName,
    taken_at: Timestamp,
    capture: &mut Capture<D::Table>,
) -> Result<ControlFlow<()>> {
    let Some(mut state) = capture.tables.get(name).cloned() else {
        return Ok(ControlFlow::Continue(()));
    };
    let rows_expected = database.open_table(view, &mut state)?;
    let table = database.definition(&state)?;
    capture.outlet.push(Event::Create(table.clone(), Occupancy::Any));
    if let Phase::Loading = std::mem::replace(&mut state.phase, Phase::Loading) {
        for event in [begin(taken_at), Event::Change(Change::clear(table.clone())), Event::End] {
            capture.outlet.push(event);
        }
    }
    capture.tables.insert(state.clone());
    capture.mark();

    let mut rows = RowSink::new(table, taken_at, rows_expected, capture.outlet);
    let flow = database.scan(view, &mut state, KeyRange::Whole, &mut rows)?;
    if flow.is_continue() {
        rows.finish()?;
        capture.tables.insert(state);
    }
    Ok(flow)
}

fn begin(taken_at: Timestamp) -> Event {
    Event::Begin(Transaction { committed_at: Some(taken_at), bulk: true, ..Transaction::default() })
}

/// Takes the rows of a scan, and sends them as inserts in chunks of bounded size.
pub struct RowSink<'a, 'o> {
    outlet: &'a mut Outlet<'o>,
    table: Arc<Table>,
    taken_at: Timestamp,
    progress: LoadProgress,
    chunk_bytes: usize,
}

impl<'a, 'o> RowSink<'a, 'o> {
    pub fn new(
        table: Arc<Table>,
        taken_at: Timestamp,
        rows_expected: u64,
        outlet: &'a mut Outlet<'o>,
    ) -> Self {
        let progress = LoadProgress { table: table.name.clone(), rows_read: 0, rows_expected };
        Self { outlet, table, taken_at, progress, chunk_bytes: 0 }
    }

    /// The definition that the rows must have.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Waits while the target is behind, and breaks if a stop has been requested.
    #[inline]
    pub fn send(&mut self, row: Row) -> Result<ControlFlow<()>> {
        if self.chunk_bytes == 0 {
            self.outlet.push(begin(self.taken_at));
        }
        let event = Event::Change(Change::insert(self.table.clone(), row));
        self.chunk_bytes += event.bytes();
        self.progress.rows_read += 1;
        self.outlet.push(event);
        if self.chunk_bytes < CHUNK_BYTES {
            return Ok(ControlFlow::Continue(()));
        }
        self.chunk_bytes = 0;
        self.outlet.push(Event::End);
        self.outlet.mark([]);
        self.outlet.report().set_load(Some(self.progress.clone()));
        self.outlet.wait_for_room()?;
        Ok(if self.outlet.stopping() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Ends the last chunk. The caller marks it, together with the table's new state.
    pub fn finish(self) -> Result<()> {
        if self.chunk_bytes > 0 {
            self.outlet.push(Event::End);
        }
        self.outlet.report().set_load(None);
        self.outlet.wait_for_room()
    }
}
