//! A task that is done at intervals, whatever the other threads are waiting for.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Dropping it waits until the task, and all that the task owns, has been dropped.
pub struct Ticker(Option<(Sender<()>, JoinHandle<()>)>);

impl Ticker {
    pub fn start(interval: Duration, mut task: impl FnMut() + Send + 'static) -> Self {
        let (alive, dropped) = mpsc::channel();
        let thread = thread::spawn(move || {
            while dropped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                task();
            }
        });
        Self(Some((alive, thread)))
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}
