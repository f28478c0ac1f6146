//! Where message formats and transports meet, so that neither knows the other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Change, Event, Operation, Result, TableName, TableSelection, Topic};

/// A message, with what a transport may carry beside its body. We write only the body to a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a> {
    pub key: Option<&'a [u8]>,
    pub headers: &'a [Header],
    /// Empty in a tombstone. Text that we write holds no line break.
    pub body: &'a [u8],
    /// A file gets the body as it is, with no line break after it.
    pub is_binary: bool,
    pub subject: Subject<'a>,
    /// Of an incoming message, from its broker or from the tool that saved it to a file.
    pub metadata: Option<&'a RecordMetadata>,
}

pub type Header = (String, Vec<u8>);

/// Where and when a broker took a message. JMS has only the time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordMetadata {
    pub topic: Option<Arc<str>>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    pub timestamp: Option<Timestamp>,
}

/// What all of an outgoing message's changes have in common, for consumers that select by it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subject<'a> {
    pub table: Option<&'a TableName>,
    pub operation: Option<Operation>,
    pub transaction_id: Option<&'a str>,
}

impl<'a> From<&'a [u8]> for Message<'a> {
    fn from(body: &'a [u8]) -> Self {
        Self { body, ..Self::default() }
    }
}

/// Turns events into messages.
pub trait Encoder: Send {
    /// The setting that makes this encoder need whole old and new rows, if one does.
    fn needs_whole_rows(&self) -> Option<&'static str>;

    fn source_detail(&self) -> SourceDetail {
        SourceDetail::default()
    }

    /// The tables whose rows it writes as events, which must not be sent twice.
    fn outboxes(&self) -> Option<TableSelection> {
        None
    }

    /// Whether several processes can write one feed: true if the encoder keeps no state and no
    /// message depends on another.
    fn is_shareable(&self) -> bool {
        false
    }

    /// Whether it can write a delete of every row that matches a part of the key.
    fn carries_criteria(&self) -> bool {
        false
    }

    /// Whether a row of the table shares its message with rows of other tables, and so cannot be
    /// encoded alone.
    fn joins_rows_of(&self, _table: &TableName) -> bool {
        false
    }

    /// Whether it writes a [`ChangeLog`](crate::ChangeLog), and so takes [`Event::Load`].
    fn is_log(&self) -> bool {
        false
    }

    /// What it does with a clear.
    fn clearing(&self) -> Clearing {
        Clearing::Sent
    }

    /// Called first. `pipeline_id` is a lower-case GUID that is stable for the pipeline, and
    /// `state` is what [`Encoder::state`] returned at the last commit.
    fn resume(&mut self, pipeline_id: &str, state: Option<&str>) -> Result<()>;

    /// May hold messages back to fill a batch, in bounded memory.
    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()>;

    /// Sends whatever is held back. Called between transactions, before each commit.
    fn flush(&mut self, _sink: &mut dyn MessageSink) -> Result<()> {
        Ok(())
    }

    /// What must survive a restart. Called after [`Encoder::flush`].
    fn state(&self) -> String;
}

/// What a format asks of a database source, beyond its changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceDetail {
    /// Each table's [declarations](crate::declaration), and each change's [place](crate::place).
    pub is_wanted: bool,
    /// A commit this often, even if nothing changes.
    pub heartbeat: Option<Duration>,
}

/// How the topics of Debezium's heartbeats begin. Any other name that starts with `__` is a broker's.
pub const HEARTBEAT_TOPICS: &str = "__debezium-heartbeat.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clearing {
    /// As a message with no key.
    Sent,
    Skipped,
    /// With the reason, as a clause.
    Refused(&'static str),
}

/// A destination within a transport, such as a topic. They are numbered from 0, without holes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub number: usize,
    /// The longest message that it takes, in bytes.
    pub size_limit: usize,
    /// What the user can do about a longer one.
    pub size_fix: &'static str,
}

/// Where an encoder puts its messages.
pub trait MessageSink {
    /// Where a table's messages go. The answer never changes, and may be slow to find.
    fn route(&mut self, table: &TableName) -> Result<Route>;

    /// Where a script sends a table's message. A transport with no topics has one place for all.
    fn route_to(&mut self, table: &TableName, _topic: &Topic) -> Result<Route> {
        self.route(table)
    }

    /// The name of a route's topic, where the transport has topics.
    fn topic_of(&self, _route: Route) -> Option<&str> {
        None
    }

    /// What the tables' topics begin with: the `shop` of `shop.public.orders`.
    fn topic_prefix(&self) -> Option<&str> {
        None
    }

