//! A queue or a durable subscription as a source.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_engine::connector::Endpoint;
use afterimage_engine::transport::{Arrival, Delivery, Location, MessageSource};
use afterimage_engine::{Bound, Outlet, SourceInfo, Start};
use afterimage_model::message::Message;
use afterimage_model::{Error, Result};

use fe2o3_amqp::Receiver;
use fe2o3_amqp::link::delivery::DeliveryInfo;

use crate::address::Address;
use crate::connection::Connection;
use crate::message::{self, Content};
use crate::receipts::{Receipt, Receipts};
use crate::transaction::JmsTransaction;

const PREFETCH: u32 = 64;
/// Reading waits for the target after this many messages, which keeps the checkpoint small.
const WINDOW: usize = 256;
const RECEIVE_TIMEOUT: Duration = Duration::from_millis(20);
/// The silence that `--once` takes for the end of a queue.
const QUIET: Duration = Duration::from_secs(3);
/// Artemis frees a dead reader's client id a moment before it puts that reader's messages back.
const HANDOVER: Duration = Duration::from_millis(300);

pub struct JmsSource {
    connection: Connection,
    consumer: Option<Receiver>,
    address: Address,
    name: String,
    partition: Arc<str>,
    location_prefix: Arc<str>,
    receipts: Receipts,
    unacknowledged: VecDeque<(Receipt, DeliveryInfo)>,
    body: Vec<u8>,
    once: bool,
    waited: Duration,
}

impl JmsSource {
    pub fn connect(at: &Endpoint) -> Result<Self> {
        let address = Address::new(at.address, at.settings)?;
        Ok(Self {
            connection: Connection::open(&address)?,
            consumer: None,
            name: at.options.name.clone(),
            partition: address.destination.to_string().into(),
            location_prefix: format!("{address}, message").into(),
            address,
            receipts: Receipts::default(),
            unacknowledged: VecDeque::new(),
            body: Vec::new(),
            once: false,
            waited: Duration::ZERO,
        })
    }

    /// A queue has one reader, since two would each get part of it. A topic has one for each
    /// pipeline.
    fn subscribe(&mut self) -> Result<Receiver> {
        let destination = &self.address.destination;
        let mut client_id = format!("afterimage.reader.{}", destination.name);
        if destination.is_topic {
            client_id = format!("{client_id}.{}", self.name);
        }
        self.connection =
            Connection::open_exclusively(&self.address, &client_id)?.ok_or_else(|| {
                Error::transient(format!("another pipeline is reading {}", self.address))
                    .fix("stop it, or give each pipeline a queue of its own")
            })?;
        std::thread::sleep(HANDOVER);
        self.connection.consumer(destination, "afterimage")
    }
}

fn unopened() -> Error {
    Error::new("the JMS source was read before it was opened")
}

impl MessageSource for JmsSource {
    fn describe(&self) -> SourceInfo {
        let identity = format!("jms:{}", self.address.destination);
        SourceInfo { address: self.address.to_string(), identity, replayable: true }
    }

    fn open(&mut self, start: &Start) -> Result<()> {
        if start.options.from != Bound::Earliest || start.options.until.is_some() {
            return Err(Error::usage("JMS keeps no log in which to start or stop at a place")
                .fix("leave out --from and --until"));
        }
        if start.target.has_no_checkpoint {
            tracing::warn!("each message that is printed is taken off the broker for good");
        }
        self.once = start.options.once;
        self.receipts = Receipts::new(&start.checkpoint)?;
        self.consumer = Some(self.subscribe()?);
        Ok(())
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        let (executor, consumer) =
            (&self.connection.executor, self.consumer.as_mut().ok_or_else(unopened)?);
        if consumer.credit() == 0 {
            executor.wait(consumer.set_credit(PREFETCH))?;
        }
        let asked = Instant::now();
        let Some(delivery) = executor.wait_for(RECEIVE_TIMEOUT, consumer.recv::<Content>())? else {
            self.waited += asked.elapsed();
            let caught_up = self.waited > QUIET;
            return Ok(if caught_up && self.once {
                Arrival::End
            } else {
                Arrival::Idle { caught_up }
            });
        };
        self.waited = Duration::ZERO;
        let (delivery, found) = delivery.into_parts();
        let id = message::id_of(&found).ok_or_else(|| {
            Error::new(format!("{}: a message has no id to know it again by", self.address))
                .fix("have the producer send message ids, and move that message off the queue")
        })?;
        if let Some(receipt) = self.receipts.recognise(&id) {
            self.unacknowledged.push_back((receipt, delivery));
            return Ok(Arrival::Idle { caught_up: false });
        }
        let (receipt, update) = self.receipts.issue(&id);
        let location = Location { prefix: self.location_prefix.clone(), number: receipt.number };
        self.unacknowledged.push_back((receipt, delivery));
        let is_binary;
        (self.body, is_binary) = message::body_of(found).map_err(|error| error.at(&location))?;
        let message = Message { body: &self.body, is_binary, ..Message::default() };
        Ok(Arrival::Message(Delivery {
            partition: self.partition.clone(),
            message,
            location,
            position: Some(update),
        }))
    }

    fn acknowledge(&mut self, outlet: &mut Outlet, is_last: bool) -> Result<()> {
        let outstanding = self.unacknowledged.len();
        if outstanding > 0 && (is_last || outstanding.is_multiple_of(WINDOW)) {
            outlet.wait_until_committed()?;
        }
        let mut committed = 0;
        while committed < outstanding && self.unacknowledged[committed].0.is_committed(outlet)? {
            committed += 1;
        }
        if committed == 0 {
            return Ok(());
        }
        // Only in a transaction does the broker confirm an acknowledgement.
        let transaction = JmsTransaction::begin(&mut self.connection)?;
        let (executor, consumer) =
            (&self.connection.executor, self.consumer.as_mut().ok_or_else(unopened)?);
        let (receipts, deliveries): (Vec<_>, Vec<_>) =
            self.unacknowledged.drain(..committed).unzip();
        for delivery in deliveries {
            transaction.acknowledge(executor, consumer, delivery)?;
        }
        transaction.commit(executor)?;
        receipts.into_iter().for_each(|receipt| self.receipts.retire(receipt));
        Ok(())
    }

    fn remove(&mut self) -> Result<Vec<String>> {
        if !self.address.destination.is_topic {
            return Ok(Vec::new());
        }
        let subscription = self.subscribe()?;
        self.connection.executor.wait(subscription.close())?;
        Ok(vec![format!("the subscription to {}", self.address)])
    }
}
