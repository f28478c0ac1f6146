//! Keeps ActiveMQ Classic's redeliveries in the order of its queue.
//!
//! Classic keeps a list of the messages that readers have left unacknowledged. A reader that takes
//! only the start of that list and then goes has those messages put back at its end, so the list is
//! rotated. A browser still sees the queue's own order. So each reader compares its first new
//! message with what a browser sees, and if they differ it rotates the list back by the same means.

use std::collections::HashSet;

use afterimage_model::{Error, Result};
use fe2o3_amqp::Receiver;

use crate::address::Destination;
use crate::browsing::next;
use crate::connection::{Connection, Executor};
use crate::message;

/// Until the check is made, the reader must ask for one message at a time. If it took messages from
/// beyond the end of a rotated list, no rotation could put them back in order.
pub(crate) struct OrderCheck {
    queue: Destination,
    /// The ids of the messages that this reader has had.
    received: HashSet<String>,
}

impl OrderCheck {
    /// `None` for topics and other brokers, which put messages back in their places.
    pub fn if_needed(destination: &Destination, beside: &Connection) -> Result<Option<Self>> {
        let is_needed = !destination.is_topic && beside.ask_whether_classic()? == Some(true);
        Ok(is_needed.then(|| Self { queue: destination.clone(), received: HashSet::new() }))
    }

    /// Notes a message that is not to be applied: a marker, or one that the target has.
    pub fn pass_over(&mut self, id: &str) {
        self.received.insert(id.to_owned());
    }

    /// The id of a message that should have come before the one with this `id`, if there is one.
    pub fn overtaken_by(&self, id: &str, connection: &mut Connection) -> Result<Option<String>> {
        let mut browser = connection.browser(&self.queue)?;
        // Classic's browsers also see what readers hold, so this ends at `id` at the latest.
        let first = loop {
            let found = message::id_of(&next(&connection.executor, &mut browser)?.1);
            if let Some(found) = found.filter(|found| !self.received.contains(found)) {
                break found;
            }
        };
        connection.executor.wait(browser.close())?;
        Ok((first != id).then_some(first))
    }

    /// Rotates the list until the message `first` is at its start, and returns the error that has
    /// the pipeline read again. Wherever this is interrupted, the next reader can do the same.
    pub fn restore(&self, first: &str, reader: Receiver, connection: &mut Connection) -> Error {
        self.rotate_to(first, reader, connection).err().unwrap_or_else(|| {
            Error::transient(format!(
                "the broker was redelivering {} out of order, which has been put right",
                self.queue
            ))
            .fix("run again")
        })
    }

    fn rotate_to(&self, first: &str, reader: Receiver, connection: &mut Connection) -> Result<()> {
        // This leaves `first` at the end of the list, and the next pass counts what is before it.
        read_through(first, reader, &connection.executor)?;
        let counter = connection.consumer(&self.queue, "count")?;
        let before = read_through(first, counter, &connection.executor)?;
        let mut mover = connection.consumer(&self.queue, "move")?;
        for _ in 0..before {
            next(&connection.executor, &mut mover)?;
        }
        connection.executor.wait(mover.close())
    }
}

/// Takes messages up to the one with `id`, gives them all back, and returns how many came before it.
fn read_through(id: &str, mut consumer: Receiver, executor: &Executor) -> Result<usize> {
    let mut before = 0;
    while message::id_of(&next(executor, &mut consumer)?.1).as_deref() != Some(id) {
        before += 1;
    }
    executor.wait(consumer.close()).map(|()| before)
}
