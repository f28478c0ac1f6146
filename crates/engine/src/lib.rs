//! Moves transactions from a source to a target, exactly once.

mod checkpoint;
mod target;

pub use checkpoint::{Checkpoint, Updates, to_entry};
pub use target::{Mismatch, MismatchKind, Target, TargetInfo};

/// The outcome of trying for the lock that keeps a second copy of a pipeline waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    Held,
    Busy,
    /// This endpoint has no such lock.
    Unavailable,
}
