//! Cuts a stream into messages: a tag, a length and a body.

use std::io::{self, ErrorKind, Read, Write};

use afterimage_model::{Error, Result};
use bytes::BytesMut;

use super::error::io_error;
use super::tls::Stream;
use super::watchdog::Watchdog;

const HEADER_BYTES: usize = 5;
const BUFFER_BYTES: usize = 256 * 1024;
/// Until it has logged us in, a server is not trusted with our memory.
const LOGIN_LIMIT: usize = 64 * 1024;
/// PostgreSQL builds no longer message.
const LIMIT: usize = 1 << 30;

/// The outcome of a brief wait for the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Arrived,
    Quiet,
}

pub(super) struct Frames {
    pub stream: Stream,
    /// What [`Frames::send`] will send.
    pub out: BytesMut,
    buffer: Vec<u8>,
    /// The part of `buffer` that is read and not yet taken.
    start: usize,
    end: usize,
    logged_in: bool,
    pub watchdog: Watchdog,
}

impl Frames {
    pub fn new(stream: Stream, watchdog: Watchdog) -> Self {
        let buffer = vec![0; BUFFER_BYTES];
        Self { stream, out: BytesMut::new(), buffer, start: 0, end: 0, logged_in: false, watchdog }
    }

    pub fn finish_login(&mut self) -> io::Result<()> {
        self.logged_in = true;
        self.stream.socket().start_ticking()
    }

    pub fn send(&mut self) -> Result<()> {
        let outcome = self.write_out();
        self.out.clear();
        outcome
    }

    fn write_out(&mut self) -> Result<()> {
        let mut rest = &self.out[..];
        while !rest.is_empty() {
            match self.stream.write(rest) {
                Ok(0) => return Err(io_error(ErrorKind::WriteZero.into())),
                Ok(count) => rest = &rest[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.watchdog.tick()?;
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(io_error(error)),
            }
            // A short write goes into the socket's buffer whether or not anything passes.
            if self.out.len() > BUFFER_BYTES / 16 {
                self.watchdog.reset();
            }
        }
        Ok(())
    }

    /// The length of the next message with its header, once the header is here.
    #[inline]
    fn next_length(&self) -> Option<usize> {
        let [_, length @ ..] = *self.buffer[self.start..self.end].first_chunk::<HEADER_BYTES>()?;
        Some((u32::from_be_bytes(length) as usize + 1).max(HEADER_BYTES))
    }

    #[inline]
    pub fn has_message(&self) -> bool {
        self.next_length().is_some_and(|length| length <= self.end - self.start)
    }

    /// Reads once, and waits no longer than a tick.
    pub fn fill(&mut self) -> Result<Input> {
        let needed = self.next_length().unwrap_or(HEADER_BYTES);
        if needed > if self.logged_in { LIMIT } else { LOGIN_LIMIT } {
            return Err(Error::new(format!("the server announced a message of {needed} bytes"))
                .fix("check that the URL leads to PostgreSQL"));
        }
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.buffer.resize(needed.max(BUFFER_BYTES).max(self.end + 1), 0);
        self.buffer.shrink_to_fit();
        match self.stream.read(&mut self.buffer[self.end..]) {
            Ok(0) => Err(io_error(io::Error::other("the server closed it"))),
            Ok(count) => {
                self.end += count;
                self.watchdog.reset();
                Ok(Input::Arrived)
            }
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock if !self.logged_in => {
                    Err(Error::transient("the server did not answer in time"))
                }
                ErrorKind::WouldBlock => self.watchdog.tick().map(|()| Input::Quiet),
                ErrorKind::Interrupted => Ok(Input::Quiet),
                _ => Err(io_error(error)),
            },
        }
    }

    /// Waits for the next message.
    #[inline]
    pub fn receive(&mut self) -> Result<(u8, &[u8])> {
        while !self.has_message() {
            self.fill()?;
        }
        let start = self.start;
        self.start += self.next_length().unwrap_or(HEADER_BYTES);
        Ok((self.buffer[start], &self.buffer[start + HEADER_BYTES..self.start]))
    }
}