    /// The route that a script chose for this change, if one did.
    fn chosen_route(&mut self, change: &Change) -> Result<Option<Route>> {
        let topic = change.address().and_then(|address| address.topic.as_deref());
        topic.map(|topic| self.route_to(&change.table.name, topic)).transpose()
    }

    /// Messages on one route stay in order if they have the same key, or none.
    fn send(&mut self, route: Route, message: Message) -> Result<()>;

    /// In a folder, the route's next message begins another file. So does its first after a commit.
    fn end_file(&mut self, _route: Route) -> Result<()> {
        Ok(())
    }

    /// In a folder, the size that a file is meant to reach.
    fn file_bytes(&self) -> usize {
        usize::MAX
    }
}

/// Turns messages into events.
pub trait Decoder: Send {
    /// Tells cheaply whether the message stands alone. By default every message does.
    fn part(&mut self, _message: Message) -> Result<Part> {
        Ok(Part::Whole { thread: String::new(), id: None })
    }

    /// Appends the message's events. The parts of a split batch are decoded one after another,
    /// and only once all have arrived; every transaction has ended after the last.
    /// After an error, whatever was appended is thrown away and the decoder is not used again.
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()>;

    /// A new decoder to take over after an error, if this one has learned which kind it must be.
    fn successor(&self) -> Option<Result<Box<dyn Decoder>>> {
        None
    }

    /// Called before the first message, with what earlier decoders of this feed have learned.
    fn resume(&mut self, _state: &DecoderState) -> Result<()> {
        Ok(())
    }

    /// The entries of the state that have changed since the last call, with `None` for one that is
    /// deleted. Called after each message that was decoded, so it must be cheap.
    fn take_state_changes(&mut self) -> Vec<(String, Option<String>)> {
        Vec::new()
    }
}

/// What a decoder has learned from earlier messages and needs after a restart, such as a table's
/// types. The checkpoint keeps it. No value is empty.
pub type DecoderState = BTreeMap<String, String>;

/// How a producer numbers a batch. The numbers may start again when the producer does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchId {
    pub number: u64,
    /// It is a part of a bulk load, which may be run again with the same numbers and content.
    pub is_load: bool,
}

/// A message's place in its batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Whole {
        /// Which producer, and which of its threads, sent it. Each sends one batch at a time.
        thread: String,
        id: Option<BatchId>,
    },
    Split {
        thread: String,
        id: Option<BatchId>,
        batch: String,
        /// From 1, where the message says.
        number: Option<u64>,
        stage: Stage,
    },
    /// It names no batch, so it belongs to the one that is open, if any, and else stands alone.
    Unmarked(Role),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// It holds no event, and need not be decoded.
    Empty,
    /// It ends the open batch.
    Last,
    /// It is applied only if the next message does not supersede it. If it `needs_successor`, it
    /// is never applied by itself.
    Provisional {
        row: String,
        needs_successor: bool,
    },
    /// It takes the place of the provisional message for this row, which must be just before it.
    Superseding(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    First,
    Middle,
    Last,
}

/// Keeps the schemas that messages name by an id.
pub trait SchemaRegistry: std::fmt::Debug + Send + Sync {
    fn schema(&self, id: u32) -> Result<String>;

    /// `None` for a subject with no schema yet.
    fn latest(&self, subject: &str) -> Result<Option<String>>;

    fn register(&self, subject: &str, schema: &str) -> Result<Registration>;
}

pub enum Registration {
    /// With the schema's id.
    Accepted(u32),
    /// With the registry's reason.
    Incompatible(String),
}

/// Cuts one file, from its start, into messages.
pub trait Framer: Send {
    /// Adds the file's next block to `input`, converted if need be. An empty block is the end.
    fn append(&mut self, block: &[u8], input: &mut Vec<u8>) -> Result<()> {
        input.extend(block);
        Ok(())
    }

    /// Finds the next message in `input`, which starts where the last one ended.
    ///
    /// The range leaves out any padding. `None` asks for more input, or says that no message is
    /// left. A damaged message is found like any other if its end can be told, so that it can be
    /// parked and the file read on.
    fn find(&mut self, input: &[u8], has_ended: bool) -> Result<Option<std::ops::Range<usize>>>;

    /// The message in what was last found. It is not called for one that is skipped.
    fn open<'a>(&'a mut self, found: &'a [u8]) -> Result<Message<'a>> {
        Ok(found.into())
    }
}

/// Makes a framer for each file.
pub type Framers = Box<dyn Fn() -> Box<dyn Framer> + Send>;
