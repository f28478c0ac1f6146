//! One input, message by message.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use afterimage_engine::transport::Location;
use afterimage_model::message::{Framer, Message};
use afterimage_model::{Error, Result};

use crate::blocks::{self, Blocks};
use crate::failure;
use crate::memory::Extent;
use crate::sidecar::Sidecar;

const WAIT: Duration = Duration::from_millis(50);

pub(crate) struct Messages {
    name: PathBuf,
    blocks: Blocks,
    framer: Box<dyn Framer>,
    buffer: Vec<u8>,
    has_ended: bool,
    /// What is wrong just past `buffer`. It waits until the messages before it are read.
    fault: Option<Error>,
    /// The current message, in `buffer`.
    message: Range<usize>,
    pub place: Location,
    /// Of all the input up to the end of the current message.
    length: u64,
    lines: u64,
    hasher: blake3::Hasher,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Step {
    Message,
    NothingYet,
    End,
}

impl Messages {
    pub fn open(path: &Path, framer: Box<dyn Framer>) -> Result<Self> {
        let limit = if crate::is_stream(path) { u64::MAX } else { Sidecar::readable_length(path)? };
        let name = PathBuf::from(if path == "-" { Path::new("standard input") } else { path });
        Ok(Self {
            blocks: blocks::read(path, limit),
            place: Location { prefix: Arc::from(format!("{}, line", name.display())), number: 1 },
            name,
            framer,
            buffer: Vec::new(),
            has_ended: false,
            fault: None,
            message: 0..0,
            length: 0,
            lines: 0,
            hasher: blake3::Hasher::new(),
        })
    }

    pub fn message(&mut self) -> Result<Message<'_>> {
        self.framer.open(&self.buffer[self.message.clone()]).map_err(|error| error.at(&self.place))
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// All the input up to the end of the current message.
    pub fn extent(&self) -> Extent {
        Extent { length: self.length, hash: self.hasher.finalize().to_hex()[..32].to_owned() }
    }

    /// Moves to the next message, however long it takes to come. `false` at the end.
    pub fn wait_for_next(&mut self) -> Result<bool> {
        loop {
            match self.next()? {
                Step::NothingYet => {}
                step => return Ok(step == Step::Message),
            }
        }
    }

    pub fn next(&mut self) -> Result<Step> {
        loop {
            let rest = &self.buffer[self.message.end..];
            let found = self.framer.find(rest, self.has_ended);
            let Some(found) = found.map_err(|error| error.at(self.place_of_rest()))? else {
                if self.has_ended {
                    return Ok(Step::End);
                } else if self.fill()? {
                    continue;
                }
                return Ok(Step::NothingYet);
            };
            self.place.number = 1 + self.lines + count_lines(&rest[..found.start]);
            self.lines += count_lines(&rest[..found.end]);
            self.length += found.end as u64;
            self.hasher.update(&rest[..found.end]);
            self.message = self.message.end + found.start..self.message.end + found.end;
            return Ok(Step::Message);
        }
    }

    /// Where the text after the current message starts.
    fn place_of_rest(&self) -> Location {
        let rest = &self.buffer[self.message.end..];
        let blank = &rest[..rest.len() - rest.trim_ascii_start().len()];
        Location { number: 1 + self.lines + count_lines(blank), ..self.place.clone() }
    }

    /// Reads half as much again as is waiting, so that a long message is searched only a few times.
    fn fill(&mut self) -> Result<bool> {
        if let Some(fault) = self.fault.take() {
            return Err(fault.at(self.place_of_rest()));
        }
        self.buffer.drain(..self.message.end);
        self.message = 0..0;
        let waiting = self.buffer.len();
        while !self.has_ended && self.fault.is_none() && self.buffer.len() <= waiting + waiting / 2
        {
            match self.blocks.recv_timeout(WAIT) {
                Ok(block) => {
                    let block = block.map_err(|error| failure("read", &self.name, &error))?;
                    self.fault = self.framer.append(&block, &mut self.buffer).err();
                    self.has_ended = block.is_empty() && self.fault.is_none();
                }
                Err(RecvTimeoutError::Timeout) => return Ok(self.buffer.len() > waiting),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new(format!("reading {} was cut off", self.name.display())));
                }
            }
        }
        Ok(true)
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
