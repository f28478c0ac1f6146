//! How far behind the target is, as far as the pipeline itself can tell.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Behind a backlog, the next batch follows a commit within this time.
const GAP_BETWEEN_BATCHES: Duration = Duration::from_millis(100);
/// An attempt that lasts this long with nothing to deliver has ended the outage before it.
const RECOVERY: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// When the source committed the oldest transaction that the target has yet to commit.
    oldest: Option<Timestamp>,
    /// What a failure left undelivered, or else when the failures began.
    stuck_since: Option<Timestamp>,
    running_since: Option<Instant>,
    /// This attempt's last commit, with the source's time for the last transaction in it.
    last_commit: Option<(Instant, Option<Timestamp>)>,
}

impl Backlog {
    pub fn begin_attempt(&mut self) {
        (self.oldest, self.last_commit, self.running_since) = (None, None, Some(Instant::now()));
    }

    /// A source that gives no time, or whose clock is ahead of ours, is timed from here.
    pub fn arrive(&mut self, committed_at: Option<Timestamp>) {
        let times = [self.oldest, committed_at, Some(Timestamp::now())];
        self.oldest = times.into_iter().flatten().min();
    }

    pub fn commit(&mut self, newest: Option<Timestamp>) {
        (self.oldest, self.stuck_since) = (None, None);
        self.last_commit = Some((Instant::now(), newest));
    }

    pub fn fail(&mut self) {
        let ran_for = self.running_since.take().map(|since| since.elapsed());
        if self.oldest.is_none() && ran_for.is_some_and(|time| time > RECOVERY) {
            self.stuck_since = None;
        }
        let times = [self.stuck_since, self.oldest.take(), Some(Timestamp::now())];
        self.stuck_since = times.into_iter().flatten().min();
    }

    pub fn seconds_while_retrying(&self) -> Option<f64> {
        self.stuck_since.map(age)
    }

    pub fn seconds_while_running(&self) -> Option<f64> {
        if let Some(oldest) = self.oldest {
            return Some(age(oldest));
        }
        let (at, newest) = self.last_commit?;
        Some(newest.filter(|_| at.elapsed() < GAP_BETWEEN_BATCHES).map_or(0.0, age))
    }
}

fn age(time: Timestamp) -> f64 {
    Timestamp::now().duration_since(time).as_millis().max(0) as f64 / 1000.0
}
