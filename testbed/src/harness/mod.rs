//! What the campaigns and the upgrade tests share: a bank as the workload, an endpoint of each
//! kind, the product's processes, and readers that judge a copy of the bank.

pub mod bank;
pub mod check;
pub mod ledger;
pub mod log;
pub mod pair;
pub mod process;
pub mod store;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::thread;

use anyhow::{Result, anyhow};

/// Turns a thread's panic into an error. The testbed's helpers panic when they fail, and one
/// pair's failure must not hide the others'.
pub fn panic_to_error<T>(outcome: thread::Result<Result<T>>) -> Result<T> {
    outcome.unwrap_or_else(|panic| {
        Err(anyhow!("{}", panic.downcast_ref::<String>().map_or("a thread panicked", |it| it)))
    })
}

/// Runs `work`, and returns its panic as an error.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic_to_error(catch_unwind(AssertUnwindSafe(work)))
}

/// Does `work` on every item, in order and on `workers` threads. Returns the errors.
pub fn in_parallel<T: Send>(
    items: Vec<T>,
    workers: usize,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Vec<anyhow::Error> {
    let waiting = Mutex::new(items.into_iter());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let worker = || -> Vec<_> {
        std::iter::from_fn(next).filter_map(|item| catch_panic(|| work(item)).err()).collect()
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|it| it.join().expect("a worker catches panics")).collect()
    })
}
