//! The pauses between attempts, after transient errors.

use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};
use tracing::warn;

use crate::{Options, Stop};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A run that is meant to end does not wait for a server forever.
const RETRY_LIMIT_WITH_ONCE: Duration = Duration::from_secs(60);

pub(crate) struct Backoff {
    pause: Duration,
    failing_since: Option<Instant>,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { pause: FIRST_PAUSE, failing_since: None }
    }
}

impl Backoff {
    /// An attempt that lasted has shown that the servers were there meanwhile.
    pub fn note_attempt(&mut self, lasted: Duration) {
        if lasted > LONGEST_PAUSE {
            self.pause = FIRST_PAUSE;
        }
    }

    /// Call it for each failure.
    pub fn is_exhausted(&mut self, options: &Options) -> bool {
        let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        options.once && failing_for > RETRY_LIMIT_WITH_ONCE
    }

    pub fn wait(&mut self, error: &Error, stop: &Stop) {
        warn!("{}; trying again in {:?}", error.message(), self.pause);
        stop.sleep(self.pause);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
    }
}

/// Does work that needs the servers before a pipeline starts, and under `start.wait` repeats it
/// after a transient error. It may be left undone if a stop is requested.
pub fn before_start(
    options: &Options,
    stop: &Stop,
    mut work: impl FnMut() -> Result<()>,
) -> Result<()> {
    let mut backoff = Backoff::default();
    while !stop.is_requested() {
        match work() {
            Err(error)
                if options.waits_at_start
                    && error.is_transient()
                    && !backoff.is_exhausted(options) =>
            {
                backoff.wait(&error, stop);
            }
            outcome => return outcome,
        }
    }
    Ok(())
}
