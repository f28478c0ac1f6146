//! Cuts a table into ranges of about one size, and reads them.
//!
//! A range ends at the key that the source finds so many rows further on, so it does not matter
//! how keys are spread or in what collation they sort.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use afterimage_engine::{RowVisitor, TargetInfo};
use afterimage_model::{Error, Event, Result, Row, Table};

use super::Cursor;
use crate::{KeySet, RangeReader, SourceTable};

/// Until a range has shown how large the table's rows are.
pub(super) const FIRST_RANGE_ROWS: u64 = 1000;
/// Each range costs two queries and a checkpoint.
const LEAST_RANGE_BYTES: usize = 32 * 1024;

/// The memory that a row takes on its way to the target.
pub(super) fn weight(row: &Row) -> usize {
    size_of::<Event>() + row.heap_bytes()
}

/// One table's load from one snapshot.
pub(super) struct Scan<T> {
    pub table: T,
    pub definition: Arc<Table>,
    pub from: Cursor,
    pub rows_expected: Option<u64>,
    /// Otherwise it is read as one range.
    pub is_resumable: bool,
    /// Whether it is known to fit in its first range.
    pub is_small: bool,
    /// Whether its last range must have rows, at the price of a query for each.
    pub ends_in_rows: bool,
    pub range_bytes: usize,
    range_rows: AtomicU64,
}

impl<T> Scan<T> {
    /// Whether nothing says that it takes more than its first range.
    pub fn may_be_small(&self) -> bool {
        self.rows_expected.is_none_or(|rows| rows < FIRST_RANGE_ROWS)
    }
}

impl<T: SourceTable> Scan<T> {
    pub fn new(table: T, definition: Arc<Table>, from: Cursor, range_bytes: usize) -> Self {
        let range_rows = AtomicU64::new(FIRST_RANGE_ROWS);
        Self {
            table,
            definition,
            from,
            rows_expected: None,
            is_resumable: true,
            is_small: false,
            ends_in_rows: false,
            range_bytes,
            range_rows,
        }
    }

    pub fn range_rows(&self) -> u64 {
        self.range_rows.load(Ordering::Relaxed)
    }

    pub fn set_range_rows(&self, rows: u64) {
        self.range_rows.store(rows.max(1), Ordering::Relaxed);
    }

    /// Keeps ranges within the target's batches, since each is committed whole.
    pub fn fitting(mut self, target: &TargetInfo) -> Self {
        let most = target.commit_policy.max_bytes.max(LEAST_RANGE_BYTES);
        if most < self.range_bytes {
            self.set_range_rows(FIRST_RANGE_ROWS * most as u64 / self.range_bytes as u64);
            self.range_bytes = most;
        }
        self
    }

    /// Where the range that starts at `from` ends.
    pub fn end_of_range(&self, reader: &mut dyn RangeReader<T>, from: &Cursor) -> Result<Cursor> {
        if self.is_small || !self.is_resumable {
            return Ok(Cursor::End);
        }
        let key = reader.nth_key(&self.table, &self.definition, from.key(), self.range_rows())?;
        if key.is_some() && key.as_ref() == from.key() {
            return Err(Error::new("its key does not sort as its values are written")
                .at(self.table.name())
                .fix("give the key another type or collation, or leave the table out"));
        }
        if self.ends_in_rows
            && key.is_some()
            && reader.nth_key(&self.table, &self.definition, key.as_ref(), 1)?.is_none()
        {
            return Ok(Cursor::End);
        }
        Ok(key.map_or(Cursor::End, Cursor::After))
    }

    /// Reads a range, and sizes the next by it.
    pub fn read(
        &self,
        reader: &mut dyn RangeReader<T>,
        [from, to]: [&Cursor; 2],
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>> {
        let (mut rows, mut bytes) = (0, 0);
        let range = KeySet::Range { after: from.key(), through: to.key() };
        let flow = reader.read(&self.table, &self.definition, range, &mut |row| {
            (rows, bytes) = (rows + 1, bytes + weight(&row) as u64);
            visit(row)
        })?;
        if let Some(fitting) = (rows * self.range_bytes as u64).checked_div(bytes) {
            // Rows may be far larger at the end of a range that was cut short than at its start.
            self.set_range_rows(if flow.is_break() { fitting.min(rows / 2) } else { fitting });
        }
        Ok(flow)
    }
}

/// Gives out the ranges of some scans, in order.
pub(super) trait Ranges {
    /// Visits the rows of the range of scan `at` that starts at `from`, and says where it ended.
    fn next(
        &mut self,
        at: usize,
        from: &Cursor,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<(), Cursor>>;
}

/// Reads each range when it is asked for.
pub(super) struct OneReader<'a, T> {
    pub reader: &'a mut dyn RangeReader<T>,
    pub scans: &'a [Scan<T>],
}

impl<T: SourceTable> Ranges for OneReader<'_, T> {
    fn next(
        &mut self,
        at: usize,
        from: &Cursor,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<(), Cursor>> {
        let to = self.scans[at].end_of_range(self.reader, from)?;
        Ok(self.scans[at].read(self.reader, [from, &to], visit)?.map_continue(|()| to))
    }
}
