//! The bytes of a sequence file, which docs/trail.md specifies. Every release must read them.

mod action;
mod bytes;
mod file;
mod segment;

use std::path::Path;
use std::sync::Arc;

use afterimage_model::{Error, Result, Table};
use serde::{Deserialize, Serialize};

pub use action::Action;
pub(crate) use action::{put_action, put_cell, take_row};
pub(crate) use bytes::Bytes;
pub(crate) use file::{Item, SequenceFile};
pub(crate) use segment::{Segment, TransactionStamp, begin_segment, end_segment};

pub(crate) const VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"AFTRAIL\n";
const HEADER: u8 = b'H';
const SEGMENT: u8 = b'S';
/// Starts a *run*: the segments that one commit added to the file. Their status follows it.
pub(crate) const RUN: u8 = b'R';
/// A frame's kind, its body's length, that length inverted, and its body's checksum.
const FRAME_BYTES: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    Prepared = b'P',
    Committed = b'C',
    Aborted = b'A',
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Prepared => "Prepared",
            Status::Committed => "Committed",
            Status::Aborted => "Aborted",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub trail: String,
    pub file: u64,
    pub table: Arc<Table>,
}

impl Header {
    /// The whole content of a new file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        let start = begin_frame(&mut bytes, HEADER);
        bytes.extend(afterimage_engine::to_json(self).as_bytes());
        end_frame(&mut bytes[start..])?;
        Ok(bytes)
    }
}

pub(crate) fn check_version(path: &Path, version: u32) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    let path = path.display();
    Err(Error::new(format!("{path} has format {version}, and this version reads {VERSION}"))
        .fix("run the version of afterimage that wrote it, or restore it from a backup"))
}

/// Returns where the frame starts.
fn begin_frame(buffer: &mut Vec<u8>, kind: u8) -> usize {
    let start = buffer.len();
    buffer.resize(start + FRAME_BYTES, kind);
    start
}

fn end_frame(frame: &mut [u8]) -> Result<()> {
    let (head, body) = frame.split_at_mut(FRAME_BYTES);
    let length = u32::try_from(body.len()).map_err(|_| {
        Error::new("a trail cannot hold a row of 4 GiB").fix("leave its table out with --tables")
    })?;
    head[1..5].copy_from_slice(&length.to_le_bytes());
    head[5..9].copy_from_slice(&(!length).to_le_bytes());
    head[9..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    Ok(())
}
