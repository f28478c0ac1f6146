//! What the engine asks of a source.

use afterimage_model::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Checkpoint, HeldLease, Lease, Options, Outlet, PartitionedSource, Partitions, TargetInfo,
};

/// A connection to a source. After any error it is dropped.
pub trait Source: Send {
    fn describe(&self) -> SourceInfo;

    /// What tells a database from every other that is running. See [`echo`](crate::echo).
    fn fingerprint(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Refuses options that mean nothing to this source, before the target is touched.
    fn check(&self, options: &Options) -> Result<()>;

    /// The pipeline that holds this name at the source, where a source keeps things for one.
    fn owner(&mut self) -> Result<Option<Owner>> {
        Ok(None)
    }

    /// Whether it is the source that the checkpoint is tied to, though its identity has changed.
    fn is_successor(&mut self, _checkpoint: &Checkpoint) -> Result<bool> {
        Ok(false)
    }

    /// Tries, without waiting, for a lock on the pipeline's name that ends with this connection.
    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    /// Gives up the lease that it holds to the caller, so that it can outlast this connection. The
    /// source that next reads under that lease is not asked for [`Source::lease`].
    fn detach_lease(&mut self) -> Option<HeldLease> {
        None
    }

    fn as_partitioned(&mut self) -> Option<&mut dyn PartitionedSource> {
        None
    }

    /// Sends everything after `start.checkpoint`, until the input ends or a stop is asked for.
    ///
    /// Its first [`Outlet::mark`] must record all that `reload` decides, because a run is given
    /// that option, and `accept_gap`, only until its first commit.
    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()>;

    /// How to do [`Source::remove`] without this program, where there is anything to remove.
    fn removal_by_hand(&self) -> Option<String> {
        None
    }

    /// Removes what the pipeline made at the source, and names each thing.
    fn remove(&mut self, _checkpoint: &Checkpoint) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// The identity of every source that reads files, whichever they are.
pub const FILES_IDENTITY: &str = "files";

#[derive(Clone, Debug)]
pub struct SourceInfo {
    /// For people, with no password.
    pub address: String,
    /// What the checkpoint is tied to. It outlasts a change of host name or user.
    pub identity: String,
    /// Standard input cannot be read again, so no failure is transient.
    pub replayable: bool,
}

/// A pipeline, as its source records it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub pipeline_id: String,
    /// The target's address, to tell a person where the name is in use.
    pub target: String,
}

#[derive(Clone)]
pub struct Start {
    /// For a [successor](Source::is_successor) it still has the former identity, which the first
    /// commit replaces.
    pub checkpoint: Checkpoint,
    /// Whether the pipeline has never committed.
    pub is_new: bool,
    /// Whether this process has committed before, and is starting again after a transient error or
    /// for a requested reload.
    pub is_reconnection: bool,
    /// The errors that ended the last attempts, if their cause is
    /// [`OutOfStep`](afterimage_model::OutOfStep). The source may get past them with a reload.
    pub out_of_step: Vec<Error>,
    /// This process's share, if it is not to read every partition.
    pub partitions: Option<Partitions>,
    pub owner: Owner,
    pub options: Options,
    pub target: TargetInfo,
}
