//! Changes as the rows of a log, which is what [`Mode::Log`] keeps in a database,
//! and what a folder's Parquet and CSV files hold.

use std::collections::HashSet;
use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::{Cell, Change, Mode, Operation, Row, TableName, Transaction};

/// About what a row's stamps take.
const STAMP_BYTES: usize = 80;

impl Operation {
    /// As the `_operation` column has it.
    pub fn word(self, transaction: &Transaction) -> &'static str {
        match self {
            Self::Insert | Self::Merge if transaction.bulk => "load",
            Self::Clear if transaction.bulk => "reload",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Merge => "merge",
            Self::Delete => "delete",
            Self::Clear => "truncate",
        }
    }
}

impl Transaction {
    /// For what a log records outside any transaction: a reload if it is `bulk`, or else a drop.
    pub fn now(bulk: bool) -> Self {
        Self { committed_at: Some(Timestamp::now()), bulk, ..Self::default() }
    }

    pub fn user(&self) -> Option<&str> {
        self.origin.as_deref().map(|it| it.user.as_str()).filter(|user| !user.is_empty())
    }
}

/// A time as a cell of `timestamp(6) with time zone`.
pub fn time_cell(time: Timestamp) -> String {
    let time = Offset::UTC.to_datetime(time);
    let (mut text, micros) = (String::with_capacity(32), time.subsec_nanosecond() / 1000);
    let (hour, minute, second) = (time.hour(), time.minute(), time.second());
    let _ = write!(text, "{} {hour:02}:{minute:02}:{second:02}.{micros:06}", time.date());
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    text + "+00"
}

/// Turns changes into rows, and numbers them.
#[derive(Default)]
pub struct ChangeLog {
    /// The number of the last row.
    pub sequence: u64,
    transaction: Transaction,
    committed_at: Option<String>,
    warned_of: HashSet<TableName>,
    warning: Option<String>,
}

impl ChangeLog {
    pub fn begin(&mut self, transaction: &Transaction) {
        self.transaction.clone_from(transaction);
        self.committed_at = transaction.committed_at.map(time_cell);
    }

    /// The change's rows, each with the log's stamps after the table's columns. An update by which a
    /// reader could not find the old row is a delete and an insert.
    pub fn rows(&mut self, change: &Change) -> impl Iterator<Item = Row> + use<> {
        if change.table.key.is_empty()
            && (change.is_update() || change.operation == Operation::Delete)
        {
            self.warn(&change.table.name, || {
                format!("{} has no key, so to find its rows in its log, count their inserts and deletes", change.table.name)
            });
        }
        let is_moved = change.is_update() && change.moves_row();
        let delete = is_moved.then(|| self.row(change, Operation::Delete));
        let row = self.row(change, if is_moved { Operation::Insert } else { change.operation });
        delete.into_iter().chain([row])
    }

    fn warn(&mut self, table: &TableName, warning: impl FnOnce() -> String) {
        if !self.warned_of.contains(table) {
            self.warned_of.insert(table.clone());
            self.warning = Some(warning());
        }
    }

    /// There is one for each table's first row that a reader might take wrongly.
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    fn row(&mut self, change: &Change, operation: Operation) -> Row {
        let (table, is_delete) = (&change.table, operation == Operation::Delete);
        let cell = |at| match is_delete {
            true if change.is_update() && !table.key.contains(&at) => change.before.get(at),
            true => change.old_cell(at),
            false => change.new_cell(at),
        };
        let width = table.columns.len();
        let bytes = change.after.text().len().max(change.before.text().len()) + STAMP_BYTES;
        let mut row = Row::with_capacity(width + Mode::Log.stamps().len(), bytes);
        (0..width).for_each(|at| row.push(cell(at).or(Cell::Null)));
        if operation == Operation::Clear {
            table.tenant().for_each(|(at, value)| row.set(at, Cell::Value(value)));
        }
        self.sequence += 1;
        let written_at = change.envelope.written_at.map(time_cell);
        let stamps = [
            Some(operation.word(&self.transaction)),
            written_at.as_deref().or(self.committed_at.as_deref()),
            self.transaction.id.as_deref(),
            self.transaction.user(),
        ];
        stamps.into_iter().for_each(|text| row.push(text.into()));
        row.push_with(|text| _ = write!(text, "{}", self.sequence));
        let sent = || (0..width).filter(|&at| !cell(at).is_absent());
        let is_partial =
            change.is_update() && !is_delete && (!change.whole_row || sent().count() < width);
        if is_partial {
            self.warn(&table.name, || {
                format!(
                    "{}: this update lacks columns, which are NULL in the log and missing from its \
                     _sent_columns; for whole rows, use REPLICA IDENTITY FULL or partial_rows=complete",
                    change.describe()
                )
            });
        }
        let names = || Vec::from_iter(sent().map(|at| &table.columns[at].name));
        row.push(is_partial.then(|| serde_json::json!(names()).to_string()).as_deref().into());
        row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_no_trailing_zeros_and_no_nanoseconds() {
        for (time, cell) in [
            ("2024-02-29T10:00:00Z", "2024-02-29 10:00:00+00"),
            ("2024-02-29T10:00:10.250000999Z", "2024-02-29 10:00:10.25+00"),
            ("1969-12-31T23:59:59.000001Z", "1969-12-31 23:59:59.000001+00"),
        ] {
            assert_eq!(time_cell(time.parse().unwrap()), cell);
        }
    }
}
