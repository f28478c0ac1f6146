//! What `check` and `status` ask. Nothing here claims, fences or writes.

mod files;
mod findings;
mod onlooker;
mod proposal;
mod rehearsal;
mod status;

pub use files::{check_file, check_folder, is_locked};
pub use findings::{Finding, Findings};
pub use onlooker::Onlooker;
pub use proposal::Proposal;
pub use rehearsal::{DryOutbox, Rehearsal, TableLoad};
pub use status::{IdleSlot, LoadPhase, Status, TableStatus};
