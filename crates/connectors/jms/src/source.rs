//! A queue or a durable subscription as a source.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::ProposedRun;
use afterimage_engine::transport::{Arrival, Delivery, Location, MessageSource};
use afterimage_engine::{Bound, Options, Outlet, SourceInfo, Start, Update};
use afterimage_model::message::{Message, RecordMetadata};
use afterimage_model::{Error, ErrorKind, Result};

use fe2o3_amqp::Receiver;
use fe2o3_amqp::link::delivery::DeliveryInfo;

use crate::address::Address;
use crate::connection::Connection;
use crate::error::too_full_to_tell;
use crate::message::{self, Content, JmsMessage};
use crate::queue_marker::{self, QueueMarker};
use crate::receipts::{Receipt, Receipts};
use crate::redelivery_order::OrderCheck;
use crate::store_marker::StoreMarker;
use crate::transaction::JmsTransaction;
use crate::{failover, history};

const SUBSCRIPTION: &str = "afterimage";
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
    store_marker: StoreMarker,
    store_id: Option<String>,
    /// Whether this run has had the broker discard a message.
    has_taken: bool,
    queue_marker: QueueMarker,
    /// They are committed even if no message comes, so the next run knows that this one subscribed.
    first_updates: Vec<Update>,
    /// `None` once the redeliveries have passed.
    order_check: Option<OrderCheck>,
    receipts: Receipts,
    unacknowledged: VecDeque<Held>,
    body: Vec<u8>,
    metadata: RecordMetadata,
    once: bool,
    waited: Duration,
}

/// A message that is not yet acknowledged.
struct Held {
    id: String,
    receipt: Receipt,
    delivery: DeliveryInfo,
}

impl JmsSource {
    pub fn connect(at: &Endpoint) -> Result<Self> {
        let address = Address::new(at.address, at.settings)?;
        Ok(Self {
            connection: failover::connect(&address)?,
            consumer: None,
            name: at.options.name.clone(),
            partition: address.destination.to_string().into(),
            location_prefix: format!("{address}, message").into(),
            queue_marker: QueueMarker::new(
                &address.destination,
                at.settings.switch(&queue_marker::SETTING),
            ),
            store_marker: StoreMarker::new(&at.options.name, &address.destination),
            store_id: None,
            has_taken: false,
            first_updates: Vec::new(),
            address,
            order_check: None,
            receipts: Receipts::default(),
            unacknowledged: VecDeque::new(),
            body: Vec::new(),
            metadata: RecordMetadata::default(),
            once: false,
            waited: Duration::ZERO,
        })
    }

    /// Takes the reader's client id, or returns false if another has it. A queue has one reader,
    /// since two would each get part of it. A topic has one for each pipeline.
    fn become_reader(&mut self) -> Result<bool> {
        let destination = &self.address.destination;
        let mut client_id = format!("afterimage.reader.{}", destination.name);
        if destination.is_topic {
            client_id = format!("{client_id}.{}", self.name);
        }
        let exclusive = self.connection.reopen_exclusively(&client_id)?;
        Ok(exclusive.map(|connection| self.connection = connection).is_some())
    }

    fn require_reader(&mut self) -> Result<()> {
        if !self.become_reader()? {
            return Err(Error::transient(format!("another pipeline is reading {}", self.address))
                .fix("stop it, or give each pipeline a queue of its own"));
        }
        std::thread::sleep(HANDOVER);
        Ok(())
    }

    /// Attaches to the subscription that an earlier run made. If that is gone, none is made.
    fn resume_subscription(&mut self) -> Result<()> {
        let subscription = self.connection.existing_subscription(SUBSCRIPTION)?;
        self.consumer = Some(subscription.ok_or_else(|| {
            Error::gap(format!(
                "the pipeline's subscription to {} is gone, with what was sent since it last ran",
                self.address
            ))
            .fix("pass --accept-gap to subscribe again, and go on without those messages")
        })?);
        Ok(())
    }

    /// Looks for the gaps that [`MessageSource::open`] would report, and takes no message.
    pub fn check(&mut self, run: &ProposedRun) -> Result<()> {
        refuse_bounds(run.options)?;
        if self.address.brokers.len() > 1 {
            self.store_marker.check_rights(&self.connection)?;
        }
        if self.queue_marker.is_wanted {
            self.connection.producer(&self.address.destination)?;
        }
        let Some(checkpoint) = run.checkpoint.filter(|_| !run.options.accept_gap) else {
            return Ok(());
        };
        self.store_marker.verify(&self.connection, checkpoint)?;
        let has_subscribed =
            self.address.destination.is_topic && checkpoint.pipeline_id()?.is_some();
        // A pipeline that is running has its subscription, and holds its marker.
        if !((has_subscribed || self.queue_marker.is_wanted) && self.become_reader()?) {
            Ok(())
        } else if has_subscribed {
            self.resume_subscription()
        } else {
            match self.queue_marker.verify(&mut self.connection, checkpoint) {
                Err(error) if error.kind() == ErrorKind::Gap && self.may_withhold_messages() => {
                    Err(too_full_to_tell(&format!("whether the marker is on {}", self.address)))
                }
                verified => verified,
            }
        }
    }

