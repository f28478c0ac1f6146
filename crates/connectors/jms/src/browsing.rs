//! Browses a queue of our own, and adds or removes single messages.

use std::time::Duration;

use afterimage_model::{Error, Result};
use fe2o3_amqp::Receiver;
use fe2o3_amqp::link::delivery::DeliveryInfo;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::address::Destination;
use crate::connection::{Connection, Executor};
use crate::message::{self, Content, JmsMessage};
use crate::transaction::JmsTransaction;

const PROBE: &str = "probe";
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns the probe that marked the end, as the broker delivered it.
pub(crate) fn browse(
    connection: &mut Connection,
    queue: &Destination,
    mut visit: impl FnMut(JmsMessage) -> Result<()>,
) -> Result<JmsMessage> {
    browse_with_probes(
        connection,
        queue,
        |found| if is_probe(&found) { Ok(()) } else { visit(found) },
    )
}

/// Sends no probe, and takes so much `silence` for the end of the queue.
pub(crate) fn browse_until_silent(
    connection: &mut Connection,
    queue: &Destination,
    silence: Duration,
) -> Result<Vec<JmsMessage>> {
    let (mut browser, mut messages) = (connection.browser(queue)?, Vec::new());
    let executor = &connection.executor;
    loop {
        executor.wait(browser.set_credit(1))?;
        let Some(found) = executor.wait_for(silence, browser.recv::<Content>())? else { break };
        messages.extend(Some(found.into_parts().1).filter(|found| !is_probe(found)));
    }
    // The reply shows that the silence was not that of a dead connection.
    executor.wait(browser.close()).map(|()| messages)
}

/// Takes away the probes of copies that were killed while they browsed.
pub(crate) fn remove_probes(connection: &mut Connection, queue: &Destination) -> Result<()> {
    let mut ids = Vec::new();
    browse_with_probes(connection, queue, |found| {
        ids.extend(message::property(&found, PROBE).map(str::to_owned));
        Ok(())
    })?;
    ids.iter().try_for_each(|id| remove_one(connection, queue, PROBE, id).map(drop))
}

fn browse_with_probes(
    connection: &mut Connection,
    queue: &Destination,
    mut visit: impl FnMut(JmsMessage) -> Result<()>,
) -> Result<JmsMessage> {
    // Silence would not prove that the queue has ended, so this sends a probe and reads up to it.
    let id = Uuid::new_v4().to_string();
    let end_id = send_alone(connection, queue, probe(&id))?;
    let mut browser = connection.browser(queue)?;
    loop {
        let (_, found) = next(&connection.executor, &mut browser)?;
        if message::id_of(&found) == end_id {
            break;
        }
        visit(found)?;
    }
    connection.executor.wait(browser.close())?;

    let mut consumer = connection.selective_consumer(queue, format!("{PROBE} = '{id}'"))?;
    let (delivery, probe) = next(&connection.executor, &mut consumer)?;
    connection.executor.wait(consumer.accept(delivery))?;
    connection.executor.wait(consumer.close()).map(|()| probe)
}

/// Takes the message whose `property` has this value off the queue, and returns whether there was
/// one. That is done in a transaction, so that the broker says when the removal is durable.
pub(crate) fn remove_one(
    connection: &mut Connection,
    queue: &Destination,
    property: &str,
    value: &str,
) -> Result<bool> {
    let selector = format!("{property} = '{}'", value.replace('\'', "''"));
    let mut consumer = connection.selective_consumer(queue, selector)?;
    connection.executor.wait(consumer.set_credit(1))?;
    let found = connection.executor.wait_for(REMOVAL_TIMEOUT, consumer.recv::<Content>())?;
    let was_there = found.is_some();
    if let Some(found) = found {
        let transaction = JmsTransaction::begin(connection)?;
        transaction.acknowledge(&connection.executor, &mut consumer, found.into_parts().0)?;
        transaction.commit(&connection.executor)?;
    }
    connection.executor.wait(consumer.close()).map(|()| was_there)
}

/// An empty message that marks the end of a queue.
pub(crate) fn probe(id: &str) -> JmsMessage {
    message::lasting(String::new(), [(PROBE, id.to_owned())])
}

fn is_probe(message: &JmsMessage) -> bool {
    message::property(message, PROBE).is_some()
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

pub(crate) fn next(
    executor: &Executor,
    consumer: &mut Receiver,
) -> Result<(DeliveryInfo, JmsMessage)> {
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

#[cfg(test)]
mod tests {
    use afterimage_settings::Settings;
    use afterimage_testbed::jms::Broker;

    use super::*;
    use crate::address::{Address, SETTINGS};

    #[test]
    fn probes_that_were_left_behind_are_removed_and_nothing_else() {
        let settings = Settings::new(&[SETTINGS, afterimage_engine::SETTINGS].concat());
        for broker in [Broker::Classic, Broker::Artemis] {
            let queue = broker.unique_queue();
            let address = Address::new(&queue.url(), &settings).unwrap();
            let connection = &mut Connection::open(&address, &address.brokers[0]).unwrap();
            for message in [probe("first"), message::lasting("kept".into(), []), probe("second")] {
                send_alone(connection, &address.destination, message).unwrap();
            }
            remove_probes(connection, &address.destination).unwrap();
            let left = Vec::from_iter(queue.receive_all().into_iter().map(|it| it.text));
            assert_eq!(left, ["kept"]);
        }
    }
}
