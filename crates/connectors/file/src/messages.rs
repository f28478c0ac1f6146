//! Reads one file or stream, message by message.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use afterimage_engine::transport::Location;
use afterimage_model::message::{Framer, Message};
use afterimage_model::{Error, Result};

use crate::applied::Extent;
use crate::blocks::{self, Blocks};
use crate::file_error;
use crate::sidecar::Sidecar;

const WAIT: Duration = Duration::from_millis(50);

pub(crate) struct MessageReader {
    name: PathBuf,
    blocks: Blocks,
    framer: Box<dyn Framer>,
    buffer: Vec<u8>,
    has_ended: bool,
    /// An error just past the end of `buffer`. It is returned once the messages before it are read.
    pending_error: Option<Error>,
    /// The current message, in `buffer`.
    message: Range<usize>,
    /// Its line, and its number there unless it is the first to begin on it.
    pub location: Location,
    line: Location,
    is_first_on_line: bool,
    /// The length, lines and hash are of all the input up to the end of the current message.
    length: u64,
    lines: u64,
    hasher: blake3::Hasher,
}

#[derive(PartialEq, Eq)]
pub(crate) enum ReadStep {
    Message,
    NothingYet,
    End,
}

#[derive(PartialEq)]
enum Fill {
    /// More text came, or the end, or an error.
    Progressed,
    TimedOut,
}

impl MessageReader {
    pub fn open(path: &Path, framer: Box<dyn Framer>) -> Result<Self> {
        let limit = if crate::is_stream(path) { u64::MAX } else { Sidecar::readable_length(path)? };
        let name = PathBuf::from(if path == "-" { Path::new("standard input") } else { path });
        let line = Location { prefix: Arc::from(format!("{}, line", name.display())), number: 1 };
        Ok(Self {
            blocks: blocks::read(path, limit),
            location: line.clone(),
            line,
            is_first_on_line: true,
            name,
            framer,
            buffer: Vec::new(),
            has_ended: false,
            pending_error: None,
            message: 0..0,
            length: 0,
            lines: 0,
            hasher: blake3::Hasher::new(),
        })
    }

    pub fn message(&mut self) -> Result<Message<'_>> {
        self.framer
            .open(&self.buffer[self.message.clone()])
            .map_err(|error| error.at(&self.location))
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// All the input up to the end of the current message.
    pub fn extent(&self) -> Extent {
        let hash = self.hasher.finalize().to_hex()[..32].to_owned();
        Extent { length: self.length, hash, lead: None }
    }

    /// Moves to the next message, however long it takes to come.
    pub fn wait_for_next(&mut self) -> Result<ReadStep> {
        loop {
            match self.next()? {
                ReadStep::NothingYet => {}
                step => return Ok(step),
            }
        }
    }

    pub fn next(&mut self) -> Result<ReadStep> {
        loop {
            let rest = &self.buffer[self.message.end..];
            let found = self.framer.find(rest, self.has_ended);
            let Some(found) = found.map_err(|error| error.at(self.location_of_rest()))? else {
                if self.has_ended {
                    return Ok(ReadStep::End);
                } else if self.fill()? == Fill::Progressed {
                    continue;
                }
                return Ok(ReadStep::NothingYet);
            };
            let line = 1 + self.lines + count_lines(&rest[..found.start]);
            self.location =
                match (line == self.line.number && self.length > 0, self.is_first_on_line) {
                    (false, _) => Location { number: line, ..self.line.clone() },
                    (true, true) => {
                        Location { prefix: format!("{}, message", self.line).into(), number: 2 }
                    }
                    (true, false) => {
                        Location { number: self.location.number + 1, ..self.location.clone() }
                    }
                };
            self.is_first_on_line = line != self.line.number || self.length == 0;
            self.line.number = line;
            self.lines += count_lines(&rest[..found.end]);
            self.length += found.end as u64;
            self.hasher.update(&rest[..found.end]);
            self.message = self.message.end + found.start..self.message.end + found.end;
            return Ok(ReadStep::Message);
        }
    }

    /// Where the text after the current message starts.
    fn location_of_rest(&self) -> Location {
        let rest = &self.buffer[self.message.end..];
        let blank = &rest[..rest.len() - rest.trim_ascii_start().len()];
        Location { number: 1 + self.lines + count_lines(blank), ..self.line.clone() }
    }

    /// Reads half as much again as is waiting, so that a long message is searched only a few times.
    fn fill(&mut self) -> Result<Fill> {
        if let Some(pending_error) = self.pending_error.take() {
            return Err(pending_error.at(self.location_of_rest()));
        }
        self.buffer.drain(..self.message.end);
        self.message = 0..0;
        let waiting = self.buffer.len();
        while !self.has_ended
            && self.pending_error.is_none()
            && self.buffer.len() <= waiting + waiting / 2
        {
            match self.blocks.recv_timeout(WAIT) {
                Ok(block) => {
                    let block = block.map_err(|error| file_error("read", &self.name, error))?;
                    self.pending_error = self.framer.append(&block, &mut self.buffer).err();
                    self.has_ended = block.is_empty() && self.pending_error.is_none();
                }
                Err(RecvTimeoutError::Timeout) if self.buffer.len() > waiting => break,
                Err(RecvTimeoutError::Timeout) => return Ok(Fill::TimedOut),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new(format!("reading {} was cut off", self.name.display())));
                }
            }
        }
        Ok(Fill::Progressed)
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
