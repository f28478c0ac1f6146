//! Watches the mailbox while an attempt runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use afterimage_model::Result;

use super::Requests;
use super::requests::Answers;
use crate::Report;

const COMMIT_POLL: Duration = Duration::from_millis(20);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// After an error that will not pass by itself, such as a missing privilege.
const LONG_PAUSE: Duration = Duration::from_secs(20);
/// A target that has stalled must not hold up the next attempt, or the exit.
const LONGEST_WAIT_AT_END: Duration = Duration::from_secs(2);

/// Dropping it ends the watch.
pub(crate) struct Watcher {
    alive: Option<Sender<()>>,
    finished: Receiver<()>,
}

struct Watch {
    requests: Requests,
    answers: Answers,
    is_settled: bool,
    report: Report,
    interruption: Arc<AtomicBool>,
    dropped: Receiver<()>,
}

impl Watcher {
    /// After the attempt's first commit, it passes on the `answers`, and then sets `interruption`
    /// when there is another request.
    pub fn start(
        requests: Requests,
        answers: Answers,
        report: &Report,
        interruption: Arc<AtomicBool>,
    ) -> Self {
        let ((alive, dropped), (working, finished)) = (mpsc::channel(), mpsc::channel());
        let (report, commits) = (report.clone(), report.commits());
        let is_settled = answers.is_empty();
        let watch = Watch { requests, answers, is_settled, report, interruption, dropped };
        thread::spawn(move || {
            watch.run(commits);
            drop(working);
        });
        Self { alive: Some(alive), finished }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.alive = None;
        let _ = self.finished.recv_timeout(LONGEST_WAIT_AT_END);
    }
}

impl Watch {
    fn run(mut self, commits_before: u64) {
        while self.report.commits() == commits_before && self.outlasts(COMMIT_POLL) {}
        if self.report.commits() == commits_before {
            return;
        }
        loop {
            let pause = match self.look().inspect_err(|error| self.requests.warn_once(error)) {
                Err(error) if !error.is_transient() => LONG_PAUSE,
                Ok(()) | Err(_) => POLL_INTERVAL,
            };
            if !self.outlasts(pause) {
                return;
            }
        }
    }

    /// A mailbox that can be read and not written still delivers its requests.
    fn look(&mut self) -> Result<()> {
        let settled = if self.is_settled { Ok(()) } else { self.requests.settle(&self.answers) };
        self.is_settled = settled.is_ok();
        if self.outlasts(Duration::ZERO)
            && self.requests.has_new(&self.answers)?
            && self.outlasts(Duration::ZERO)
        {
            self.interruption.store(true, Ordering::Relaxed);
        }
        settled
    }

    /// Waits, and returns whether the attempt is still running.
    fn outlasts(&self, pause: Duration) -> bool {
        self.dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
    }
}
