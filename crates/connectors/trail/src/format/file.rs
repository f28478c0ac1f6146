//! Reads a sequence file. Nothing is returned until its checksum has been verified.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use afterimage_model::{Error, Result, Table};

use super::action::is_sound;
use super::{FRAME_BYTES, HEADER, Header, MAGIC, RUN, SEGMENT, Segment, Status, check_version};
use crate::error::{damage, file_error};
use crate::folder::Folder;

const READ_AHEAD_BYTES: usize = 16 * 1024;
const VERSION_AT: u64 = MAGIC.len() as u64;
const HEADER_AT: u64 = VERSION_AT + 4;

pub(crate) struct SequenceFile {
    number: u64,
    input: ReadAhead,
    pub table: Arc<Table>,
    /// Where the first run starts.
    pub start: u64,
}

pub(crate) enum Item {
    Run(Status),
    Segment(Segment),
}

/// The inner error is damage to the file, and the outer one a failure to read it. They are kept
/// apart because recovery truncates a file at damage, and must not at a failed read.
type OrDamage<T> = Result<T, Error>;

impl SequenceFile {
    pub fn open(folder: &Folder, trail_id: &str, number: u64) -> Result<Self> {
        Self::try_open(folder, trail_id, number)?
    }

    pub fn try_open(folder: &Folder, trail_id: &str, number: u64) -> Result<OrDamage<Self>> {
        let path = folder.sequence_file(number);
        let file = File::open(&path).map_err(|error| file_error("read", &path, error))?;
        let mut input = ReadAhead { path, file, start: 0, bytes: Vec::new() };
        let Some((magic, &[a, b, c, d])) =
            input.get(0, HEADER_AT as usize)?.and_then(<[u8]>::split_first_chunk)
        else {
            return Ok(Err(input.damage(0, "it is cut short")));
        };
        if magic != MAGIC {
            return Ok(Err(input.damage(0, "it is not a sequence file")));
        }
        let version = check_version(&input.path, u32::from_le_bytes([a, b, c, d]));
        let body = version.map_err(|error| error.at(format!("at offset {VERSION_AT}")));
        let body = body.and(input.frame(HEADER_AT, HEADER)?);
        Ok(body.and_then(|body| match serde_json::from_slice::<Header>(&body) {
            Ok(Header { trail, file, table }) if trail == trail_id && file == number => {
                let start = HEADER_AT + (FRAME_BYTES + body.len()) as u64;
                let malformed = input.damage(HEADER_AT, "its key is malformed");
                is_sound(&table).then_some(Self { number, input, table, start }).ok_or(malformed)
            }
            Ok(Header { trail, file, .. }) => {
                Err(input.damage(HEADER_AT, format!("it is file {file} of the trail {trail}")))
            }
            Err(error) => Err(input.damage(HEADER_AT, error)),
        }))
    }

    pub fn segment(&mut self, offset: u64) -> Result<Segment> {
        self.try_segment(offset)?
    }

    fn try_segment(&mut self, offset: u64) -> Result<OrDamage<Segment>> {
        Ok(self.input.frame(offset, SEGMENT)?.and_then(|body| {
            Segment::parse(self.number, offset, self.table.clone(), body)
                .ok_or_else(|| self.damage(offset, "the segment is malformed"))
        }))
    }

    /// What lies at `offset`, and where it ends.
    pub fn item(&mut self, offset: u64) -> Result<OrDamage<(Item, u64)>> {
        let Some(&[RUN, mark]) = self.input.get(offset, 2)? else {
            let segment = self.try_segment(offset)?;
            return Ok(segment.map(|it| (it.end(), it)).map(|(end, it)| (Item::Segment(it), end)));
        };
        let statuses = [Status::Prepared, Status::Committed, Status::Aborted];
        let status = statuses.into_iter().find(|&status| status as u8 == mark);
        let unknown = || self.damage(offset, "the run's status is unknown");
        Ok(status.map(|status| (Item::Run(status), offset + 2)).ok_or_else(unknown))
    }

    pub fn ends_at(&mut self, offset: u64) -> Result<bool> {
        Ok(self.input.get(offset, 1)?.is_none())
    }

    pub fn damage(&self, offset: u64, what: impl std::fmt::Display) -> Error {
        self.input.damage(offset, what)
    }
}

/// A file, and the bytes that were last read from it.
struct ReadAhead {
    path: PathBuf,
    file: File,
    start: u64,
    bytes: Vec<u8>,
}

impl ReadAhead {
    fn frame(&mut self, offset: u64, kind: u8) -> Result<OrDamage<Vec<u8>>> {
        let Some(head) = self.get(offset, FRAME_BYTES)? else {
            return Ok(Err(self.damage(offset, "it is cut short")));
        };
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| head[at + byte]));
        let (length, checksum) = (word(1), word(9));
        if head[0] != kind || length != !word(5) {
            return Ok(Err(self.damage(offset, "no frame starts here")));
        }
        let (start, length) = (offset + FRAME_BYTES as u64, length as usize);
        let body = if length <= READ_AHEAD_BYTES {
            self.get(start, length)?.map(<[u8]>::to_vec)
        } else {
            Some(self.read(start, length)?).filter(|body| body.len() == length)
        };
        Ok(match body {
            Some(body) if crc32fast::hash(&body) == checksum => Ok(body),
            Some(_) => Err(self.damage(offset, "the checksum is wrong")),
            None => Err(self.damage(offset, "it is cut short")),
        })
    }

    /// `None` if the file ends first.
    fn get(&mut self, offset: u64, length: usize) -> Result<Option<&[u8]>> {
        if offset < self.start || offset + length as u64 > self.start + self.bytes.len() as u64 {
            (self.start, self.bytes) = (offset, self.read(offset, READ_AHEAD_BYTES)?);
        }
        Ok(self.bytes[(offset - self.start) as usize..].get(..length))
    }

    /// Reads up to `length` bytes, and fewer at the end of the file.
    fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let fill = || -> io::Result<Vec<u8>> {
            let mut length = length;
            if length > READ_AHEAD_BYTES {
                // A frame may claim gigabytes that the file does not have.
                length = length.min(self.file.metadata()?.len().saturating_sub(offset) as usize);
            }
            let (mut bytes, mut filled) = (vec![0; length], 0);
            while filled < length {
                match self.file.read_at(&mut bytes[filled..], offset + filled as u64) {
                    Ok(0) => break,
                    Ok(count) => filled += count,
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            bytes.truncate(filled);
            Ok(bytes)
        };
        fill().map_err(|error| file_error("read", &self.path, error))
    }

    fn damage(&self, offset: u64, what: impl std::fmt::Display) -> Error {
        damage(&self.path, offset, what)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_reserves_no_more_than_the_file_has() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(b"short", 0).unwrap();
        let input = ReadAhead { path: PathBuf::new(), file, start: 0, bytes: Vec::new() };
        let bytes = input.read(1, u32::MAX as usize).unwrap();
        assert_eq!(bytes, b"hort");
        assert!(bytes.capacity() <= READ_AHEAD_BYTES);
    }
}
