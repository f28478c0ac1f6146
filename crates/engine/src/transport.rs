//! The traits of a transport, which carries messages and knows nothing of their format.

use std::fmt::{self, Display};
use std::sync::Arc;

use afterimage_model::message::{Message, MessageSink};
use afterimage_model::{Occupancy, Result, TableName};

use crate::parking::ParkingLot;
use crate::{
    Checkpoint, Commit, Group, Lease, Outlet, PartitionedSource, SharedTarget, SourceInfo, Start,
    TargetInfo, Update, Updates,
};

/// The reading side of a transport.
pub trait MessageSource: Send {
    fn describe(&self) -> SourceInfo;

    fn as_partitioned(&mut self) -> Option<&mut dyn PartitionedSource> {
        None
    }

    /// Finds where to resume. If `--from` or `--until` names a transaction, the caller looks for
    /// it, since that takes decoding.
    fn open(&mut self, start: &Start) -> Result<()>;

    /// Where a new pipeline has begun, for its first commit to record. A later run can then tell a
    /// partition that has appeared since from one that had not been read yet.
    fn starting_positions(&self) -> Updates {
        Updates::new()
    }

    /// Waits briefly for the next message.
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

/// The outcome of one [`MessageSource::receive`].
pub enum Arrival<'a> {
    Message(Delivery<'a>),
    /// No message came, but a partition's position has moved, as it does past an aborted message.
    Progress {
        partition: Arc<str>,
        position: Update,
    },
    /// Nothing came. `caught_up` says that every partition has been read to its current end.
    Idle {
        caught_up: bool,
    },
    /// The input has ended, or has reached the end that the options ask for.
    End,
}

pub struct Delivery<'a> {
    /// The ordered sequence that the message belongs to. A queue or a folder is one partition.
    pub partition: Arc<str>,
    pub message: Message<'a>,
    pub location: Location,
    /// The update to the checkpoint that makes a restart resume after this message.
    pub position: Option<Update>,
}

/// Where a message lies, for error messages: `orders.xml, line 12`.
#[derive(Clone, Debug)]
pub struct Location {
    /// The text before the number, such as `orders.xml, line`.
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

    /// See [`Target::adopt_tables`](crate::Target::adopt_tables).
    fn adopt_tables(&mut self, _carried: &dyn Fn() -> Result<Vec<TableName>>) -> Result<()> {
        Ok(())
    }

    /// Refuses a table that is about to be loaded, if its destination is another table's.
    fn admit_table(&mut self, _table: &TableName, _occupancy: Occupancy) -> Result<()> {
        Ok(())
    }

    /// Frees the destination of a table that was dropped.
    fn release_table(&mut self, _table: &TableName) {}

    /// One of the table's topics that takes only messages with a key, if there is one.
    fn compacted_topic(&mut self, _table: &TableName) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether the table's destination holds messages from before this pipeline.
    fn has_earlier_messages(&mut self, _table: &TableName) -> Result<bool> {
        Ok(false)
    }
}