    /// Fails if the target has lost messages that the broker has discarded, as when a standby that
    /// was behind is promoted. Only this process knows that, so it takes the store's marker away,
    /// and later runs find a gap too.
    fn require_acknowledged(&mut self) -> Result<()> {
        let acknowledged = history::of(&self.name, |history| history.acknowledged);
        let lost = acknowledged.saturating_sub(self.receipts.last_number);
        if lost == 0 {
            return Ok(());
        }
        self.store_marker.remove(&self.connection, None)?;
        Err(Error::gap(format!(
            "there is a gap: the target was restored or failed over, and has lost {lost} of the \
             messages that {} no longer holds",
            self.address
        ))
        .fix("have those sent again if you can, and pass --accept-gap to go on"))
    }

    /// False for a message that `is_new` and has overtaken another. It will then come again in its
    /// turn, as will all that this reader held.
    fn is_in_turn(&mut self, id: &str, found: &JmsMessage, is_new: bool) -> Result<bool> {
        let Some(check) = &mut self.order_check else { return Ok(true) };
        if !is_new {
            check.pass_over(id);
        } else if let Some(due) = check.overtaken_by(id, &mut self.connection)? {
            let reader = self.consumer.take().ok_or_else(unopened)?;
            check.put_first(due, reader, &mut self.connection)?;
            self.queue_marker.give_back();
            for held in self.unacknowledged.drain(..) {
                self.receipts.give_back(held.id, held.receipt);
            }
            self.consumer =
                Some(self.connection.consumer(&self.address.destination, SUBSCRIPTION)?);
            return Ok(false);
        } else if check.ends_with(found, &self.connection.executor)? {
            self.order_check = None;
        }
        Ok(true)
    }

    /// Classic loads no message from its store while its memory is full.
    fn may_withhold_messages(&self) -> bool {
        self.connection.is_classic && self.store_marker.is_full
    }

    /// What `--once` makes of silence.
    fn end(&self) -> Result<Arrival<'static>> {
        if self.may_withhold_messages() || self.queue_marker.is_awaited() {
            return Err(too_full_to_tell(&format!("whether all of {} has come", self.address)));
        }
        Ok(Arrival::End)
    }

    /// Makes sure that this is the broker's store of earlier runs, and marks it for later ones.
    fn mark_store(&mut self, start: &Start) -> Result<Option<String>> {
        let recorded = StoreMarker::recorded(&start.checkpoint)?;
        if recorded.is_some() {
            match self.store_marker.verify(&self.connection, &start.checkpoint) {
                Err(error)
                    if start.options.accept_gap
                        && (error.kind() == ErrorKind::Gap || self.store_marker.is_full) => {}
                verified => return verified.map(|()| recorded),
            }
        } else if !start.is_new && self.address.brokers.len() > 1 {
            tracing::warn!(
                "the pipeline has left no marker yet, so {} is taken to be the broker that it read",
                self.connection.broker
            );
        }
        self.store_marker.place(&self.connection, &self.address)
    }
}

fn refuse_bounds(options: &Options) -> Result<()> {
    if options.from != Bound::Earliest || options.until.is_some() {
        return Err(Error::usage("JMS keeps no log in which to start or stop at a place")
            .fix("leave out --from and --until"));
    }
    Ok(())
}

fn unopened() -> Error {
    Error::new("the JMS source was read before it was opened")
}

impl MessageSource for JmsSource {
    fn describe(&self) -> SourceInfo {
        let identity = format!("jms:{}", self.address.destination);
        SourceInfo { address: self.address.to_string(), identity, replayable: true }
    }

    fn keeps_messages(&self) -> bool {
        false
    }

