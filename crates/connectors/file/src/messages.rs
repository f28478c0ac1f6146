//! One input, message by message.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use afterimage_engine::transport::Place;
use afterimage_model::message::Framer;
use afterimage_model::{Error, Result};

use crate::blocks::{self, Blocks};
use crate::memory::Extent;
use crate::sidecar::Sidecar;
use crate::{MESSAGE_LIMIT, failure};

const WAIT: Duration = Duration::from_millis(50);

pub(crate) struct Messages {
    name: PathBuf,
    blocks: Blocks,
    framer: Framer,
    buffer: Vec<u8>,
    has_ended: bool,
    /// The current message, in `buffer`.
    message: Range<usize>,
    pub place: Place,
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
    pub fn open(path: &Path, framer: Framer) -> Result<Self> {
        let limit = if crate::is_stream(path) { u64::MAX } else { Sidecar::readable_length(path)? };
        let name = PathBuf::from(if path == "-" { Path::new("standard input") } else { path });
        Ok(Self {
            blocks: blocks::read(path, limit),
            place: Place { prefix: Arc::from(format!("{}, line", name.display())), number: 1 },
            name,
            framer,
            buffer: Vec::new(),
            has_ended: false,
            message: 0..0,
            length: 0,
            lines: 0,
            hasher: blake3::Hasher::new(),
        })
    }

    pub fn body(&self) -> &[u8] {
        &self.buffer[self.message.clone()]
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
            let found = match (self.framer)(rest) {
                Some(found) => found,
                None if self.has_ended => match rest.trim_ascii_start().len() {
                    0 => return Ok(Step::End),
                    // A message cut short, for the decoder to report.
                    left => rest.len() - left..rest.len(),
                },
                None if self.fill()? => continue,
                None => return Ok(Step::NothingYet),
            };
            let count_lines = |text| memchr::memchr_iter(b'\n', text).count() as u64;
            self.place.number = 1 + self.lines + count_lines(&rest[..found.start]);
            self.lines += count_lines(&rest[..found.end]);
            self.length += found.end as u64;
            self.hasher.update(&rest[..found.end]);
            self.message = self.message.end + found.start..self.message.end + found.end;
            return Ok(Step::Message);
        }
    }

    /// Reads half as much again as is waiting, so that a long message is searched only a few times.
    fn fill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.message.end);
        self.message = 0..0;
        let waiting = self.buffer.len();
        if waiting > MESSAGE_LIMIT {
            let place = Place { number: self.lines + 1, ..self.place.clone() };
            return Err(Error::new("no message ends within 1 GiB of here")
                .at(place)
                .fix("check the file's format"));
        }
        while !self.has_ended && self.buffer.len() <= waiting + waiting / 2 {
            match self.blocks.recv_timeout(WAIT) {
                Ok(block) => {
                    let block = block.map_err(|error| failure("read", &self.name, &error))?;
                    self.has_ended = block.is_empty();
                    self.buffer.extend(block);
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
