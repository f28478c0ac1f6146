//! The tables that a feed describes, as the source of a comparison.
//!
//! The feed goes through an ordinary pipeline, with its ordering, its rules and its settings, into
//! a [`Replay`]. That keeps the rows in a temporary file, and is then read as a database would be.
//! It shares no code with the targets' way of applying a change, so it does not repeat their faults.

mod changes;
mod copy;
mod reader;
mod rows;
mod table;
mod target;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use afterimage_engine::{Checkpoint, OnMissingRow, TableReader, Target};
use afterimage_model::{Result, TableName};

use copy::Copy;
use rows::RowFile;
use table::ReplayedTable;

/// Both a pipeline's target and a reader of tables. Its clones share the rows.
#[derive(Clone)]
pub struct Replay(Arc<Mutex<State>>);

struct State {
    file: RowFile,
    copy: Copy,
    tables: BTreeMap<TableName, ReplayedTable>,
    policy: ReplayPolicy,
    checkpoint: Checkpoint,
    is_in_load: bool,
    events: u64,
}

#[derive(Clone, Copy)]
pub struct ReplayPolicy {
    /// Whether the feed's first messages are gone.
    pub lacks_head: bool,
    pub missing_row: OnMissingRow,
}

/// How much of a table the feed accounts for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// It has a load or a clear of the table, and all that followed.
    Whole,
    /// It has only changes, and nothing shows that the table had rows before them.
    NoLoad,
    HeadIsGone,
    /// So many of its changes were to rows that it never gave.
    UnknownRows(u64),
}

impl Coverage {
    /// Whether the table is known, or likely, to have rows that the feed does not give.
    pub fn is_partial(self) -> bool {
        matches!(self, Self::HeadIsGone | Self::UnknownRows(_))
    }
}

impl Replay {
    /// `target` and `copy` are the database to be compared. Its keys and types decide which row a
    /// change is about, as they did for the pipeline.
    pub fn new(
        target: Box<dyn Target>,
        copy: Box<dyn TableReader>,
        policy: ReplayPolicy,
    ) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(State {
            file: RowFile::new()?,
            copy: Copy { target, reader: copy },
            tables: BTreeMap::new(),
            policy,
            checkpoint: Checkpoint::default(),
            is_in_load: false,
            events: 0,
        }))))
    }

    pub fn coverage(&self, table: &TableName) -> Coverage {
        let state = self.state();
        match state.tables.get(table) {
            Some(table) if state.policy.lacks_head && !table.was_emptied => Coverage::HeadIsGone,
            Some(table) if table.unknown_rows > 0 => Coverage::UnknownRows(table.unknown_rows),
            Some(table) if table.was_emptied || table.was_loaded => Coverage::Whole,
            _ => Coverage::NoLoad,
        }
    }

    /// How far the feed has been read.
    pub fn checkpoint(&self) -> Checkpoint {
        self.state().checkpoint.clone()
    }

    /// It grows whenever the feed has brought something about a table.
    pub fn events(&self) -> u64 {
        self.state().events
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