    fn open(&mut self, start: &Start) -> Result<()> {
        refuse_bounds(&start.options)?;
        self.require_reader()?;
        if start.target.has_no_checkpoint {
            tracing::warn!("each message that is printed is taken off the broker for good");
            self.queue_marker.is_wanted = false;
        } else {
            self.store_id = self.mark_store(start)?;
            self.first_updates = vec![StoreMarker::entry(&self.store_id)];
        }
        self.once = start.options.once;
        self.receipts = Receipts::new(&start.checkpoint)?;
        self.require_acknowledged()?;
        let accepts_gap = start.options.accept_gap;
        let forgotten = self.queue_marker.open(&self.connection, &start.checkpoint, accepts_gap);
        self.first_updates.extend(forgotten?);
        if self.address.destination.is_topic && !start.is_new && !accepts_gap {
            return self.resume_subscription();
        }
        self.order_check = OrderCheck::if_needed(&self.address.destination, &self.connection);
        self.consumer = Some(self.connection.consumer(&self.address.destination, SUBSCRIPTION)?);
        Ok(())
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        if let Some(position) = self.first_updates.pop() {
            return Ok(Arrival::Progress { partition: self.partition.clone(), position });
        }
        let (executor, consumer) =
            (&self.connection.executor, self.consumer.as_mut().ok_or_else(unopened)?);
        if consumer.credit() == 0 {
            let credit = if self.order_check.is_some() { 1 } else { PREFETCH };
            executor.wait(consumer.set_credit(credit))?;
        }
        let asked = Instant::now();
        let Some(delivery) = executor.wait_for(RECEIVE_TIMEOUT, consumer.recv::<Content>())? else {
            self.waited += asked.elapsed();
            let caught_up = self.waited > QUIET;
            return if caught_up && self.once {
                self.end()
            } else {
                Ok(Arrival::Idle { caught_up })
            };
        };
        self.waited = Duration::ZERO;
        let (delivery, found) = delivery.into_parts();
        let id = message::id_of(&found).ok_or_else(|| {
            Error::new(format!("{}: a message has no id to know it again by", self.address))
                .fix("have the producer send message ids, and move that message off the queue")
        })?;
        let known = self.receipts.recognise(&id);
        if !self.is_in_turn(&id, &found, known.is_none() && !QueueMarker::is_one(&found))? {
            return Ok(Arrival::Idle { caught_up: false });
        }
        if QueueMarker::is_one(&found) {
            return Ok(match self.queue_marker.receive(id, delivery)? {
                Some(position) => Arrival::Progress { partition: self.partition.clone(), position },
                None => Arrival::Idle { caught_up: false },
            });
        }
        if let Some(receipt) = known {
            self.unacknowledged.push_back(Held { id, receipt, delivery });
            return Ok(Arrival::Idle { caught_up: false });
        }
        self.queue_marker.require_found()?;
        let (receipt, update) = self.receipts.issue(&id);
        let location = Location { prefix: self.location_prefix.clone(), number: receipt.number };
        self.unacknowledged.push_back(Held { id, receipt, delivery });
        self.metadata.timestamp = message::timestamp_of(&found);
        let is_binary;
        (self.body, is_binary) = message::body_of(found).map_err(|error| error.at(&location))?;
        let metadata = Some(&self.metadata);
        let message = Message { body: &self.body, is_binary, metadata, ..Message::default() };
        Ok(Arrival::Message(Delivery::new(self.partition.clone(), message, location, Some(update))))
    }

    fn acknowledge(&mut self, outlet: &mut Outlet, is_last: bool) -> Result<()> {
        let outstanding = self.unacknowledged.len();
        let is_due = outstanding > 0 && (is_last || outstanding.is_multiple_of(WINDOW));
        if is_due || (is_last && self.queue_marker.has_old()) {
            outlet.wait_until_committed()?;
        }
        let mut committed = 0;
        while committed < outstanding
            && self.unacknowledged[committed].receipt.is_committed(outlet)?
        {
            committed += 1;
        }
        let spent_markers = self.queue_marker.take_spent(outlet)?;
        if committed == 0 && spent_markers.is_empty() {
            return Ok(());
        }
        if committed > 0 && !self.has_taken {
            // The other targets that have read under this name will never get these messages.
            self.store_marker.remove(&self.connection, self.store_id.as_deref())?;
            self.has_taken = true;
        }
        // Only in a transaction does the broker confirm an acknowledgement.
        let transaction = JmsTransaction::begin(&mut self.connection)?;
        let (executor, consumer) =
            (&self.connection.executor, self.consumer.as_mut().ok_or_else(unopened)?);
        let (receipts, deliveries): (Vec<_>, Vec<_>) = self
            .unacknowledged
            .drain(..committed)
            .map(|held| (held.receipt, held.delivery))
            .unzip();
        for delivery in spent_markers.into_iter().chain(deliveries) {
            transaction.acknowledge(executor, consumer, delivery)?;
        }
        let last = receipts.iter().map(|receipt| receipt.number).max().unwrap_or_default();
        history::of(&self.name, |history| history.acknowledged = history.acknowledged.max(last));
        transaction.commit(executor)?;
        receipts.into_iter().for_each(|receipt| self.receipts.retire(receipt));
        Ok(())
    }

    fn remove(&mut self) -> Result<Vec<String>> {
        if self.queue_marker.is_wanted {
            self.require_reader()?;
            self.queue_marker.remove(&mut self.connection)?;
        }
        if !self.address.destination.is_topic {
            return self.store_marker.clear(&self.connection).map(|()| Vec::new());
        }
        self.require_reader()?;
        self.store_marker.clear(&self.connection)?;
        let subscription = self.connection.consumer(&self.address.destination, SUBSCRIPTION)?;
        self.connection.executor.wait(subscription.close())?;
        Ok(vec![format!("the subscription to {}", self.address)])
    }
}
