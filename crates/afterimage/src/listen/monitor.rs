//! Gathers a pipeline's figures from two places: its report, and a periodic `status` of both ends.
//!
//! Neither is enough alone. The report is always current, but knows nothing of what the source has
//! yet to send. The polled status sees that backlog, but is soon out of date.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use afterimage_engine::{Phase, Report};

use super::history::{self, History};
use super::snapshot::{PipelineState, Snapshot};
use crate::inspectors;
use crate::job::Job;

const POLL_INTERVAL: Duration = Duration::from_secs(15);
/// A polled status expires, so that old figures are not served while the next poll hangs.
const POLL_LIFETIME: Duration = Duration::from_secs(60);
/// After the start, the pipeline gets this long to make its slot and its checkpoint.
const FIRST_POLL_DELAY: Duration = Duration::from_secs(1);

pub struct Monitor {
    name: String,
    /// The names of the source's connector and the target's.
    kinds: [&'static str; 2],
    report: Arc<Report>,
    started: Instant,
    poll: Mutex<Option<PolledStatus>>,
    pub history: History,
}

#[derive(Clone, Copy)]
struct PolledStatus {
    ended: Instant,
    commits_before: u64,
    lag_seconds: Option<f64>,
    retained_bytes: Option<u64>,
}

impl Monitor {
    pub fn new(name: String, kinds: [&'static str; 2], report: Arc<Report>) -> Self {
        let (poll, history) = Default::default();
        Self { name, kinds, report, started: Instant::now(), poll, history }
    }

    fn poll(&self) -> MutexGuard<'_, Option<PolledStatus>> {
        self.poll.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep_polling(&self, job: &Job) {
        while self.report.phase() == Phase::Starting {
            thread::sleep(FIRST_POLL_DELAY / 10);
        }
        thread::sleep(FIRST_POLL_DELAY);
        loop {
            let commits_before = self.report.commits();
            // A failed poll leaves the figures unknown. It is not logged, since the pipeline logs
            // its own errors on the same ends.
            let poll = inspectors::status(job).ok().map(|status| PolledStatus {
                ended: Instant::now(),
                commits_before,
                lag_seconds: status.lag_seconds,
                retained_bytes: status.retained_bytes,
            });
            *self.poll() = poll;
            thread::sleep(POLL_INTERVAL);
        }
    }

    pub fn keep_sampling(&self) {
        loop {
            self.history.record(&self.snapshot());
            thread::sleep(history::SAMPLE_INTERVAL);
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let report = &self.report;
        let (poll, loads) =
            (self.poll().filter(|it| it.ended.elapsed() < POLL_LIFETIME), report.loads());
        let state = match report.phase() {
            Phase::Starting => PipelineState::Starting,
            Phase::Standby => PipelineState::Standby,
            Phase::Running if !loads.is_empty() => PipelineState::Loading,
            Phase::Running => PipelineState::Running,
            Phase::Retrying => PipelineState::Retrying,
        };
        let commits = report.commits();
        Snapshot {
            name: self.name.clone(),
            kinds: self.kinds,
            uptime: self.started.elapsed(),
            state,
            lag_seconds: lag(state, report.lag_seconds(), poll, commits),
            retained_bytes: poll.and_then(|poll| poll.retained_bytes),
            commits,
            transactions: report.transactions(),
            retries: report.retries(),
            parked: report.parked(),
            repeats: report.repeats(),
            tables: report.tables(),
            healing_reloads: report.healing_reloads(),
            loads,
            load_totals: report.load_totals(),
            load_tables: report.load_tables(),
            last_error: report.last_error().zip(report.last_failure_time()),
        }
    }
}

/// The "Lag" section of `docs/monitoring.md` has a table of these rules.
fn lag(
    state: PipelineState,
    reported: Option<f64>,
    poll: Option<PolledStatus>,
    commits: u64,
) -> Option<f64> {
    // What the poll found undelivered goes on ageing until the next commit.
    let polled = poll.filter(|poll| poll.commits_before == commits).and_then(|poll| {
        let since = poll.ended.elapsed().as_millis() as f64 / 1000.0;
        poll.lag_seconds.map(|lag| if lag > 0.0 { lag + since } else { 0.0 })
    });
    match state {
        // A standby does not see the active process's commits, so it cannot age the poll's figure.
        PipelineState::Standby => poll?.lag_seconds,
        // Loaded rows have no commit time, and a table that is half there is not caught up.
        PipelineState::Loading => poll?.lag_seconds.filter(|lag| *lag > 0.0),
        PipelineState::Starting | PipelineState::Running | PipelineState::Retrying => {
            reported.into_iter().chain(polled).reduce(f64::max)
        }
    }
}
