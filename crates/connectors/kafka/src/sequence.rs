//! The header that gives our messages an exact order across partitions and topics.
//!
//! Its value is the time in nanoseconds, raised where need be so that it always rises. So it can be
//! compared with the timestamp of a record that lacks it.

use afterimage_engine::{Checkpoint, Key, Update};
use afterimage_model::Result;
use afterimage_model::message::Header;
use jiff::Timestamp;

use crate::TARGET_KEYS;

pub(crate) const HEADER: &str = "afterimage.sequence";
/// It keeps the sequence rising when the next writer's clock is behind.
const LAST: Key<i64> = Key::new(TARGET_KEYS, "sequence");

#[derive(Default)]
pub(crate) struct Sequence {
    last: i64,
    recorded: i64,
}

impl Sequence {
    pub fn resume(checkpoint: &Checkpoint) -> Result<Self> {
        let last = checkpoint.read(&LAST)?.unwrap_or(0);
        Ok(Self { last, recorded: last })
    }

    pub fn advance(&mut self) -> i64 {
        self.last = (self.last + 1).max(Timestamp::now().as_nanosecond() as i64);
        self.last
    }

    pub fn take_update(&mut self) -> Option<Update> {
        (std::mem::replace(&mut self.recorded, self.last) != self.last)
            .then(|| LAST.set(&self.last))
    }
}

pub(crate) fn read(headers: &[Header]) -> Option<i64> {
    let (_, value) = headers.iter().rfind(|(name, _)| name == HEADER)?;
    str::from_utf8(value).ok()?.parse().ok()
}
