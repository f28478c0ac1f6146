//! Polling with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Polls `condition` until it holds. Panics, naming `what`, after 60 seconds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    crate::or_panic(poll(what, || Ok(condition())));
}

/// Polls `condition` until it holds or fails, for at most 60 seconds.
pub fn poll(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !condition()? {
        let waited = start.elapsed();
        ensure!(waited < TIMEOUT, "timed out after {TIMEOUT:?} waiting until {what}");
        sleep((waited / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)));
    }
    Ok(())
}
