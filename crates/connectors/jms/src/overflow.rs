//! Decides what to do when the broker has no room for a transaction.
//!
//! A full broker holds a producer back, or refuses its messages, and does not say whether room will
//! ever come. It will if consumers have yet to take earlier messages. It never will if the
//! transaction is over the limit by itself, since nothing can be consumed before the commit.
//!
//! So the target notes how much the broker took and how much waits on the queue, rolls back, and
//! measures the rest of the transaction without sending it. If emptying the queue would make room,
//! the run waits. Otherwise it tries again with small batches, since a JMS transaction may hold many
//! of the source's. Only if the broker then takes no more than before is the error final.

use std::time::Duration;

use afterimage_engine::CommitPolicy;
use afterimage_model::{Error, Result};

use crate::address::{Address, Destination};
use crate::connection::Connection;
use crate::error::is_refusal;
use crate::history::History;
use crate::message::{self, Content};

/// With less room than this, it is more likely that other queues have filled the broker.
const LEAST_ROOM: u64 = 256 * 1024;
/// The same, where the backlog cannot be seen.
const LEAST_ROOM_UNSEEN: u64 = 1024 * 1024;
/// A backlog is measured up to this many times the room.
const MOST_BROWSED: u64 = 8;
const PREFETCH: u32 = 64;
const BROWSE_TIMEOUT: Duration = Duration::from_secs(5);
/// A format may write this many bytes for each byte of a batch's events.
const MOST_EXPANSION: u64 = 128;

const LIMITS: &str =
    "ActiveMQ Classic's memoryUsage or the destination's memoryLimit, or Artemis's max-size-bytes";

pub(crate) struct Overflow {
    /// How many bytes of the transaction the broker took.
    room: u64,
    /// What consumers could free. `None` for a topic, or a queue that the user may not browse.
    backlog: Option<u64>,
}

impl Overflow {
    /// It uses the connection that was held back. If that is simply dead, this fails.
    pub fn measure(connection: &mut Connection, at: &Destination, room: u64) -> Result<Self> {
        let backlog = if at.is_topic {
            connection.producer(at).map(|_| None)?
        } else {
            match backlog(connection, at, MOST_BROWSED * room) {
                Err(error) if is_refusal(&error) => None,
                browsed => Some(browsed?),
            }
        };
        Ok(Self { room, backlog })
    }

    /// The error that ends this attempt, for a transaction of `size` bytes.
    pub fn verdict(&self, size: u64, address: &Address, history: &mut History) -> Error {
        let room = self.room;
        let is_too_large = match self.backlog {
            Some(backlog) => room >= LEAST_ROOM && size.saturating_sub(room) >= backlog,
            None => room >= LEAST_ROOM_UNSEEN,
        };
        let took = format!("it took {} of a transaction of {}", mebibytes(room), mebibytes(size));
        let last_room = history.room_at_last_overflow.take();
        if !is_too_large {
            return Error::transient(format!(
                "{address}: the broker seems full, so consumers must make room: {took}"
            ))
            .fix(format!("see the broker's log; start the consumers, or raise {LIMITS}"));
        }
        if last_room.is_some_and(|last| room <= last + last / 10) {
            return Error::new(format!(
                "{address}: a transaction is over the broker's memory limit: {took}"
            ))
            .fix(format!("raise {LIMITS}, well above {}, and run again", mebibytes(size)));
        }
        history.room_at_last_overflow = Some(room);
        history.batch_bytes = usize::try_from(room / MOST_EXPANSION).ok();
        Error::transient(format!(
            "{address}: the broker is full, so batches will be smaller: {took}"
        ))
        .fix(format!("raise {LIMITS}"))
    }
}

pub(crate) fn commit_policy(history: &mut History) -> CommitPolicy {
    let (usual, most) = (CommitPolicy::default(), history.batch_bytes.unwrap_or(usize::MAX));
    let (max_bytes, chunk_bytes) = (usual.max_bytes.min(most), usual.chunk_bytes.min(most));
    CommitPolicy { max_bytes, chunk_bytes, ..usual }
}

/// The bytes on the queue, or `u64::MAX` if there are at least `most`.
fn backlog(connection: &mut Connection, queue: &Destination, most: u64) -> Result<u64> {
    let (mut browser, mut bytes) = (connection.browser(queue)?, 0);
    let executor = &connection.executor;
    while bytes < most {
        if browser.credit() == 0 {
            executor.wait(browser.set_credit(PREFETCH))?;
        }
        match executor.wait_for(BROWSE_TIMEOUT, browser.recv::<Content>())? {
            Some(found) => bytes += message::footprint(found.message()),
            // The reply shows that the silence was not that of a dead connection.
            None => return executor.wait(browser.close()).map(|()| bytes),
        }
    }
    Ok(u64::MAX)
}

fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
