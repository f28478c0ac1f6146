//! Watches a pipeline from inside, through its report, and from outside, as `status` does.
//!
//! Neither view is enough. The report is always fresh, but misses what the source has yet to
//! send. The poll sees that, but is soon out of date.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use afterimage_engine::{Phase, Report};

use super::history::{self, History};
use super::snapshot::{Snapshot, State};
use crate::inspectors;
use crate::job::Job;

const POLL_PAUSE: Duration = Duration::from_secs(15);
/// A poll that hangs must not leave its predecessor's figures on show.
const POLL_LIFETIME: Duration = Duration::from_secs(60);
/// After the start, the pipeline gets this long to make its slot and its checkpoint.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

pub struct Watch {
    name: String,
    kinds: [&'static str; 2],
    report: Arc<Report>,
    started: Instant,
    poll: Mutex<Option<Poll>>,
    pub history: History,
}

#[derive(Clone, Copy)]
struct Poll {
    ended: Instant,
    commits_before: u64,
    lag_seconds: Option<f64>,
    retained_bytes: Option<u64>,
}

impl Watch {
    pub fn new(name: String, kinds: [&'static str; 2], report: Arc<Report>) -> Self {
        let (poll, history) = Default::default();
        Self { name, kinds, report, started: Instant::now(), poll, history }
    }

    fn poll(&self) -> MutexGuard<'_, Option<Poll>> {
        self.poll.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep_polling(&self, job: &Job) {
        while self.report.phase() == Phase::Starting {
            thread::sleep(FIRST_PAUSE / 10);
        }
        thread::sleep(FIRST_PAUSE);
        loop {
            let commits_before = self.report.commits();
            // A failure leaves the figures unknown. The pipeline reports its own.
            let poll = inspectors::status(job).ok().map(|status| Poll {
                ended: Instant::now(),
                commits_before,
                lag_seconds: status.lag_seconds,
                retained_bytes: status.retained_bytes,
            });
            *self.poll() = poll;
            thread::sleep(POLL_PAUSE);
        }
    }

    pub fn keep_sampling(&self) {
        loop {
            self.history.record(&self.snapshot());
            thread::sleep(history::STEP);
        }
    }

    pub fn snapshot(&self) -> Snapshot<'_> {
        let report = &self.report;
        let (poll, load) =
            (self.poll().filter(|it| it.ended.elapsed() < POLL_LIFETIME), report.load());
        let state = match report.phase() {
            Phase::Starting => State::Starting,
            Phase::Standby => State::Standby,
            Phase::Running if load.is_some() => State::Loading,
            Phase::Running => State::Running,
            Phase::Retrying => State::Retrying,
        };
        let commits = report.commits();
        Snapshot {
            name: &self.name,
            kinds: self.kinds,
            uptime: self.started.elapsed(),
            state,
            lag_seconds: lag(state, report.lag_seconds(), poll, commits),
            retained_bytes: poll.and_then(|poll| poll.retained_bytes),
            commits,
            transactions: report.transactions(),
            retries: report.retries(),
            parked: report.parked(),
            tables: report.tables(),
            load,
            last_error: report.last_error().zip(report.last_failure_time()),
        }
    }
}

fn lag(state: State, inside: Option<f64>, poll: Option<Poll>, commits: u64) -> Option<f64> {
    // What the poll found undelivered goes on ageing until the next commit.
    let outside = poll.filter(|poll| poll.commits_before == commits).and_then(|poll| {
        let since = poll.ended.elapsed().as_millis() as f64 / 1000.0;
        poll.lag_seconds.map(|lag| if lag > 0.0 { lag + since } else { 0.0 })
    });
    match state {
        // Another copy commits, and a standby does not see when.
        State::Standby => poll?.lag_seconds,
        // Loaded rows have no commit time, and a table that is half there is not caught up.
        State::Loading => poll?.lag_seconds.filter(|lag| *lag > 0.0),
        _ => inside.into_iter().chain(outside).reduce(f64::max),
    }
}
