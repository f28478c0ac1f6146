//! The three queues that a target keeps beside its destination.
//!
//! The *checkpoint* queue has one message, which each transaction consumes and replaces. It looks
//! empty while anyone holds that message, so it cannot say whether a pipeline is new. The
//! *pipeline* queue can: the first checkpoints are sent there too, and are only ever browsed. The
//! *parked* queue holds the pieces of parked records, which are also only browsed.

use std::time::Duration;

use afterimage_engine::parking::Visitor;
use afterimage_engine::{Checkpoint, to_json};
use afterimage_model::{Error, Result};
use fe2o3_amqp::link::delivery::DeliveryInfo;
use fe2o3_amqp::{Receiver, Sender};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::address::Destination;
use crate::connection::{Connection, Executor};
use crate::message::{self, Content, JmsMessage};
use crate::transaction::JmsTransaction;

const HOLDER_TIMEOUT: Duration = Duration::from_secs(5);
const BROWSE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct SideQueues {
    checkpoint: Destination,
    pipeline: Destination,
    pub parked: Destination,
}

impl SideQueues {
    pub fn new(name: &str) -> Self {
        let queue = |role| Destination::queue(format!("afterimage.{role}.{name}"));
        Self {
            checkpoint: queue("checkpoint"),
            pipeline: queue("pipeline"),
            parked: queue("parked"),
        }
    }

    /// An early checkpoint, which says which pipeline owns the name. `None` if the pipeline is new.
    pub fn first_checkpoint(&self, connection: &mut Connection) -> Result<Option<Checkpoint>> {
        let mut last = None;
        browse(connection, &self.pipeline, |found| {
            last = Some(parse(found, &self.pipeline)?);
            Ok(())
        })?;
        Ok(last)
    }

    /// The latest checkpoint, unless a writer holds it. A browser takes nothing off the queue.
    pub fn browse_checkpoint(&self, connection: &mut Connection) -> Result<Option<Checkpoint>> {
        let mut browser = connection.browser(&self.checkpoint)?;
        connection.executor.wait(browser.set_credit(1))?;
        let found = connection.executor.wait_for(BROWSE_TIMEOUT, browser.recv::<Content>())?;
        connection.executor.wait(browser.close())?;
        found.map(|found| parse(found.into_parts().1, &self.checkpoint)).transpose()
    }

    pub fn read_parked(&self, connection: &mut Connection, visit: &mut Visitor) -> Result<()> {
        browse(connection, &self.parked, |found| {
            let (key, text): (String, Option<String>) = parse(found, &self.parked)?;
            visit(key.parse()?, text.as_deref())
        })
    }

    /// Empties them all in one transaction.
    pub fn clear(&self, connection: &mut Connection) -> Result<()> {
        // They stay attached until the commit.
        let mut consumers = Vec::new();
        for queue in [&self.checkpoint, &self.pipeline, &self.parked] {
            let end = message::text(String::new(), [("probe", String::new())]);
            let end_id = send_alone(connection, queue, end)?;
            consumers.push((connection.consumer(queue, &queue.name)?, end_id));
        }
        let transaction = JmsTransaction::begin(connection)?;
        for (consumer, end_id) in &mut consumers {
            let mut has_ended = false;
            while !has_ended {
                let (delivery, found) = next(&connection.executor, consumer)?;
                transaction.acknowledge(&connection.executor, consumer, delivery)?;
                has_ended = message::id_of(&found) == *end_id;
            }
        }
        transaction.commit(&connection.executor)
    }
}

/// The checkpoint's message, received and not yet acknowledged, so that nobody else can commit.
pub(crate) struct HeldCheckpoint {
    pub checkpoint: Checkpoint,
    queue: Destination,
    delivery: Option<DeliveryInfo>,
    consumer: Receiver,
    producer: Sender,
    /// Sends to the pipeline queue, until that has a checkpoint with the pipeline's identity.
    announcer: Option<Sender>,
}

impl HeldCheckpoint {
    pub fn take(queues: &SideQueues, connection: &mut Connection) -> Result<Self> {
        let announced = queues.first_checkpoint(connection)?;
        let queue = queues.checkpoint.clone();
        let mut held = Self {
            checkpoint: Checkpoint::default(),
            delivery: None,
            consumer: connection.consumer(&queue, &queue.name)?,
            producer: connection.producer(&queue)?,
            announcer: None,
            queue,
        };
        if announced.is_some() {
            held.wait_for_last(&connection.executor)?;
        }
        if held.checkpoint.pipeline_id()?.is_none() {
            held.announcer = Some(connection.producer(&queues.pipeline)?);
        }
        // An empty commit finds any second checkpoint on the queue before data is sent.
        held.commit(JmsTransaction::begin(connection)?, &connection.executor)?;
        Ok(held)
    }

