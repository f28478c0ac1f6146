//! Where message formats and transports meet, so that neither knows the other.

use crate::{Change, Event, Operation, Result, TableName, Topic};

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
}

pub type Header = (String, Vec<u8>);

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

    /// Whether several processes can write one feed: true if the encoder keeps no state and no
    /// message depends on another.
    fn is_shareable(&self) -> bool {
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

    /// The route that a script chose for this change, if one did.
    fn chosen_route(&mut self, change: &Change) -> Result<Option<Route>> {
        let topic = change.address().and_then(|address| address.topic.as_deref());
        topic.map(|topic| self.route_to(&change.table.name, topic)).transpose()
    }

    /// Messages on one route stay in order if they have the same key, or none.
    fn send(&mut self, route: Route, message: Message) -> Result<()>;
}

/// Turns messages into events.
pub trait Decoder: Send {
    /// Tells cheaply whether the message stands alone. By default every message does.
    fn part(&mut self, _message: Message) -> Result<Part> {
        Ok(Part::Whole { thread: String::new() })
    }

    /// Appends the message's events. The parts of a split batch are decoded one after another,
    /// and only once all have arrived; every transaction has ended after the last.
    /// After an error, whatever was appended is thrown away and the decoder is not used again.
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()>;

    /// A new decoder to take over after an error, if this one has learned which kind it must be.
    fn successor(&self) -> Option<Result<Box<dyn Decoder>>> {
        None
    }
}

/// A message's place in its batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Whole {
        /// Which producer, and which of its threads, sent it. Each sends one batch at a time.
        thread: String,
    },
    Split {
        thread: String,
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
