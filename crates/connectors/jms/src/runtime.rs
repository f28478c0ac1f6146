//! Runs a connection's tasks, never at the same time as the future that a caller waits for.
//!
//! The AMQP library looks for credit, and only then starts to listen for more. A task on another
//! thread could announce credit between the two, and the send would wait for ever. So the caller's
//! thread runs the tasks while it waits, and another keeps heartbeats going between calls.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// Between calls, the tasks get a turn this often.
const PAUSE: Duration = Duration::from_millis(50);
const TURN: Duration = Duration::from_millis(1);

pub(crate) struct SerialRuntime {
    runtime: Arc<Mutex<Runtime>>,
    stop: mpsc::Sender<()>,
    keeper: Option<JoinHandle<()>>,
}

impl SerialRuntime {
    pub fn start() -> io::Result<Self> {
        let runtime = Arc::new(Mutex::new(Builder::new_current_thread().enable_all().build()?));
        let ((stop, stopped), shared) = (mpsc::channel(), runtime.clone());
        let keeper = thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                lock(&shared).block_on(async { tokio::time::sleep(TURN).await });
            }
        })?;
        Ok(Self { runtime, stop, keeper: Some(keeper) })
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        lock(&self.runtime).block_on(work)
    }

    pub fn has_tasks(&self) -> bool {
        lock(&self.runtime).metrics().num_alive_tasks() > 0
    }
}

impl Drop for SerialRuntime {
    /// No task runs after this.
    fn drop(&mut self) {
        let _ = self.stop.send(());
        self.keeper.take().map(JoinHandle::join);
    }
}

fn lock(runtime: &Mutex<Runtime>) -> MutexGuard<'_, Runtime> {
    runtime.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn tasks_run_between_calls_and_never_beside_one() {
        let (runtime, beats) = (SerialRuntime::start().unwrap(), Arc::new(AtomicU32::new(0)));
        let (counter, count) = (beats.clone(), || beats.load(Ordering::SeqCst));
        runtime.block_on(async {
            tokio::spawn(async move {
                loop {
                    counter.fetch_add(1, Ordering::SeqCst);
                    tokio::time::sleep(TURN).await;
                }
            });
            thread::sleep(4 * PAUSE);
            assert_eq!(count(), 0);
        });
        afterimage_testbed::wait_until("the task has had its turns", || count() > 3);
    }
}
