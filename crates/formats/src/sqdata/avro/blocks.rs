//! Cuts a container file into its blocks, so that a file of any size is read in little memory.
//!
//! Each block becomes a message with the file's header before it: a container of its own.

use std::ops::Range;

use afterimage_model::message::{Framer, Message};
use afterimage_model::{Error, Result};

use super::CONTAINER_MAGIC;

const SYNC_MARKER_BYTES: usize = 16;
const LONGEST_NUMBER_BYTES: usize = 10;

#[derive(Default)]
pub struct BlockFramer {
    /// Zero until the header has come.
    header_length: usize,
    /// The header, then the latest block.
    container: Vec<u8>,
}

impl Framer for BlockFramer {
    fn find(&mut self, bytes: &[u8], has_ended: bool) -> Result<Option<Range<usize>>> {
        let mut cursor = ByteCursor(bytes);
        let is_first = self.header_length == 0;
        let mut start = 0;
        let whole = (|| {
            if is_first {
                cursor.skip_header()?;
                start = bytes.len() - cursor.0.len();
            }
            cursor.skip_block()
        })();
        if whole.is_none() {
            if has_ended && start < bytes.len() {
                return Err(Error::new("the Avro file is cut short or damaged")
                    .fix("complete the file, and run again"));
            }
            return Ok(None);
        }
        if is_first {
            (self.header_length, self.container) = (start, bytes[..start].to_vec());
        }
        Ok(Some(start..bytes.len() - cursor.0.len()))
    }

    fn open<'a>(&'a mut self, block: &'a [u8]) -> Result<Message<'a>> {
        self.container.truncate(self.header_length);
        self.container.extend(block);
        Ok(Message { is_binary: true, ..self.container[..].into() })
    }
}

/// Each step is `None` where the bytes run out or make no sense.
struct ByteCursor<'a>(&'a [u8]);

impl ByteCursor<'_> {
    fn skip_header(&mut self) -> Option<()> {
        self.skip(CONTAINER_MAGIC.len())?;
        loop {
            match self.number()? {
                0 => return self.skip(SYNC_MARKER_BYTES),
                // A negative count is followed by the size of the entries.
                ..0 => self.skip_sized()?,
                entries => {
                    (0..entries).try_for_each(|_| self.skip_sized().and(self.skip_sized()))?;
                }
            }
        }
    }

    fn skip_block(&mut self) -> Option<()> {
        let _records = self.number()?;
        self.skip_sized()?;
        self.skip(SYNC_MARKER_BYTES)
    }

    fn skip_sized(&mut self) -> Option<()> {
        let size = self.number()?;
        self.skip(size.try_into().ok()?)
    }

    fn skip(&mut self, length: usize) -> Option<()> {
        self.0.split_off(..length).map(drop)
    }

    fn number(&mut self) -> Option<i64> {
        let last = self.0.iter().take(LONGEST_NUMBER_BYTES).position(|byte| *byte < 0x80)?;
        let groups = self.0.split_off(..=last)?.iter().rev();
        let zigzag = groups.fold(0, |high: u64, byte| high << 7 | u64::from(byte & 0x7F));
        Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }
}
