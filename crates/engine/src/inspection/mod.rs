//! What `check` and `status` need from a connector. Nothing here claims, fences or writes.

mod dry_run;
mod files;
mod findings;
mod inspector;
mod proposed_run;
mod status;

pub use dry_run::{DryRun, DryRunSink, SingleRoute, TableLoad};
pub use files::{check_file, check_folder, is_locked};
pub use findings::{Finding, Findings, shell_line};
pub use inspector::Inspector;
pub use proposed_run::ProposedRun;
pub use status::{IdleSlot, LoadPhase, Status, TableStatus};
