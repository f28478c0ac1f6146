//! Where the formats of extracts meet the files that hold them.
//!
//! An extract is a file of rows, as a batch job unloads them. It holds no changes, and no messages.

use std::io::Read;
use std::sync::Arc;

use crate::message::Message;
use crate::{Change, Result, Table};

/// An extract's bytes, decompressed. They can be read any number of times.
pub trait ExtractFile: Send + Sync {
    /// Its path as it was given, or `standard input`.
    fn name(&self) -> &str;

    fn length(&self) -> u64;

    /// It is not buffered.
    fn open(&self) -> Result<Box<dyn Read + Send>>;
}

/// Reads one extract from its start. Making it refuses a file that is plainly not what the settings
/// describe, so that none of that is applied.
pub trait ExtractReader: Send {
    /// Every table whose rows the file may hold, each parent before its children.
    fn tables(&self) -> Vec<Arc<Table>>;

    /// Called before the first `read`, if the file is a later part of an extract. A column that
    /// numbers the records then goes on from so many.
    fn number_after(&mut self, _records: u64) {}

    /// Appends an insert for each row of the next record. An error says where in the file it is.
    ///
    /// One of the kind `Rejected` is due to that record alone: nothing is appended, and the next call
    /// reads on. After any other, the reader is not used again.
    fn read(&mut self, rows: &mut Vec<Change>) -> Result<Reading>;

    /// The number that a user finds the last record by, after its unit: `("line", 7)`.
    fn place(&self) -> (&'static str, u64);

    /// The last record, to be parked. The format's decoder makes the same rows of it, so its headers
    /// carry whatever the rest of the file said of it.
    fn message(&mut self) -> Message<'_>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Record,
    End,
}
