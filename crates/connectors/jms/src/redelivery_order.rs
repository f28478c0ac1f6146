//! Keeps ActiveMQ Classic's redeliveries in the order of its queue.
//!
//! Classic keeps a list of the messages that readers have left unacknowledged. A reader that takes
//! only the start of that list and then goes has those messages put back at its end, so the list is
//! rotated. A browser still sees the queue's own order. So each reader compares its new messages
//! with what a browser sees, up to the first that is not a redelivery. Where they differ, it rotates
//! the list by the same means, until the message that is due comes first.

use std::collections::HashSet;
use std::time::Duration;

use afterimage_model::{Error, Result};
use fe2o3_amqp::Receiver;

use crate::address::Destination;
use crate::browsing::next;
use crate::connection::{Connection, Executor};
use crate::message::{self, Content, JmsMessage};

/// Ten times what a JMS client takes ahead. It ends the check where a producer marks every message
/// as a redelivery.
const MOST_CHECKED: usize = 10_000;
/// A browser does not see later messages, and may be limited to a few hundred.
const END_OF_BROWSE: Duration = Duration::from_secs(1);

/// While the check lasts, the reader must ask for one message at a time. Messages that it took from
/// beyond the end of a rotated list would join the list out of order, and not as redeliveries.
pub(crate) struct OrderCheck {
    queue: Destination,
    /// The ids of the messages that this reader has had in their turn, or is not to apply.
    received: HashSet<String>,
    /// It keeps step with the reader.
    browser: Option<Receiver>,
    last_put_first: Option<String>,
}

impl OrderCheck {
    /// `None` for topics and other brokers, which put messages back in their places.
    pub fn if_needed(destination: &Destination, connection: &Connection) -> Option<Self> {
        (connection.is_classic && !destination.is_topic).then(|| Self {
            queue: destination.clone(),
            received: HashSet::new(),
            browser: None,
            last_put_first: None,
        })
    }

    /// Notes a message that is not to be applied: a marker, or one that the target has.
    pub fn pass_over(&mut self, id: &str) {
        self.received.insert(id.to_owned());
    }

    /// The id of a message that should have come before the one with this `id`, if there is one.
    pub fn overtaken_by(
        &mut self,
        id: &str,
        connection: &mut Connection,
    ) -> Result<Option<String>> {
        let due = self.next_due(connection)?;
        if due == id {
            self.received.insert(due);
            return Ok(None);
        }
        self.close_browser(&connection.executor)?;
        Ok(Some(due))
    }

    /// Whether the check ends with this message, which has come in its turn.
    pub fn ends_with(&mut self, found: &JmsMessage, executor: &Executor) -> Result<bool> {
        let is_redelivery = found.header.as_ref().is_some_and(|header| header.delivery_count > 0);
        if is_redelivery && self.received.len() < MOST_CHECKED {
            return Ok(false);
        }
        self.close_browser(executor).map(|()| true)
    }

    /// Closes `reader`, which gives back all that it holds, and rotates the list until the message
    /// `due` is at its start. Wherever this is interrupted, the next reader can do the same.
    pub fn put_first(
        &mut self,
        due: String,
        reader: Receiver,
        connection: &mut Connection,
    ) -> Result<()> {
        if self.last_put_first.replace(due.clone()).as_ref() == Some(&due) {
            return Err(Error::transient(format!("{} is delivered out of order", self.queue)).fix(
                "see that it has no other consumer, and that its messages have one priority",
            ));
        }
        // This leaves `due` at the end of the list, and the next pass counts what is before it.
        read_through(&due, reader, &connection.executor)?;
        let counter = connection.consumer(&self.queue, "count")?;
        let before = read_through(&due, counter, &connection.executor)?;
        let mut mover = connection.consumer(&self.queue, "move")?;
        for _ in 0..before {
            next(&connection.executor, &mut mover)?;
        }
        tracing::warn!(
            "the broker was redelivering {} out of order, which has been put right",
            self.queue
        );
        connection.executor.wait(mover.close())
    }

    /// The first message of the queue that is yet to be applied. There is one, since Classic's
    /// browsers also see what readers hold.
    fn next_due(&mut self, connection: &mut Connection) -> Result<String> {
        let if_due =
            |found: &JmsMessage| message::id_of(found).filter(|id| !self.received.contains(id));
        let executor = &connection.executor;
        while let Some(browser) = &mut self.browser {
            executor.wait(browser.set_credit(1))?;
            let Some(found) = executor.wait_for(END_OF_BROWSE, browser.recv::<Content>())? else {
                break;
            };
            if let Some(due) = if_due(found.message()) {
                return Ok(due);
            }
        }
        if let Some(spent) = self.browser.take() {
            executor.wait(spent.close())?;
        }
        let browser = self.browser.insert(connection.browser(&self.queue)?);
        loop {
            if let Some(due) = if_due(&next(&connection.executor, browser)?.1) {
                return Ok(due);
            }
        }
    }

    fn close_browser(&mut self, executor: &Executor) -> Result<()> {
        self.browser.take().map_or(Ok(()), |browser| executor.wait(browser.close()))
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
