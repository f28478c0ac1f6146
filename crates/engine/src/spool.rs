//! Temporary storage for records that must wait for the end of a transaction or a batch.
//!
//! A spool stays in memory while it is small, and then moves to a file that has no name. A record
//! is its length, a heading serialised with `postcard`, and a body of raw bytes, which may be too
//! large to copy. Nothing outlives the process, so the layout is free to change.
//!
//! `postcard` does not describe its data, so a heading cannot use serde's `flatten`, `untagged` or
//! `skip_serializing_if`, and must be read as the type that it was written as.

use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use afterimage_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use crate::scratch::scratch_error;

const MEMORY_BYTES: usize = 4 * 1024 * 1024;

pub struct Spool {
    file: BufWriter<SpooledTempFile>,
    bytes: u64,
    /// Whether reading or truncating has left the file's cursor away from the end.
    must_seek: bool,
    heading: Vec<u8>,
}

/// Reads a spool's records in order, through one buffer.
pub struct SpoolReader<'a> {
    file: BufReader<&'a mut SpooledTempFile>,
    bytes_left: u64,
    record: Vec<u8>,
}

impl Default for Spool {
    fn default() -> Self {
        let file = BufWriter::new(SpooledTempFile::new(MEMORY_BYTES));
        Self { file, bytes: 0, must_seek: false, heading: Vec::new() }
    }
}

impl Spool {
    /// Its size, which is also a point to [truncate](Self::truncate) to.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The most that it may hold in memory.
    pub fn memory_bytes(&self) -> usize {
        self.file.capacity() + MEMORY_BYTES.min(self.bytes as usize)
    }

    pub fn push(&mut self, heading: &impl Serialize, body: &[u8]) -> Result<()> {
        if std::mem::take(&mut self.must_seek) {
            self.file.seek(SeekFrom::Start(self.bytes)).map_err(scratch_error)?;
        }
        self.heading.clear();
        postcard::to_io(heading, &mut self.heading).map_err(unfit_heading)?;
        let length = (self.heading.len() + body.len()) as u64;
        for part in [&length.to_le_bytes()[..], &self.heading, body] {
            self.file.write_all(part).map_err(scratch_error)?;
            self.bytes += part.len() as u64;
        }
        Ok(())
    }

    /// Drops the records that were pushed since it had this size.
    pub fn truncate(&mut self, bytes: u64) {
        (self.bytes, self.must_seek) = (bytes, true);
    }

    pub fn reader(&mut self) -> Result<SpoolReader<'_>> {
        self.reader_of(0..self.bytes)
    }

    /// Reads the records that were pushed between two of its [sizes](Self::bytes).
    pub fn reader_of(&mut self, range: Range<u64>) -> Result<SpoolReader<'_>> {
        self.must_seek = true;
        self.file.seek(SeekFrom::Start(range.start)).map_err(scratch_error)?;
        let file = BufReader::new(self.file.get_mut());
        Ok(SpoolReader { file, bytes_left: range.end - range.start, record: Vec::new() })
    }

    /// Visits every record. A heading that borrows from its record needs [`Spool::reader`].
    pub fn read<H: DeserializeOwned>(
        &mut self,
        mut visit: impl FnMut(H, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut reader = self.reader()?;
        while let Some((heading, body)) = reader.next_record()? {
            visit(heading, body)?;
        }
        Ok(())
    }
}

impl SpoolReader<'_> {
    pub fn next_record<'r, H: Deserialize<'r>>(&'r mut self) -> Result<Option<(H, &'r [u8])>> {
        if self.bytes_left == 0 {
            return Ok(None);
        }
        let mut length = [0; 8];
        self.file.read_exact(&mut length).map_err(scratch_error)?;
        self.record.resize(u64::from_le_bytes(length) as usize, 0);
        self.file.read_exact(&mut self.record).map_err(scratch_error)?;
        self.bytes_left -= (length.len() + self.record.len()) as u64;
        postcard::take_from_bytes(&self.record).map(Some).map_err(unfit_heading)
    }
}

fn unfit_heading(error: postcard::Error) -> Error {
    scratch_error(std::io::Error::other(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(spool: &mut Spool) -> Vec<(u64, usize)> {
        let mut found = Vec::new();
        let read = spool.read(|number: u64, body| {
            assert!(body.iter().all(|byte| u64::from(*byte) == number));
            found.push((number, body.len()));
            Ok(())
        });
        read.map(|()| found).unwrap()
    }

    #[test]
    fn it_takes_records_after_a_truncation_or_a_partial_read_in_memory_and_on_disk() {
        for size in [0, 100, MEMORY_BYTES + 1] {
            let mut spool = Spool::default();
            let push =
                |spool: &mut Spool, n: u8| spool.push(&u64::from(n), &vec![n; size]).unwrap();
            push(&mut spool, 1);
            let savepoint = spool.bytes();
            push(&mut spool, 2);
            push(&mut spool, 3);
            spool.truncate(savepoint);
            assert_eq!(records(&mut spool), [(1, size)]);
            push(&mut spool, 4);
            assert_eq!(spool.reader().unwrap().next_record::<u64>().unwrap().unwrap().0, 1);
            push(&mut spool, 5);
            assert_eq!(records(&mut spool), [(1, size), (4, size), (5, size)]);
        }
    }
}
