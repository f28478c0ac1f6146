//! How far a table's load has come, as the checkpoint holds it.

use std::collections::BTreeSet;

use afterimage_engine::TargetInfo;
use afterimage_engine::inspection::{LoadPhase, TableStatus};
use afterimage_model::{Operation, Slice, TableName};
use serde::{Deserialize, Serialize};

use crate::RowKey;

/// The checkpoint holds the missing keys, so a load that has more of them than this starts again.
const MOST_MISSING_BYTES: usize = 256 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub mode: Mode,
    pub cursor: Cursor,
    /// What the cursor's order depends on. See [`Survey::order`](crate::Survey::order).
    pub order: Option<String>,
    /// Rows to read again by their keys. Each was moved there, before it was loaded, by an update
    /// that left out a large value.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<RowKey>,
    /// The only rows to read, if it is not of the whole table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<Slice>,
    pub rows_read: u64,
    pub rows_expected: Option<u64>,
    /// Its place in the plan, which has each table before those that refer to it.
    pub rank: usize,
    /// Whether the target has foreign keys, so that the load ends only with the others that do.
    pub is_tied: bool,
    /// Whether it began with no table followed, so that it had the source to itself.
    pub is_first: bool,
}

/// How a load's rows go together with the log's changes to the same table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    /// The target cannot be asked what it holds. So it is kept at exactly the rows up to the
    /// cursor: each is inserted once, and changes to later rows are left to the load.
    Insert,
    /// The target began empty. It is sent every change, and the rows as merges.
    Fill,
    /// As `Fill`, but the target began with any rows, and at the end deletes those it was not sent.
    Reconcile,
    /// The target cannot be asked, but has no row that the source lacks. It is sent every change,
    /// and the rows as inserts, which replace their earlier selves.
    Resend,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cursor {
    /// The load is to begin, or begin again, and the target has yet to be told.
    Void,
    Start,
    /// The rows up to this key have been sent.
    After(RowKey),
    End,
}

impl Mode {
    pub fn new(target_reconciles: bool, is_empty: bool) -> Self {
        match (target_reconciles, is_empty) {
            (false, _) => Self::Insert,
            (true, true) => Self::Fill,
            (true, false) => Self::Reconcile,
        }
    }

    /// It does not if the target has gained or lost a row store since the load began.
    pub fn suits(self, target: &TargetInfo) -> bool {
        self.reconciles() == target.reconciles
    }

    /// Whether the target is told of the load's start and end.
    pub fn reconciles(self) -> bool {
        matches!(self, Self::Fill | Self::Reconcile)
    }

    /// What a row is sent as while the log is being followed.
    pub fn operation(self) -> Operation {
        if self.reconciles() { Operation::Merge } else { Operation::Insert }
    }
}

impl Cursor {
    pub fn key(&self) -> Option<&RowKey> {
        if let Self::After(key) = self { Some(key) } else { None }
    }
}

impl Progress {
    pub fn new(mode: Mode, cursor: Cursor, rank: usize, is_tied: bool) -> Self {
        Self {
            mode,
            cursor,
            order: None,
            missing: BTreeSet::new(),
            slice: None,
            rows_read: 0,
            rows_expected: None,
            rank,
            is_tied,
            is_first: false,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.cursor == Cursor::End && self.missing.is_empty()
    }

    pub fn restart(&mut self) {
        *self = Self::new(self.mode, Cursor::Void, self.rank, self.is_tied);
    }

    pub fn note_missing(&mut self, key: RowKey) {
        let bytes = key.iter().map(|value| value.len() + 4).sum::<usize>();
        self.missing.insert(key);
        if self.missing.len() * bytes > MOST_MISSING_BYTES && self.missing.len() > 1 {
            self.restart();
        }
    }

    pub fn status(&self, name: &TableName, phase: LoadPhase) -> TableStatus {
        let (rows_read, rows_expected) = (Some(self.rows_read), self.rows_expected);
        TableStatus { name: name.clone(), phase, rows_read, rows_expected }
    }
}
