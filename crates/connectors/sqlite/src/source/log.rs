//! The log table: one entry for each row image, numbered in commit order.
//!
//! SQLite has one writer at a time, so the highest number that a reader sees always ends a
//! transaction. The last entry delivered is never pruned: it keeps the numbers rising, and its
//! random stamp shows that this file still has the history that the target has.

use afterimage_capture::log_gap;
use afterimage_model::{Error, Result};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::objects::CaptureObjects;
use super::shape::Layout;
use crate::connection::explain;

/// A log's name is this and its pipeline's.
pub(crate) const LOG_PREFIX: &str = "afterimage_log_";

/// The number of the entries that are about no table.
pub(super) const NO_TABLE: i64 = 0;

/// After `seq`, and before the values in `v1`, `v2`…, which have no affinity and so are exact.
pub(super) const ENTRY_COLUMNS: &str = "stamp, at, source, kind";

/// The value logged for a column that has been dropped.
pub(super) const GONE: &[u8] = b"\x9c\x41\xe7\x0b\xd2\x68\x35\xfa\x17\xae\x83\x5d\xc9\x70\x24\xb6";

pub(super) const UNIX_EPOCH_IN_JULIAN_DAYS: f64 = 2_440_587.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EntryKind {
    /// The log's first entry, or a table's, which holds nothing. With [`NO_TABLE`] it may also hold
    /// [marks](append_marks).
    Start = 0,
    Insert = 1,
    /// An update is an `Old` and then a `New`.
    Old = 2,
    New = 3,
    Delete = 4,
    /// A [`Redefinition`], as JSON.
    Redefine = 5,
    /// A row that was given a value in an added column before the triggers knew of that column.
    Filled = 6,
}

impl EntryKind {
    pub fn from_code(code: i64) -> Option<Self> {
        use EntryKind::*;
        [Start, Insert, Old, New, Delete, Redefine, Filled]
            .into_iter()
            .find(|&it| it as i64 == code)
    }

    /// SQL for the [`ENTRY_COLUMNS`].
    pub fn heading(self, table_number: i64) -> String {
        format!("random(), julianday('now'), {table_number}, {}", self as i64)
    }
}

/// The table's later entries have this layout.
#[derive(Serialize, Deserialize)]
pub(super) struct Redefinition {
    pub layout: Layout,
    /// For each column that is new, what the older rows hold, as a mixed value with no affinity.
    pub filling: Vec<Option<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub seq: i64,
    pub stamp: i64,
}

pub(super) fn slots(count: usize) -> String {
    super::join((1..=count).map(|slot| format!("v{slot}")), ", ")
}

/// An entry's `at`.
pub(super) fn time_of(julian_days: f64) -> Option<Timestamp> {
    let milliseconds = ((julian_days - UNIX_EPOCH_IN_JULIAN_DAYS) * 86_400_000.0).round();
    Timestamp::from_millisecond(milliseconds as i64).ok()
}

pub(super) struct Log<'a> {
    pub connection: &'a Connection,
    pub objects: &'a CaptureObjects,
}

impl Log<'_> {
    /// The last entry, and when it was written. `None` if the log is gone or empty.
    pub fn head(&self) -> Result<Option<(Entry, Option<Timestamp>)>> {
        if !self.objects.is_whole(self.connection)? {
            return Ok(None);
        }
        let sql = format!("SELECT seq, stamp, at FROM {} ORDER BY seq DESC", self.objects.log());
        let row = self.connection.query_row(&sql, [], |row| row.try_into()).optional();
        Ok(row
            .map_err(explain)?
            .map(|(seq, stamp, days): (_, _, f64)| (Entry { seq, stamp }, time_of(days))))
    }

    pub fn holds(&self, entry: Entry) -> Result<bool> {
        Ok(self.objects.is_whole(self.connection)?
            && self.has("seq = ?1 AND stamp = ?2", [entry.seq, entry.stamp])?)
    }

    pub fn check_holds(&self, entry: Entry) -> Result<()> {
        if self.holds(entry)? { Ok(()) } else { Err(lost_position(entry)) }
    }

    pub fn has_changes_after(&self, entry: Entry, table_number: i64) -> Result<bool> {
        self.has("seq > ?1 AND source = ?2", [entry.seq, table_number])
    }

    fn has(&self, condition: &str, values: [i64; 2]) -> Result<bool> {
        let sql = format!("SELECT 1 FROM {} WHERE {condition}", self.objects.log());
        self.connection.prepare_cached(&sql).and_then(|mut it| it.exists(values)).map_err(explain)
    }

    /// Returns the entry's number.
    pub fn append(&self, kind: EntryKind, table_number: i64, text: Option<&str>) -> Result<i64> {
        append(self.connection, &self.objects.log(), &kind.heading(table_number), text)?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Deletes up to `most` of the entries before `kept`, and the notes that ignored writes left.
    pub fn prune(&self, kept: Entry, most: i64) -> Result<Pruned> {
        let (log, notes) = (self.objects.log(), self.objects.notes());
        let writing = super::begin_writing(self.connection)?;
        if !self.holds(kept)? {
            return Ok(Pruned::All);
        }
        let sql =
            format!("DELETE FROM {log} WHERE seq < min(?1, (SELECT min(seq) FROM {log}) + ?2)");
        let deleted = writing.execute(&sql, params![kept.seq, most]).map_err(explain)?;
        writing.execute(&format!("DELETE FROM {notes}"), []).map_err(explain)?;
        writing.commit().map_err(explain)?;
        Ok(if (deleted as i64) < most { Pruned::All } else { Pruned::Part })
    }
}

fn append(connection: &Connection, log: &str, heading: &str, text: Option<&str>) -> Result<()> {
    let sql = format!("INSERT INTO {log} ({ENTRY_COLUMNS}, v1) VALUES ({heading}, ?1)");
    connection.execute(&sql, [text]).map(drop).map_err(explain)
}

/// Puts the [marks](afterimage_engine::echo) of a pipeline that writes to this file in another's log,
/// whose quoted name is `log`. They hold until an entry with `None`, which must end the transaction.
pub(crate) fn append_marks(connection: &Connection, log: &str, marks: Option<&str>) -> Result<()> {
    append(connection, log, &EntryKind::Start.heading(NO_TABLE), marks)
}

pub(super) enum Pruned {
    All,
    Part,
}

pub(super) fn lost_position(entry: Entry) -> Error {
    log_gap(&format!(
        "the target holds changes up to entry {}, which the source's log lacks; \
         one of them was restored from a copy, or the log was removed",
        entry.seq
    ))
}

pub(super) fn damaged(seq: i64) -> Error {
    Error::gap(format!("there is a gap: entry {seq} of the source's log is missing or damaged"))
        .fix("load every table again with --reload")
}
