//! A queue or a topic as a target.

use std::time::Duration;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::Findings;
use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{Checkpoint, Lease, TargetInfo, Updates, to_json};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Result, TableName};

use fe2o3_amqp::Sender;

use crate::address::Address;
use crate::connection::Connection;
use crate::full_policy::{FullPolicy, drops_messages};
use crate::message::{self, JmsMessage};
use crate::overflow::{self, Overflow};
use crate::side_queues::{HeldCheckpoint, SideQueues};
use crate::transaction::{JmsTransaction, NoRoomAfter};
use crate::{failover, history};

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
    /// The size of the transaction in progress.
    offered_bytes: u64,
    /// Once it is set, messages are only counted, and the commit fails.
    overflow: Option<Overflow>,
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
        Ok(Self {
            connection: failover::connect(&address)?,
            address,
            name: name.to_owned(),
            side_queues: SideQueues::new(name),
            writer: None,
            offered_bytes: 0,
            overflow: None,
        })
    }

    pub fn browse_checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        self.side_queues.browse_checkpoint(&mut self.connection)
    }

    /// Lists what a claim would meet.
    pub fn check(&mut self, findings: &mut Findings) -> Result<()> {
        self.side_queues.check_announcement(&mut self.connection)?;
        let stored = self.side_queues.first_checkpoint(&mut self.connection)?;
        if stored.is_some() && self.lease()? == Lease::Held {
            findings.keep(self.side_queues.require_one_checkpoint(&mut self.connection));
        }
        let policy = FullPolicy::of(&self.address.destination, &self.connection)?;
        if matches!(policy, FullPolicy::Unknown) {
            findings.unchecked.push("whether a full broker drops messages, as it would not say");
        }
        findings.keep(self.admit(&policy, &stored.unwrap_or_default()));
        Ok(())
    }

    /// Refuses, or warns of, what could lose or repeat messages later.
    fn admit(&self, policy: &FullPolicy, checkpoint: &Checkpoint) -> Result<()> {
        let is_new = checkpoint.pipeline_id()?.is_none();
        if let FullPolicy::DropsMessages(setting) = policy {
            let error = drops_messages(&self.address.destination, setting);
            if is_new {
                return Err(error);
            }
            tracing::warn!("{}", error.on_one_line());
        }
        // A backup that waits cannot be told from a broker that is down with a store of its own.
        if is_new && self.address.brokers.len() > 1 {
            tracing::warn!(
                "the pipeline {} is new to {}; if it has run on another broker of the list, they \
                 do not share a store, and this repeats its messages",
                self.name,
                self.connection.broker
            );
        }
        Ok(())
    }

    fn send_to(
        &mut self,
        producer: fn(&mut ClaimedLinks) -> Option<&mut Sender>,
        message: JmsMessage,
    ) -> Result<()> {
        self.offered_bytes += message::footprint(&message);
        if self.overflow.is_some() {
            return Ok(());
        }
        let writer = self.writer.as_mut().ok_or_else(unclaimed)?;
        let mut transaction = writer.take_transaction(&mut self.connection)?;
        let producer = producer(writer).ok_or_else(unclaimed)?;
        let sent = transaction.send(&self.connection.executor, producer, message);
        writer.transaction = Some(transaction);
        sent.or_else(|error| self.note_overflow(error))
    }

    /// If `error` means that the broker is full, this rolls back, and leaves the error to the commit.
    fn note_overflow(&mut self, error: Error) -> Result<()> {
        let Some(&NoRoomAfter(room)) = error.cause_as() else { return Err(error) };
        let measured = Overflow::measure(&mut self.connection, &self.address.destination, room);
        self.overflow = Some(measured.map_err(|_| error)?);
        self.connection.close();
        Ok(())
    }
}

impl ClaimedLinks {
    fn take_transaction(&mut self, connection: &mut Connection) -> Result<JmsTransaction> {
        match self.transaction.take() {
            Some(open) => Ok(open),
            None if connection.is_classic => Ok(JmsTransaction::begin(connection)?.one_at_a_time()),
            None => JmsTransaction::begin(connection),
        }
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
        self.send_to(|writer| Some(&mut writer.producer), message::outgoing(message)?)
    }
}

impl ParkingLot for JmsTarget {
    fn prepare(&mut self) -> Result<()> {
        let writer = self.writer.as_mut().ok_or_else(unclaimed)?;
        writer.parking_producer = Some(self.connection.producer(&self.side_queues.parked)?);
        Ok(())
    }

    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        let piece = message::lasting(to_json(&(key.to_string(), text)), []);
        self.send_to(|writer| writer.parking_producer.as_mut(), piece)
    }

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        self.side_queues.read_parked(&mut self.connection, visit)
    }
}

impl MessageTarget for JmsTarget {
    fn describe(&self) -> TargetInfo {
        let identity = self.address.destination.to_string();
        let commit_policy = history::of(&self.name, overflow::commit_policy);
        TargetInfo {
            address: self.address.to_string(),
            identity,
            commit_policy,
            ..TargetInfo::default()
        }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(self.side_queues.first_checkpoint(&mut self.connection)?.unwrap_or_default())
    }

    fn lease(&mut self) -> Result<Lease> {
        let client_id = format!("afterimage.writer.{}", self.name);
        let Some(connection) = self.connection.reopen_exclusively(&client_id)? else {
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
        let policy = FullPolicy::of(&self.address.destination, &self.connection)?;
        self.admit(&policy, &checkpoint)?;
        if matches!(policy, FullPolicy::Unknown) && checkpoint.pipeline_id()?.is_none() {
            tracing::warn!(
                "the broker does not say whether it drops messages when {} is full; see that \
                 neither its address-full-policy nor its page-full-policy is DROP",
                self.address.destination
            );
        }
        self.writer =
            Some(ClaimedLinks { producer, parking_producer: None, held, transaction: None });
        Ok(checkpoint)
    }

    fn commit(&mut self, updates: Updates) -> Result<()> {
        if self.overflow.is_none() {
            let writer = self.writer.as_mut().ok_or_else(unclaimed)?;
            let transaction = writer.take_transaction(&mut self.connection)?;
            writer.held.checkpoint.update(updates);
            let committed = writer.held.commit(transaction, &self.connection.executor);
            committed.or_else(|error| self.note_overflow(error))?;
        }
        let size = std::mem::take(&mut self.offered_bytes);
        history::of(&self.name, |history| match &self.overflow {
            Some(overflow) => Err(overflow.verdict(size, &self.address, history)),
            None => {
                // Each attempt may begin with a commit of the checkpoint alone.
                history.room_at_last_overflow.take_if(|_| size > 0);
                Ok(())
            }
        })
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.side_queues.clear(&mut self.connection)
    }
}
