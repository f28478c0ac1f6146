//! A queue or a topic as a target.

use std::time::Duration;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{Checkpoint, Lease, TargetInfo, Updates, to_json};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Result, TableName};

use fe2o3_amqp::Sender;

use crate::address::Address;
use crate::connection::Connection;
use crate::message;
use crate::side_queues::{HeldCheckpoint, SideQueues};
use crate::transaction::JmsTransaction;

/// Each try for the lease is a login, and a line in the broker's log.
const STANDBY_PAUSE: Duration = Duration::from_millis(400);

pub(crate) const ROUTE: Route = Route {
    number: 0,
    size_limit: 64 * 1024 * 1024,
    size_fix: "leave that table out with --tables",
};

pub struct JmsTarget {
    connection: Connection,
    address: Address,
    name: String,
    side_queues: SideQueues,
    writer: Option<ClaimedLinks>,
}

/// The links that a claim opens, and the transaction in progress on them.
struct ClaimedLinks {
    producer: Sender,
    parking_producer: Option<Sender>,
    held: HeldCheckpoint,
    transaction: Option<JmsTransaction>,
}

impl JmsTarget {
    pub fn connect(at: &Endpoint) -> Result<Self> {
        let (address, name) = (Address::new(at.address, at.settings)?, &at.options.name);
        let (connection, side_queues) = (Connection::open(&address)?, SideQueues::new(name));
        Ok(Self { connection, address, name: name.to_owned(), side_queues, writer: None })
    }

    pub fn browse_checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        self.side_queues.browse_checkpoint(&mut self.connection)
    }
}

impl ClaimedLinks {
    fn take_transaction(&mut self, connection: &mut Connection) -> Result<JmsTransaction> {
        self.transaction.take().map_or_else(|| JmsTransaction::begin(connection), Ok)
    }
}

fn unclaimed() -> Error {
    Error::new("the JMS target was written before it was claimed")
}

impl MessageSink for JmsTarget {
    fn route(&mut self, _table: &TableName) -> Result<Route> {
        Ok(ROUTE)
    }

    fn send(&mut self, _route: Route, message: Message) -> Result<()> {
        // A tombstone means nothing outside a compacted topic.
        if message.body.is_empty() {
            return Ok(());
        }
        let writer = self.writer.as_mut().ok_or_else(unclaimed)?;
        let transaction = writer.take_transaction(&mut self.connection)?;
        let transaction = writer.transaction.insert(transaction);
        transaction.send(
            &self.connection.executor,
            &mut writer.producer,
            message::outgoing(message)?,
        )
    }
}

impl ParkingLot for JmsTarget {
    fn prepare(&mut self) -> Result<()> {
        let writer = self.writer.as_mut().ok_or_else(unclaimed)?;
        writer.parking_producer = Some(self.connection.producer(&self.side_queues.parked)?);
        Ok(())
    }

    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        let writer = self.writer.as_mut().ok_or_else(unclaimed)?;
        let transaction = writer.take_transaction(&mut self.connection)?;
        let transaction = writer.transaction.insert(transaction);
        let producer = writer.parking_producer.as_mut().ok_or_else(unclaimed)?;
        let piece = message::text(to_json(&(key.to_string(), text)), []);
        transaction.send(&self.connection.executor, producer, piece)
    }

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        self.side_queues.read_parked(&mut self.connection, visit)
    }
}

impl MessageTarget for JmsTarget {
    fn describe(&self) -> TargetInfo {
        let identity = self.address.destination.to_string();
        TargetInfo { address: self.address.to_string(), identity, ..TargetInfo::default() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(self.side_queues.first_checkpoint(&mut self.connection)?.unwrap_or_default())
    }

    fn lease(&mut self) -> Result<Lease> {
        let client_id = format!("afterimage.writer.{}", self.name);
        let Some(connection) = Connection::open_exclusively(&self.address, &client_id)? else {
            std::thread::sleep(STANDBY_PAUSE);
            return Ok(Lease::Busy);
        };
        self.connection = connection;
        Ok(Lease::Held)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        let producer = self.connection.producer(&self.address.destination)?;
        let held = HeldCheckpoint::take(&self.side_queues, &mut self.connection)?;
        let checkpoint = held.checkpoint.clone();
        self.writer =
            Some(ClaimedLinks { producer, parking_producer: None, held, transaction: None });
        Ok(checkpoint)
    }

    fn commit(&mut self, updates: Updates) -> Result<()> {
        let writer = self.writer.as_mut().ok_or_else(unclaimed)?;
        let transaction = writer.take_transaction(&mut self.connection)?;
        writer.held.checkpoint.update(updates);
        writer.held.commit(transaction, &self.connection.executor)
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.side_queues.clear(&mut self.connection)
    }
}