    fn wait_for_last(&mut self, executor: &Executor) -> Result<()> {
        executor.wait(self.consumer.set_credit(1))?;
        let last = executor.wait_for(HOLDER_TIMEOUT, self.consumer.recv::<Content>())?;
        let (delivery, found) = last.map(|last| last.into_parts()).ok_or_else(|| {
            Error::transient(format!(
                "the checkpoint on {} is held by another, or gone",
                self.queue
            ))
            .fix("stop that queue's other consumer; if it was purged, `afterimage remove`")
        })?;
        (self.checkpoint, self.delivery) = (parse(found, &self.queue)?, Some(delivery));
        Ok(())
    }

    /// Commits `transaction` with the checkpoint as it now stands.
    pub fn commit(&mut self, mut transaction: JmsTransaction, executor: &Executor) -> Result<()> {
        let as_message = || message::text(to_json(&self.checkpoint), []);
        if let Some(announcer) = &mut self.announcer {
            transaction.send(executor, announcer, as_message())?;
        }
        if let Some(delivery) = self.delivery.take() {
            transaction.acknowledge(executor, &mut self.consumer, delivery)?;
        }
        let replacement = as_message();
        let id = message::id_of(&replacement);
        transaction.send(executor, &mut self.producer, replacement)?;
        transaction.commit(executor)?;
        if self.checkpoint.pipeline_id()?.is_some() {
            self.announcer = None;
        }

        let (delivery, found) = next(executor, &mut self.consumer)?;
        if message::id_of(&found) != id {
            return Err(Error::new(format!("{} holds two checkpoints", self.queue))
                .fix("find what else sends to it, and start again after `afterimage remove`"));
        }
        self.delivery = Some(delivery);
        Ok(())
    }
}

pub(crate) fn browse(
    connection: &mut Connection,
    queue: &Destination,
    mut visit: impl FnMut(JmsMessage) -> Result<()>,
) -> Result<()> {
    // Silence would not prove that the queue has ended, so this sends a probe and reads up to it.
    let probe = Uuid::new_v4().to_string();
    let end = message::text(String::new(), [("probe", probe.clone())]);
    let end_id = send_alone(connection, queue, end)?;
    let mut browser = connection.browser(queue)?;
    loop {
        let (_, found) = next(&connection.executor, &mut browser)?;
        if message::id_of(&found) == end_id {
            break;
        }
        if !is_probe(&found) {
            visit(found)?;
        }
    }
    connection.executor.wait(browser.close())?;

    let mut consumer = connection.selective_consumer(queue, format!("probe = '{probe}'"))?;
    let (delivery, _) = next(&connection.executor, &mut consumer)?;
    connection.executor.wait(consumer.accept(delivery))?;
    connection.executor.wait(consumer.close())
}

pub(crate) fn is_probe(message: &JmsMessage) -> bool {
    message.application_properties.as_ref().is_some_and(|all| all.contains_key("probe"))
}

/// Returns the message's id.
pub(crate) fn send_alone(
    connection: &mut Connection,
    queue: &Destination,
    message: JmsMessage,
) -> Result<Option<String>> {
    let id = message::id_of(&message);
    let mut producer = connection.producer(queue)?;
    let mut transaction = JmsTransaction::begin(connection)?;
    transaction.send(&connection.executor, &mut producer, message)?;
    transaction.commit(&connection.executor)?;
    connection.executor.wait(producer.close())?;
    Ok(id)
}

fn next(executor: &Executor, consumer: &mut Receiver) -> Result<(DeliveryInfo, JmsMessage)> {
    if consumer.credit() == 0 {
        executor.wait(consumer.set_credit(1))?;
    }
    Ok(executor.wait(consumer.recv::<Content>())?.into_parts())
}

pub(crate) fn parse<T: DeserializeOwned>(found: JmsMessage, queue: &Destination) -> Result<T> {
    let body = message::body_of(found).ok();
    body.and_then(|(body, _)| serde_json::from_slice(&body).ok()).ok_or_else(|| {
        Error::new(format!("{queue} holds a message that the pipeline did not put there"))
            .fix("delete that message with the broker's console")
    })
}
