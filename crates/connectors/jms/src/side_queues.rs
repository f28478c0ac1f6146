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

use crate::address::Destination;
use crate::browsing::{browse, next, parse, probe, send_alone};
use crate::connection::{Connection, Executor};
use crate::history;
use crate::message::{self, Content, JmsMessage};
use crate::transaction::JmsTransaction;

const HOLDER_TIMEOUT: Duration = Duration::from_secs(5);
const BROWSE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct SideQueues {
    name: String,
    checkpoint: Destination,
    pipeline: Destination,
    pub parked: Destination,
}

impl SideQueues {
    pub fn new(name: &str) -> Self {
        let queue = |role| Destination::queue(format!("afterimage.{role}.{name}"));
        Self {
            name: name.to_owned(),
            checkpoint: queue("checkpoint"),
            pipeline: queue("pipeline"),
            parked: queue("parked"),
        }
    }

    /// An early checkpoint, which says which pipeline owns the name. `None` if the pipeline is new.
    pub fn first_checkpoint(&self, connection: &mut Connection) -> Result<Option<Checkpoint>> {
        let found = match self.announcement(connection)?.0 {
            // The pipeline queue may have been purged, and the next claim fills it again.
            None => self.browse_checkpoint(connection)?,
            announced => announced,
        };
        let has_seen = history::of(&self.name, |history| {
            history.has_seen_checkpoint |= found.is_some();
            history.has_seen_checkpoint
        });
        if has_seen && found.is_none() {
            return Err(Error::transient(format!(
                "{} has no checkpoint on {}, so it has lost its store or is another broker",
                connection.broker, self.checkpoint
            ))
            .fix("bring back the broker that has it, or start afresh after `afterimage remove`"));
        }
        Ok(found)
    }

    /// The last checkpoint on the pipeline queue, and the probe that marked the queue's end.
    fn announcement(
        &self,
        connection: &mut Connection,
    ) -> Result<(Option<Checkpoint>, JmsMessage)> {
        let mut last = None;
        let probe = browse(connection, &self.pipeline, |found| {
            last = Some(parse(found, &self.pipeline)?);
            Ok(())
        })?;
        Ok((last, probe))
    }

    /// As [`SideQueues::announcement`], with a warning if the broker would let it expire.
    pub fn check_announcement(&self, connection: &mut Connection) -> Result<Option<Checkpoint>> {
        let (announced, probe) = self.announcement(connection)?;
        if message::will_expire(&probe) {
            tracing::warn!(
                "the broker lets messages on {} expire, so a pipeline that stays stopped would \
                 lose its checkpoint; lift max-expiry-delay for afterimage.#",
                self.pipeline
            );
        }
        Ok(announced)
    }

    /// The latest checkpoint, unless a writer holds it. A browser takes nothing off the queue.
    pub fn browse_checkpoint(&self, connection: &mut Connection) -> Result<Option<Checkpoint>> {
        let found = self.browse_checkpoints(connection, &[BROWSE_TIMEOUT])?.pop();
        found.map(|found| parse(found, &self.checkpoint)).transpose()
    }

    /// Fails as a claim would, unless there is just one checkpoint. No writer may be running.
    pub fn require_one_checkpoint(&self, connection: &mut Connection) -> Result<()> {
        match self.browse_checkpoints(connection, &[HOLDER_TIMEOUT, BROWSE_TIMEOUT])?.len() {
            0 => Err(missing_checkpoint(&self.checkpoint)),
            1 => Ok(()),
            _ => Err(two_checkpoints(&self.checkpoint)),
        }
    }

    /// At most one message for each of `timeouts`.
    fn browse_checkpoints(
        &self,
        connection: &mut Connection,
        timeouts: &[Duration],
    ) -> Result<Vec<JmsMessage>> {
        let (mut browser, mut messages) = (connection.browser(&self.checkpoint)?, Vec::new());
        let executor = &connection.executor;
        for timeout in timeouts {
            executor.wait(browser.set_credit(1))?;
            let Some(found) = executor.wait_for(*timeout, browser.recv::<Content>())? else {
                break;
            };
            messages.push(found.into_parts().1);
        }
        executor.wait(browser.close()).map(|()| messages)
    }

    pub fn read_parked(&self, connection: &mut Connection, visit: &mut Visitor) -> Result<()> {
        browse(connection, &self.parked, |found| {
            let (key, text): (String, Option<String>) = parse(found, &self.parked)?;
            visit(key.parse()?, text.as_deref())
        })
        .map(drop)
    }

    /// Empties them all in one transaction.
    pub fn clear(&self, connection: &mut Connection) -> Result<()> {
        // They stay attached until the commit.
        let mut consumers = Vec::new();
        for queue in [&self.checkpoint, &self.pipeline, &self.parked] {
            let end_id = send_alone(connection, queue, probe(""))?;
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
        let is_announced = queues.check_announcement(connection)?.is_some();
        let queue = queues.checkpoint.clone();
        let mut held = Self {
            checkpoint: Checkpoint::default(),
            delivery: None,
            consumer: connection.consumer(&queue, &queue.name)?,
            producer: connection.producer(&queue)?,
            announcer: None,
            queue,
        };
        if is_announced || history::of(&queues.name, |history| history.has_seen_checkpoint) {
            held.wait_for_last(&connection.executor)?;
        }
        if !is_announced || held.checkpoint.pipeline_id()?.is_none() {
            held.announcer = Some(connection.producer(&queues.pipeline)?);
        }
        // An empty commit finds any second checkpoint on the queue before data is sent.
        held.commit(JmsTransaction::begin(connection)?, &connection.executor)?;
        history::of(&queues.name, |history| history.has_seen_checkpoint = true);
        Ok(held)
    }

    fn wait_for_last(&mut self, executor: &Executor) -> Result<()> {
        executor.wait(self.consumer.set_credit(1))?;
        let last = executor.wait_for(HOLDER_TIMEOUT, self.consumer.recv::<Content>())?;
        let (delivery, found) = last.ok_or_else(|| missing_checkpoint(&self.queue))?.into_parts();
        (self.checkpoint, self.delivery) = (parse(found, &self.queue)?, Some(delivery));
        Ok(())
    }

    /// Commits `transaction` with the checkpoint as it now stands.
    pub fn commit(&mut self, mut transaction: JmsTransaction, executor: &Executor) -> Result<()> {
        let as_message = || message::lasting(to_json(&self.checkpoint), []);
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
            return Err(two_checkpoints(&self.queue));
        }
        self.delivery = Some(delivery);
        Ok(())
    }
}

fn missing_checkpoint(queue: &Destination) -> Error {
    Error::transient(format!("the checkpoint on {queue} is held by another, or gone"))
        .fix("stop that queue's other consumer; if it was purged, `afterimage remove`")
}

fn two_checkpoints(queue: &Destination) -> Error {
    Error::new(format!("{queue} holds two checkpoints"))
        .fix("find what else sends to it, and start again after `afterimage remove`")
}
