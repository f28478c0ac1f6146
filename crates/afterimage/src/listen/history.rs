//! Samples of the last 15 minutes, so that a page that was just opened has charts to draw.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use super::snapshot::Snapshot;

pub const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SAMPLES: usize = 900;

#[derive(Default)]
pub struct History(Mutex<VecDeque<Sample>>);

struct Sample {
    uptime: Duration,
    lag_seconds: Option<f64>,
    changes: u64,
}

impl History {
    fn samples(&self) -> MutexGuard<'_, VecDeque<Sample>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, now: &Snapshot) {
        let mut samples = self.samples();
        if samples.len() == MAX_SAMPLES {
            samples.pop_front();
        }
        let (uptime, lag_seconds) = (now.uptime, now.lag_seconds);
        samples.push_back(Sample { uptime, lag_seconds, changes: now.changes() });
    }

    pub fn to_json(&self) -> Value {
        let as_json = |Sample { uptime, lag_seconds, changes }: &Sample| {
            let uptime = uptime.as_millis() as f64 / 1000.0;
            json!({ "uptime_seconds": uptime, "lag_seconds": lag_seconds, "changes": changes })
        };
        self.samples().iter().map(as_json).collect()
    }
}
