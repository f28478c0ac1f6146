//! Cuts a stream of bytes into records.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use afterimage_model::{Error, Result, in_hex};

use super::descriptor::{Segment, WORD_BYTES};
use super::{MAX_RECORD_BYTES, RecordFormat};
use crate::cobol::settings::{RDW, RECORDS, Records};

const BUFFER_BYTES: usize = 128 * 1024;
const CARRIAGE_RETURN: u8 = 0x0D;
const CONTROL_Z: &[u8] = b"\x1A";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct RecordStream<R> {
    input: R,
    pub format: RecordFormat,
    /// The bytes still to be taken from `input`.
    unread: u64,
    buffer: Vec<u8>,
    /// The part of `buffer` that is filled, and not yet cut.
    waiting: Range<usize>,
    /// In the file, of the first byte of `buffer`.
    buffer_offset: u64,
    /// The bytes of the current block that are not yet cut.
    block_rest: usize,
    /// The record in `buffer`, or `None` if it is `joined`.
    found: Option<Range<usize>>,
    /// A spanned record, or a line with its trailing spaces put back.
    joined: Vec<u8>,
    /// Where each of the record's segments starts, in the record and in the file.
    segments: Vec<(usize, u64)>,
    /// Of the current record, from 1.
    pub number: u64,
}

impl<R: Read> RecordStream<R> {
    /// `input` is at the start of `range`, which is all that is read.
    pub fn new(input: R, range: Range<u64>, format: RecordFormat) -> Self {
        let unread = range.end - range.start;
        Self {
            input,
            format,
            unread,
            buffer: vec![0; unread.min(BUFFER_BYTES as u64) as usize],
            waiting: 0..0,
            buffer_offset: range.start,
            block_rest: 0,
            found: Some(0..0),
            joined: Vec::new(),
            segments: Vec::new(),
            number: 0,
        }
    }

    #[inline]
    pub fn record(&self) -> &[u8] {
        self.found.clone().map_or(&self.joined, |range| &self.buffer[range])
    }

    /// Names the place of a byte of the current record.
    pub fn place(&self, offset: usize) -> String {
        let segment = self.segments.iter().rfind(|(start, _)| *start <= offset);
        let offset = segment.map_or(self.offset(), |(start, at)| at + (offset - start) as u64);
        format!("record {}, byte offset {offset}", self.number)
    }

    /// In the file, of the first byte that is not yet cut.
    pub fn offset(&self) -> u64 {
        self.buffer_offset + self.waiting.start as u64
    }

