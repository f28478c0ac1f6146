//! A fault campaign: a bank's transfers are replicated between pairs of endpoints while seeded
//! faults are injected, and no transfer may be lost, repeated, split or reordered.
//!
//! The seed fixes the faults and their order in each pair. It cannot fix what they hit, which
//! depends on timing.

mod archive;
mod campaign;
mod fault;
mod inject;
mod monitor;
mod servers;
mod setup;
mod supervisor;
mod tally;
mod trial;
pub(crate) mod workload;

use std::time::Duration;

pub use crate::harness::pair::{Kind, Pair};
pub use campaign::{Campaign, Outcome};
pub use fault::Fault;
pub use tally::Counts;

/// How long a silent connection, or a paused process's lease, is allowed to last.
const TIMEOUT: Duration = Duration::from_secs(2);
