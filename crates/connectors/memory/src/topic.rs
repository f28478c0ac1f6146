//! A topic with one partition and transactions, as a transport.

use std::time::Duration;

use afterimage_engine::transport::{Arrival, Delivery, Location, MessageSource, MessageTarget};
use afterimage_engine::{Checkpoint, Key, KeyOwner, Lease, SourceInfo, Start, TargetInfo, Updates};
use afterimage_model::message::{Header, Message, MessageSink, Route};
use afterimage_model::{Result, TableName};

use crate::server::{Call, Server, Session};

const OFFSET: Key<usize> = Key::new(KeyOwner { name: "the memory topic", version: 1 }, "offset");
const ROUTE: Route = Route { number: 0, size_limit: usize::MAX, size_fix: "" };
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The committed messages.
pub type Topic = Vec<Record>;

#[derive(Clone, Default)]
pub struct Record {
    key: Option<Vec<u8>>,
    headers: Vec<Header>,
    body: Vec<u8>,
}

pub struct TopicProducer {
    session: Session<Topic>,
    uncommitted: Topic,
}

impl TopicProducer {
    pub fn connect(server: &Server<Topic>) -> Result<Self> {
        Ok(Self { session: Session::open(server)?, uncommitted: Vec::new() })
    }
}

impl MessageSink for TopicProducer {
    fn route(&mut self, _: &TableName) -> Result<Route> {
        Ok(ROUTE)
    }

    fn send(&mut self, _: Route, Message { key, headers, body, .. }: Message) -> Result<()> {
        let record = Record { key: key.map(Vec::from), headers: headers.into(), body: body.into() };
        self.uncommitted.push(record);
        self.session.server.call(Call::Write, |_| Ok(()))
    }
}

impl MessageTarget for TopicProducer {
    fn describe(&self) -> TargetInfo {
        self.session.describe()
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        self.session.read_checkpoint()
    }

    fn lease(&mut self) -> Result<Lease> {
        self.session.lease()
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.session.claim()
    }

    fn commit(&mut self, updates: Updates) -> Result<()> {
        self.session.commit(updates, |topic| {
            topic.append(&mut self.uncommitted);
            Ok(())
        })
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.session.delete_checkpoint()
    }
}

pub struct TopicConsumer {
    server: Server<Topic>,
    offset: usize,
    stops_at_end: bool,
    current: Record,
}

impl TopicConsumer {
    pub fn connect(server: &Server<Topic>) -> Result<Self> {
        Ok(Self {
            server: server.connect()?,
            offset: 0,
            stops_at_end: false,
            current: Record::default(),
        })
    }
}

impl MessageSource for TopicConsumer {
    fn describe(&self) -> SourceInfo {
        self.server.as_source()
    }

    fn open(&mut self, start: &Start) -> Result<()> {
        self.offset = start.checkpoint.read(&OFFSET)?.unwrap_or(0);
        self.stops_at_end = start.options.once;
        Ok(())
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        match self.server.call(Call::Read, |state| Ok(state.data.get(self.offset).cloned()))? {
            Some(record) => self.current = record,
            None if self.stops_at_end => return Ok(Arrival::End),
            None => {
                std::thread::sleep(POLL_INTERVAL);
                return Ok(Arrival::Idle { caught_up: true });
            }
        }
        let location = Location { prefix: "offset".into(), number: self.offset as u64 };
        self.offset += 1;
        let Record { key, headers, body } = &self.current;
        let message = Message { key: key.as_deref(), headers, ..body[..].into() };
        let position = Some(OFFSET.set(&self.offset));
        Ok(Arrival::Message(Delivery::new("0".into(), message, location, position)))
    }
}
