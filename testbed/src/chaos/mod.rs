//! A fault campaign: a bank's transfers are replicated between pairs of endpoints while seeded
//! faults strike, and no transfer may be lost, repeated, split or reordered.
//!
//! The seed fixes the faults and their order in each pair. It cannot fix what they hit, which
//! depends on timing.

mod bank;
mod campaign;
mod check;
mod crew;
mod fault;
mod ledger;
mod log;
mod pair;
mod process;
mod scene;
mod servers;
mod store;
mod strike;
mod tally;
mod trial;

use std::time::Duration;

use anyhow::{Result, anyhow};

pub use campaign::{Campaign, Outcome};
pub use fault::Fault;
pub use pair::{Kind, Pair};
pub use tally::Counts;

/// How long a silent connection, or a paused process's lease, is allowed to last.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The testbed's helpers panic, but one pair's failure must not hide the others'.
fn joined<T>(outcome: std::thread::Result<Result<T>>) -> Result<T> {
    outcome.unwrap_or_else(|panic| {
        Err(anyhow!("{}", panic.downcast_ref::<String>().map_or("a thread panicked", |it| it)))
    })
}