    /// Moves to the next record, and returns it. An unpadded one runs on into its successors until it
    /// is [shortened](Self::shorten).
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        self.segments.clear();
        self.number += 1;
        let kind = self.format.kind;
        let found = match kind {
            Records::Lines => self.cut_line(),
            _ if self.block_rest == 0 && self.fill(1)?.is_empty() => Ok(None),
            Records::Fixed => self.take(self.format.length).map(Some),
            Records::Unpadded => {
                let length = self.fill(self.format.length)?.len().min(self.format.length);
                self.take(length).map(Some)
            }
            Records::Variable | Records::Blocked => self.cut_variable().map(Some),
        };
        match found {
            Ok(Some(())) => Ok(Some(self.record())),
            Ok(None) => {
                self.number -= 1;
                Ok(None)
            }
            Err(error) => {
                Err(error.at(format_args!("record {}, byte offset {}", self.number, self.offset())))
            }
        }
    }

    /// Gives back the bytes of an unpadded record from `length` on.
    pub fn shorten(&mut self, length: usize) {
        if let Some(found) = &mut self.found {
            found.end = found.end.min(found.start + length.max(1));
            self.waiting.start = found.end;
        }
    }

    /// Makes the next `length` bytes the record, or its latest segment.
    #[inline]
    fn take(&mut self, length: usize) -> Result<()> {
        let present = self.fill(length)?.len();
        if present < length {
            return Err(cut_short(format!("only {present} of its {length} bytes are there")));
        }
        self.segments.push((self.joined.len(), self.offset()));
        self.found = Some(self.waiting.start..self.waiting.start + length);
        self.waiting.start += length;
        Ok(())
    }

    fn cut_variable(&mut self) -> Result<()> {
        self.joined.clear();
        loop {
            if self.format.kind == Records::Blocked && self.block_rest == 0 {
                let word = self.word()?;
                let length = self.format.rdw.read_block_word(word);
                self.block_rest = length.ok_or_else(|| wrong_word(word, "is no BDW"))?;
                self.waiting.start += WORD_BYTES;
            }
            let word = self.word()?;
            let (length, segment) = self
                .format
                .rdw
                .read_record_word(word)
                .ok_or_else(|| wrong_word(word, "is no RDW"))?;
            if self.format.kind == Records::Blocked {
                self.block_rest = (self.block_rest.checked_sub(WORD_BYTES + length))
                    .ok_or_else(|| wrong_word(word, "is no RDW of a record within its block"))?;
            }
            if self.segments.is_empty() != matches!(segment, Segment::Whole | Segment::First) {
                return Err(wrong_word(word, "puts the segments of a spanned record out of order"));
            }
            if self.joined.len() + length > MAX_RECORD_BYTES {
                return Err(too_long());
            }
            let described = if self.segments.is_empty() { self.format.described_bytes } else { 0 };
            self.waiting.start += WORD_BYTES - described;
            self.take(described + length)?;
            if segment == Segment::Whole {
                return Ok(());
            }
            self.joined.extend(&self.buffer[self.found.take().unwrap_or_default()]);
            if segment == Segment::Last {
                return Ok(());
            }
        }
    }

    fn word(&mut self) -> Result<[u8; WORD_BYTES]> {
        let word = self.fill(WORD_BYTES)?.first_chunk().copied();
        word.ok_or_else(|| cut_short("the data ends where a descriptor word should be".into()))
    }

    /// An empty line holds no record.
    fn cut_line(&mut self) -> Result<Option<()>> {
        if self.number == 1 && !self.format.is_ebcdic && self.fill(3)?.starts_with(BYTE_ORDER_MARK)
        {
            self.waiting.start += BYTE_ORDER_MARK.len();
        }
        loop {
            let (length, has_end) = self.line_length()?;
            let line = &self.buffer[self.waiting.start..][..length];
            let is_data = !self.format.pads_lines && length == self.format.length;
            let line = line.strip_suffix(&[CARRIAGE_RETURN]).filter(|_| !is_data).unwrap_or(line);
            let line =
                line.strip_suffix(CONTROL_Z).filter(|_| !has_end && !is_data).unwrap_or(line);
            self.joined.clear();
            self.joined.extend(line);
            let offset = self.offset();
            self.waiting.start += length + usize::from(has_end);
            if !self.joined.is_empty() {
                let space = if self.format.is_ebcdic { 0x40 } else { b' ' };
                if self.format.pads_lines && self.joined.len() < self.format.length {
                    self.joined.resize(self.format.length, space);
                }
                self.segments.push((0, offset));
                self.found = None;
                return Ok(Some(()));
            } else if !has_end {
                return Ok(None);
            }
        }
    }

    /// Also tells whether a line end follows.
    fn line_length(&mut self) -> Result<(usize, bool)> {
        let ([first, second], mut searched) = (self.format.line_ends(), 0);
        loop {
            let rest = &self.fill(searched + 1)?[searched..];
            match memchr::memchr2(first, second, rest) {
                Some(end) => return Ok((searched + end, true)),
                None if rest.is_empty() => return Ok((searched, false)),
                None if searched > MAX_RECORD_BYTES => return Err(too_long()),
                None => searched += rest.len(),
            }
        }
    }

    /// The waiting bytes, which are fewer than `wanted` only at the end.
    #[inline]
    fn fill(&mut self, wanted: usize) -> Result<&[u8]> {
        if self.waiting.len() < wanted && self.unread > 0 {
            self.refill(wanted)?;
        }
        Ok(&self.buffer[self.waiting.clone()])
    }

    #[cold]
    fn refill(&mut self, wanted: usize) -> Result<()> {
        if self.waiting.start > 0 {
            self.buffer.copy_within(self.waiting.clone(), 0);
            self.buffer_offset += self.waiting.start as u64;
            self.waiting = 0..self.waiting.len();
        }
        if self.buffer.len() < 2 * wanted {
            self.buffer.resize(2 * wanted, 0);
        }
        while self.waiting.end < self.buffer.len() && self.unread > 0 {
            let room = &mut self.buffer[self.waiting.end..];
            let length = self.unread.min(room.len() as u64) as usize;
            match self.input.read(&mut room[..length]) {
                Ok(0) => return Err(cut_short("the file has shrunk while it was read".into())),
                Ok(count) => {
                    self.waiting.end += count;
                    self.unread -= count as u64;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    return Err(Error::new(format!("cannot read: {error}")).with_cause(error));
                }
            }
        }
        Ok(())
    }
}

fn cut_short(message: String) -> Error {
    Error::new(format!("it is cut short: {message}"))
        .fix("transfer it again, or set cobol.skip_end if a trailer follows the records")
}

fn wrong_word(word: [u8; WORD_BYTES], fault: &str) -> Error {
    Error::new(format!("X'{}' {fault}", in_hex(&word)))
        .fix(format!("check {} and {}, and that the transfer was binary", RECORDS.key, RDW.key))
}

fn too_long() -> Error {
    Error::new(format!("it has no end within the limit of {MAX_RECORD_BYTES} bytes"))
        .fix(format!("check {}", RECORDS.key))
}
