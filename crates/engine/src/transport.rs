//! What carries messages, knowing nothing of their format.

use std::fmt::{self, Display};
use std::sync::Arc;

use afterimage_model::message::{Message, MessageSink};
use afterimage_model::{Result, TableName};

use crate::parking::ParkingLot;
use crate::{
    Checkpoint, Commit, Group, Lease, Outlet, PartitionedSource, SharedTarget, SourceInfo, Start,
    TargetInfo, Updates,
};

/// The reading side of a transport.
pub trait MessageSource: Send {
    fn describe(&self) -> SourceInfo;

    fn as_partitioned(&mut self) -> Option<&mut dyn PartitionedSource> {
        None
    }

    /// Finds where to resume. It leaves a `--from` or `--until` transaction to its caller.
    fn open(&mut self, start: &Start) -> Result<()>;

    /// Waits only briefly.
    fn receive(&mut self) -> Result<Arrival<'_>>;

    /// Tells a broker that keeps the position what the target has committed. Called between
    /// messages, and with `is_last` when reading ends without an error.
    fn acknowledge(&mut self, _outlet: &mut Outlet, _is_last: bool) -> Result<()> {
        Ok(())
    }

    /// Removes what the pipeline made at the source, and names each thing.
    fn remove(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

pub enum Arrival<'a> {
    Message(Delivery<'a>),
    /// A lane has a new place to resume from, though no message came.
    Progress {
        lane: Arc<str>,
        entry: Entry,
    },
    /// Nothing has come. `caught_up` says that every lane has been read to its end.
    Nothing {
        caught_up: bool,
    },
    End,
}

pub struct Delivery<'a> {
    /// The sequence that the message belongs to, such as a partition. Order holds within one.
    pub lane: Arc<str>,
    pub message: Message<'a>,
    pub place: Location,
    /// Makes a restart resume after this message.
    pub entry: Option<Entry>,
}

/// A key of the checkpoint, and its new value.
pub type Entry = (String, String);

/// Where a message lies, for people: `orders.xml, line 12`.
#[derive(Clone, Debug)]
pub struct Location {
    /// All but the number.
    pub prefix: Arc<str>,
    pub number: u64,
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.prefix, self.number)
    }
}

/// The writing side of a transport. Its first methods are those of a [`Target`](crate::Target).
pub trait MessageTarget: MessageSink + Send {
    fn describe(&self) -> TargetInfo;
    fn read_checkpoint(&mut self) -> Result<Checkpoint>;
    fn lease(&mut self) -> Result<Lease>;
    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        None
    }

    fn election_group(&mut self) -> Result<Option<Box<dyn Group>>> {
        Ok(None)
    }

    fn claim(&mut self) -> Result<Checkpoint>;
    fn commit(&mut self, updates: Updates) -> Result<()>;
    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        self.commit(updates).map(|()| Commit::Done(Vec::new()))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn delete_checkpoint(&mut self) -> Result<()>;

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        None
    }

    /// Whether messages from before this pipeline lie where a table's would go.
    fn has_earlier_messages(&mut self, _table: &TableName) -> Result<bool> {
        Ok(false)
    }
}
