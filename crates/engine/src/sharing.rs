//! How several processes share one pipeline's partitions.
//!
//! A consumer group assigns each process a *share*, which is a set of partitions. The assignment is
//! only a proposal. The process then claims those partitions at the target, which fences every
//! earlier writer of any of them, and only then reads their positions. So a process with a stale
//! share can delay the rightful one, but the two never both commit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use afterimage_model::Result;
use serde::{Deserialize, Serialize};

use crate::{Checkpoint, Key, KeyOwner, Lease};

pub type Partitions = BTreeSet<String>;

/// While the checkpoint has this, one process reads every partition and the others are standbys.
pub const SOLO: Key<Solo> = Key::new(KeyOwner { name: "the election", version: 1 }, "solo");

/// For how long the order across partitions matters, which only one process can keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solo {
    UntilCaughtUp,
    Always,
}

/// A process's membership of a consumer group, which lasts until this is dropped.
pub trait Group: Send {
    fn membership(&self) -> Membership;
}

#[derive(Clone)]
pub enum Membership {
    Waiting,
    Assigned(Share),
    /// The server does not let this process join, for this reason.
    Refused(String),
}

#[derive(Clone)]
pub struct Share {
    pub partitions: Partitions,
    /// Set when the group has given this process another share, or none.
    pub is_revoked: Arc<AtomicBool>,
}

/// A source whose partitions can be read by different processes.
pub trait PartitionedSource {
    fn has_several_partitions(&mut self) -> Result<bool>;

    fn join(&mut self, pipeline_id: &str) -> Result<Box<dyn Group>>;
}

/// A target that several processes can write for one pipeline.
pub trait SharedTarget {
    /// As [`Target::lease`](crate::Target::lease), but other sharing processes may hold it too.
    /// It only keeps out a process that writes all the partitions.
    fn lease_share(&mut self) -> Result<Lease>;

    /// As [`Target::claim`](crate::Target::claim), for these partitions only.
    fn claim_share(&mut self, partitions: &Partitions) -> Result<ShareClaim>;
}

pub enum ShareClaim {
    Granted(Checkpoint),
    /// The server does not permit sharing, for this reason. One process may still write it all.
    Refused(String),
}
