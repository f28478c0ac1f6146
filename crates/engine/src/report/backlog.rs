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
    /// The oldest such time from attempts that failed. Only a commit with data clears it.
    left_over: Option<Timestamp>,
    failing_since: Option<Timestamp>,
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
        self.forget_old_outage();
        self.oldest = earlier(earlier(self.oldest, committed_at), Some(Timestamp::now()));
    }

    pub fn commit(&mut self, has_data: bool, newest: Option<Timestamp>) {
        self.left_over = self.left_over.filter(|_| !has_data);
        (self.oldest, self.failing_since) = (None, None);
        self.last_commit = Some((Instant::now(), newest));
    }

    pub fn fail(&mut self) {
        self.forget_old_outage();
        self.left_over = earlier(self.left_over, self.oldest.take());
        self.failing_since.get_or_insert_with(Timestamp::now);
        self.running_since = None;
    }

    fn forget_old_outage(&mut self) {
        if self.has_recovered() {
            (self.left_over, self.failing_since) = (None, None);
        }
    }

    /// A commit that seemed to fail may have succeeded, and then nothing comes again.
    fn has_recovered(&self) -> bool {
        self.oldest.is_none() && self.running_since.is_some_and(|since| since.elapsed() > RECOVERY)
    }

    pub fn seconds_while_retrying(&self) -> Option<f64> {
        earlier(self.left_over, self.failing_since).map(age)
    }

    pub fn seconds_while_running(&self) -> Option<f64> {
        let left_over = self.left_over.filter(|_| !self.has_recovered());
        if let Some(oldest) = earlier(self.oldest, left_over) {
            return Some(age(oldest));
        }
        let (at, newest) = self.last_commit?;
        Some(newest.filter(|_| at.elapsed() < GAP_BETWEEN_BATCHES).map_or(0.0, age))
    }
}

fn earlier(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

fn age(time: Timestamp) -> f64 {
    Timestamp::now().duration_since(time).as_millis().max(0) as f64 / 1000.0
}
