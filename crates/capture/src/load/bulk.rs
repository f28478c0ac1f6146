//! Sends rows as bulk transactions.

use std::ops::ControlFlow;
use std::sync::Arc;

use afterimage_engine::Outlet;
use afterimage_engine::inspection::{LoadPhase, TableStatus};
use afterimage_model::place::SourcePlace;
use afterimage_model::{Change, Event, Operation, Result, Row, Table};
use jiff::Timestamp;

const CHUNK_BYTES: usize = 128 * 1024;

/// Takes the rows of a scan, and sends them in chunks of bounded size.
pub struct RowSink<'a, 'o> {
    outlet: &'a mut Outlet<'o>,
    table: Arc<Table>,
    taken_at: Timestamp,
    chunk_bytes: usize,
    pub(super) operation: Operation,
    /// Whether the target may commit after each chunk.
    pub(super) marks_chunks: bool,
    /// Whether it reports each chunk, and the figures that it reports.
    pub(super) is_reported: bool,
    pub(super) rows_read: u64,
    pub(super) rows_expected: Option<u64>,
}

impl<'a, 'o> RowSink<'a, 'o> {
    /// It sends inserts, and lets the target commit after each chunk.
    pub fn new(table: Arc<Table>, taken_at: Timestamp, outlet: &'a mut Outlet<'o>) -> Self {
        Self {
            outlet,
            table,
            taken_at,
            chunk_bytes: 0,
            operation: Operation::Insert,
            marks_chunks: true,
            is_reported: false,
            rows_read: 0,
            rows_expected: None,
        }
    }

    /// Waits while the target is behind, and breaks if a stop has been requested.
    #[inline]
    pub fn send(&mut self, row: Row) -> Result<ControlFlow<()>> {
        self.send_from(row, None)
    }

    #[inline]
    pub(super) fn send_from(
        &mut self,
        row: Row,
        place: Option<Box<SourcePlace>>,
    ) -> Result<ControlFlow<()>> {
        if self.chunk_bytes == 0 {
            self.outlet.push(Event::begin_bulk(self.taken_at));
        }
        let mut change = Change::new(self.table.clone(), self.operation, Row::default(), row, true);
        change.envelope.source = place;
        let event = Event::Change(change);
        self.chunk_bytes += event.bytes();
        self.rows_read += 1;
        self.outlet.push(event);
        if self.chunk_bytes < CHUNK_BYTES {
            return Ok(ControlFlow::Continue(()));
        }
        self.end_chunk()
    }

    fn end_chunk(&mut self) -> Result<ControlFlow<()>> {
        self.chunk_bytes = 0;
        self.outlet.push(Event::End);
        if self.marks_chunks {
            self.outlet.mark([]);
        }
        if self.is_reported {
            self.outlet.report().record_load(TableStatus {
                name: self.table.name.clone(),
                phase: LoadPhase::Loading,
                rows_read: Some(self.rows_read),
                rows_expected: self.rows_expected,
            });
        }
        self.outlet.wait_for_room()?;
        Ok(if self.outlet.stopping() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Ends the last chunk. The caller marks it, together with the table's new state.
    pub fn finish(self) -> Result<()> {
        if self.chunk_bytes > 0 {
            self.outlet.push(Event::End);
        }
        self.outlet.wait_for_room()
    }
}
