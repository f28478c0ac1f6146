//! How several processes share one pipeline's partitions.
//!
//! A group only proposes who reads what. Each process then claims its partitions at the target, which
//! fences every earlier writer of any of them, and only then reads their positions. So a process
//! with a stale share can delay the rightful one, but the two never both commit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use afterimage_model::Result;

use crate::{Checkpoint, Lease};

pub type Partitions = BTreeSet<String>;

/// A process's membership, which lasts until this is dropped.
pub trait Group: Send {
    fn membership(&self) -> Membership;
}

#[derive(Clone)]
pub enum Membership {
    Waiting,
    Assigned(Share),
    /// With the server's reason.
    Refused(String),
}

#[derive(Clone)]
pub struct Share {
    pub partitions: Partitions,
    /// Set when the group has given this process another share, or none.
    pub is_revoked: Arc<AtomicBool>,
}

/// A source whose partitions can be read apart.
pub trait PartitionedSource {
    fn has_several_partitions(&mut self) -> Result<bool>;

    fn join(&mut self, pipeline_id: &str) -> Result<Box<dyn Group>>;
}

/// A target that several processes can write for one pipeline.
pub trait SharedTarget {
    /// As [`Target::lease`](crate::Target::lease), but it keeps out only a writer of all partitions.
    fn lease_share(&mut self) -> Result<Lease>;

    /// As [`Target::claim`](crate::Target::claim), for these partitions. The inner error says why the
    /// server does not permit that.
    fn claim_share(&mut self, partitions: &Partitions) -> Result<Result<Checkpoint, String>>;
}
