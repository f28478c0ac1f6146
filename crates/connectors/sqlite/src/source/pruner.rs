//! Deletes what the target has committed from the log.
//!
//! Each time makes us a second writer in the application's database, so it is done seldom and in
//! short transactions, and gives way when the database is busy.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use afterimage_model::Result;

use super::log::{Entry, Log, Pruned};
use crate::connection::{BUSY_TIMEOUT, explain};

const ENTRIES_AT_ONCE: i64 = 10_000;
const INTERVAL: Duration = Duration::from_secs(10);
const SHORT_BUSY_TIMEOUT: Duration = Duration::from_millis(20);

pub(super) struct Pruner {
    /// No entry before this one is left.
    done: i64,
    last_time: Instant,
}

impl Pruner {
    pub fn new(position: Entry) -> Self {
        // An earlier run may have been killed before it pruned.
        Self { done: position.seq - 1, last_time: Instant::now() }
    }

    pub fn prune_if_due(&mut self, log: &Log, committed: Entry) -> Result<()> {
        let waiting = committed.seq - self.done;
        if waiting >= ENTRIES_AT_ONCE || (waiting > 0 && self.last_time.elapsed() >= INTERVAL) {
            log.connection.busy_timeout(SHORT_BUSY_TIMEOUT).map_err(explain)?;
            _ = self.prune_some(log, committed)?;
            log.connection.busy_timeout(BUSY_TIMEOUT).map_err(explain)?;
        }
        Ok(())
    }

    /// At the end of a run. What a busy database keeps is left for the next.
    pub fn prune_all(&mut self, log: &Log, committed: Entry) -> Result<()> {
        while self.done < committed.seq && self.prune_some(log, committed)?.is_continue() {
            std::thread::sleep(SHORT_BUSY_TIMEOUT);
        }
        Ok(())
    }

    /// Breaks if the database is busy.
    fn prune_some(&mut self, log: &Log, committed: Entry) -> Result<ControlFlow<()>> {
        match log.prune(committed, ENTRIES_AT_ONCE) {
            Ok(Pruned::All) => (self.done, self.last_time) = (committed.seq, Instant::now()),
            Ok(Pruned::Part) => {}
            Err(error) if error.is_transient() => return Ok(ControlFlow::Break(())),
            Err(error) => return Err(error),
        }
        Ok(ControlFlow::Continue(()))
    }
}
