//! Cuts text into records.
//!
//! `csv-core` does the parsing. It is driven a field at a time, because we need three things that it
//! does not tell: whether a field was quoted, whether its quoting was sound, and where lines are
//! empty. Each of them can be seen in the bytes that it consumed for the field.

use afterimage_model::{Error, Result};
use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::{memchr_iter, memchr2_iter};
use serde::{Deserialize, Serialize};

use super::record::{FieldEnd, QuotingFlaw, Record};
use super::text::Text;
use crate::csv::settings::DELIMITER;
use crate::input::limits::MAX_COLUMNS;

const SCRATCH_BYTES: usize = 4096;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Dialect {
    pub delimiter: u8,
    /// A space follows each delimiter, and is no part of the field.
    pub is_spaced: bool,
}

pub struct Records {
    text: Text,
    parser: csv_core::Reader,
    dialect: Dialect,
    size_limit: usize,
    /// The line that the next record starts on.
    line: u64,
    scratch: Vec<u8>,
}

/// What came after a field.
#[derive(Clone, Copy, PartialEq)]
enum Boundary {
    Delimiter,
    LineEnding,
    EndOfFile,
}

impl Records {
    pub fn new(text: Text, dialect: Dialect, size_limit: usize) -> Self {
        let parser = ReaderBuilder::new().delimiter(dialect.delimiter).build();
        Self { text, parser, dialect, size_limit, line: 1, scratch: vec![0; SCRATCH_BYTES] }
    }

    /// Passes over the lines before this one, whatever quotes they hold.
    pub fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.line < line {
            let at_line = self.line;
            let unread = self.text.peek().map_err(|it| it.at(format_args!("line {at_line}")))?;
            if unread.is_empty() {
                break;
            }
            let (ending, length) = (memchr::memchr2(b'\r', b'\n', unread), unread.len());
            self.text.consume(ending.unwrap_or(length));
            if ending.is_some() {
                self.take_empty_line(&mut Vec::new())?;
                self.line += 1;
            }
        }
        Ok(())
    }

    /// The next record, in the buffers of `spare`. An empty line is a record of one NULL.
    pub fn read(&mut self, spare: Record) -> Result<Option<Record>> {
        let mut record = Record { line: self.line, flaw: None, ..spare };
        record.source.clear();
        record.fields.clear();
        let outcome = self.fill(&mut record);
        self.line += line_endings(&record.source);
        match outcome {
            Ok(()) => Ok(Some(record).filter(|it| it.width() > 0)),
            Err(error) => Err(error.at(format_args!("line {}", record.line))),
        }
    }

    /// At the end of the text it gives the record no fields.
    fn fill(&mut self, record: &mut Record) -> Result<()> {
        let mut text = std::mem::take(&mut record.text).into_bytes();
        text.clear();
        if self.take_empty_line(&mut record.source)? {
            record.fields.push(FieldEnd { offset: 0, is_quoted: false });
        } else if !self.text.peek()?.is_empty() {
            while self.read_field(record, &mut text)? == Boundary::Delimiter {
                if record.width() > MAX_COLUMNS {
                    return Err(Error::new(format!("the row has more than {MAX_COLUMNS} fields"))
                        .fix(format!("check the file's line endings, and {}", DELIMITER.key)));
                }
                while self.dialect.is_spaced && self.take(b' ', &mut Vec::new())? {}
            }
            if record.source.ends_with(b"\r") {
                self.take(b'\n', &mut record.source)?;
            }
        }
        record.text =
            String::from_utf8(text).map_err(|it| crate::encoding::not_utf8(it.utf8_error()))?;
        Ok(())
    }

    fn read_field(&mut self, record: &mut Record, text: &mut Vec<u8>) -> Result<Boundary> {
        let (source_start, text_start) = (record.source.len(), text.len());
        let boundary = loop {
            let unread = self.text.peek()?;
            let (result, consumed, written) = self.parser.read_field(unread, &mut self.scratch);
            let has_ended = unread.is_empty();
            record.source.extend_from_slice(&unread[..consumed]);
            text.extend_from_slice(&self.scratch[..written]);
            self.text.consume(consumed);
            if record.source.len() > self.size_limit {
                return Err(too_long(self.size_limit));
            }
            match result {
                _ if has_ended => break Boundary::EndOfFile,
                ReadFieldResult::Field { record_end: false } => break Boundary::Delimiter,
                ReadFieldResult::Field { record_end: true } => break Boundary::LineEnding,
                _ => {}
            }
        };
        let source_end = record.source.len() - usize::from(boundary != Boundary::EndOfFile);
        let source = &record.source[source_start..source_end];
        let is_quoted = source.starts_with(b"\"");
        if is_quoted {
            match spaces_after_closing_quote(source, &text[text_start..]) {
                Some(spaces) => text.truncate(text.len() - spaces),
                None if memchr_iter(b'"', source).count() % 2 == 1
                    && boundary == Boundary::EndOfFile =>
                {
                    record.flaw.get_or_insert((record.fields.len(), QuotingFlaw::NeverClosed));
                }
                None => {
                    record.flaw.get_or_insert((record.fields.len(), QuotingFlaw::TextAfterClosing));
                }
            }
        }
        record.fields.push(FieldEnd { offset: text.len(), is_quoted });
        Ok(boundary)
    }

    /// Tells whether the text went on with CR, LF or both.
    fn take_empty_line(&mut self, source: &mut Vec<u8>) -> Result<bool> {
        Ok(self.take(b'\r', source)? | self.take(b'\n', source)?)
    }

    /// Moves the next byte to `source` if it is this one, and tells whether it was.
    fn take(&mut self, byte: u8, source: &mut Vec<u8>) -> Result<bool> {
        let is_next = self.text.peek()?.first() == Some(&byte);
        if is_next {
            self.text.consume(1);
            source.push(byte);
        }
        Ok(is_next)
    }
}

/// `None` unless `source` is `value` in quotes, with its own quotes doubled. The parser copies
/// whatever follows the closing quote to the value, and we allow that to be spaces.
fn spaces_after_closing_quote(source: &[u8], value: &[u8]) -> Option<usize> {
    let spaces = source.iter().rev().take_while(|&&byte| byte == b' ').count();
    let quotes = 2 + memchr_iter(b'"', value).count();
    (source.len() == value.len() + quotes && source[..source.len() - spaces].ends_with(b"\""))
        .then_some(spaces)
}

fn line_endings(source: &[u8]) -> u64 {
    let is_last_byte = |&at: &usize| !source[at..].starts_with(b"\r\n");
    memchr2_iter(b'\r', b'\n', source).filter(is_last_byte).count() as u64
}

fn too_long(limit: usize) -> Error {
    Error::new(format!("the row is longer than the limit of {limit} bytes")).fix(
        "look for a quote that is never closed; if the row is sound, raise --max-message-bytes",
    )
}
