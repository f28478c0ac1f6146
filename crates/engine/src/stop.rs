//! The request to stop at the next transaction boundary.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default)]
pub struct Stop(pub Arc<AtomicBool>);

impl Stop {
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Sleeps, unless a stop is requested meanwhile. It polls, since a signal handler sets the flag.
    pub fn sleep(&self, duration: Duration) {
        let start = Instant::now();
        while !self.is_requested() && start.elapsed() < duration {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
