//! The traits of a transport, which carries messages and knows nothing of their format.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::SystemTime;

use afterimage_model::extract::ExtractFile;
use afterimage_model::message::{Message, MessageSink};
use afterimage_model::{Error, Occupancy, Result, TableName};
use serde::{Deserialize, Serialize};

use crate::parking::ParkingLot;
use crate::{
    Bound, Checkpoint, Commit, Group, Lease, Outlet, PartitionedSource, SharedTarget, SourceInfo,
    Start, TargetInfo, Update, Updates,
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

    /// As [`MessageSource::open`], for a reload. It goes back to `from`, or else to where the pipeline
    /// began, and delivers what was read before too.
    fn open_again(&mut self, _start: &Start, _from: Option<&Bound>) -> Result<()> {
        Err(Error::usage("--reload cannot read this source's messages a second time")
            .fix("leave out --reload, and have the producer load the tables again"))
    }

    /// Whether a message is still there once it has been read, as it is not in a queue or a pipe.
    fn keeps_messages(&self) -> bool {
        self.describe().replayable
    }

    /// After [`MessageSource::open_again`], whether any message that was there then is yet to come.
    fn is_rereading(&self) -> bool {
        false
    }

    /// Where a new pipeline has begun, for its first commit to record. A later run can then tell a
    /// partition that has appeared since from one that had not been read yet.
    fn starting_positions(&self) -> Updates {
        Updates::new()
    }

    /// Waits briefly for the next message.
    fn receive(&mut self) -> Result<Arrival<'_>>;

    /// Says that the last message held more than a heartbeat.
    fn note_content(&mut self) {}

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

/// Where extracts lie.
pub trait ExtractFiles: Send {
    fn describe(&self) -> SourceInfo;

    /// The files in their order. It reads each of them through.
    fn list(&mut self) -> Result<Vec<FoundExtract>>;
}

pub struct FoundExtract {
    pub file: Arc<dyn ExtractFile>,
    /// Its name within the source, which stays the same when the file is compressed.
    pub id: String,
    /// Of its content.
    pub hash: String,
    /// When it was last written to. A stream has no such time.
    pub modified: Option<SystemTime>,
    /// Fails if the file has been written to since it was listed.
    pub check_unchanged: Box<dyn Fn() -> Result<()>>,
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
    /// Partitions were added to a topic that several processes share, so a row's changes may lie in
    /// the shares of two. Nothing more can be read.
    Repartitioned,
    /// The input has ended, or has reached the end that the options ask for.
    End,
}

pub struct Delivery<'a> {
    /// The ordered sequence that the message belongs to. A queue or a folder is one partition.
    /// Those of one topic are named `TOPIC/NUMBER`.
    pub partition: Arc<str>,
    pub message: Message<'a>,
    pub location: Location,
    /// The update to the checkpoint that makes a restart resume after this message.
    pub position: Option<Update>,
    /// For a message of a topic that has several partitions.
    pub rank: Option<Rank>,
    /// The checkpoint is past this message already.
    pub is_reread: bool,
    /// Compaction may have taken messages of its partition that were never read.
    pub follows_compaction: bool,
}

impl<'a> Delivery<'a> {
    /// A new message, from a source that is one sequence.
    pub fn new(
        partition: Arc<str>,
        message: Message<'a>,
        location: Location,
        position: Option<Update>,
    ) -> Self {
        Self {
            partition,
            message,
            location,
            position,
            rank: None,
            is_reread: false,
            follows_compaction: false,
        }
    }
}

pub fn topic_of(partition: &str) -> &str {
    partition.rsplit_once('/').map_or(partition, |(topic, _)| topic)
}

/// Orders the messages of different partitions: nanoseconds since 1970, and then the producer's own
/// number. It never falls within a partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Order(pub i64, pub u64);

/// Where a message stands among those of its topic's other partitions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rank {
    pub order: Order,
    /// The highest among those that the pipeline has read before it, in any run.
    pub newest: Order,
    /// Other processes read some of the topic's partitions.
    pub is_shared: bool,
}

impl Rank {
    /// Whether it reached the broker only after a later message had been read.
    pub fn is_late(&self) -> bool {
        self.order < self.newest
    }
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
    fn is_commit_due(&self) -> bool {
        false
    }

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
