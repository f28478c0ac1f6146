//! `jms.queue_marker`: a message of ours that stays on the source queue, to show that nobody has
//! emptied it.
//!
//! AMQP cannot tell a queue from one of the same name that was made since, nor show a purge. So the
//! reader holds a marker without acknowledging it, and keeps its id in the checkpoint. The broker
//! puts it back at the head of the queue when the reader goes. Each connection sends a new marker,
//! and must meet the old one before that, and before any message that it has not applied. The old
//! one is acknowledged once the new one is in the checkpoint.

use std::time::Duration;

use afterimage_engine::{Checkpoint, Key, Outlet, Update};
use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting};
use fe2o3_amqp::link::delivery::DeliveryInfo;
use fe2o3_amqp::types::messaging::Priority;

use crate::address::Destination;
use crate::browsing::{remove_one, send_alone};
use crate::connection::Connection;
use crate::error::may_be_full;
use crate::message::{self, Content, JmsMessage};
use crate::receipts::OWNER;

pub(crate) const SETTING: Setting = Setting {
    key: "jms.queue_marker",
    kind: Kind::Switch,
    default: "false",
    help: "Keep a message of our own on a source queue, so that its purge or deletion is a gap.",
};

const MARKER: Key<String> = Key::new(OWNER, "queue_marker");
const PROPERTY: &str = "afterimage";
const VALUE: &str = "marker";
/// No message may overtake a marker.
const HIGHEST_PRIORITY: u8 = 9;
/// Only messages whose acknowledgement was lost come before the marker.
const MOST_BROWSED: usize = 2000;
const BROWSE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct QueueMarker {
    queue: Destination,
    pub is_wanted: bool,
    /// The checkpoint's marker, until it has come.
    awaited: Option<String>,
    sent: Option<String>,
    /// Earlier markers, which have come and are not yet acknowledged.
    old: Vec<DeliveryInfo>,
}

impl QueueMarker {
    pub fn new(queue: &Destination, is_wanted: bool) -> Self {
        let is_wanted = is_wanted && !queue.is_topic;
        Self { queue: queue.clone(), is_wanted, awaited: None, sent: None, old: Vec::new() }
    }

    /// Sends this connection's marker. Returns an update if the checkpoint's is to be forgotten.
    pub fn open(
        &mut self,
        beside: &Connection,
        checkpoint: &Checkpoint,
        accepts_gap: bool,
    ) -> Result<Option<Update>> {
        self.awaited = checkpoint.read(&MARKER)?;
        if self.is_wanted {
            self.sent = self.send(beside)?;
        }
        Ok(self.awaited.take_if(|_| accepts_gap || !self.is_wanted).map(|_| MARKER.delete()))
    }

    /// `None` if the queue is full. It must then be read all the same, and an old marker stays.
    fn send(&self, beside: &Connection) -> Result<Option<String>> {
        let mut marker = message::lasting(String::new(), [(PROPERTY, VALUE.to_owned())]);
        marker.header.get_or_insert_default().priority = Priority(HIGHEST_PRIORITY);
        match send_alone(&mut beside.reopen()?, &self.queue, marker) {
            Err(error) if may_be_full(&error) => {
                tracing::warn!("{} has no room for a new marker until a later start", self.queue);
                Ok(None)
            }
            sent => sent,
        }
    }

    pub fn is_one(message: &JmsMessage) -> bool {
        message::property(message, PROPERTY) == Some(VALUE)
    }

    /// Takes a marker that has come, and returns an update if it is this connection's.
    pub fn receive(&mut self, id: String, delivery: DeliveryInfo) -> Result<Option<Update>> {
        if self.sent.as_ref() == Some(&id) {
            return self.require_found().map(|()| Some(MARKER.set(&id)));
        }
        self.awaited.take_if(|awaited| *awaited == id);
        self.old.push(delivery);
        Ok(None)
    }

    /// A gap, unless the checkpoint's marker has come.
    pub fn require_found(&self) -> Result<()> {
        if self.is_awaited() { Err(self.gap()) } else { Ok(()) }
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited.is_some()
    }

    /// Notes that the old markers will come again.
    pub fn give_back(&mut self) {
        self.old.clear();
    }

    pub fn has_old(&self) -> bool {
        !self.old.is_empty()
    }

    /// The markers that the committed checkpoint no longer needs.
    pub fn take_spent(&mut self, outlet: &Outlet) -> Result<Vec<DeliveryInfo>> {
        let is_replaced = self.has_old() && outlet.committed(|it| it.read(&MARKER))? == self.sent;
        Ok(if is_replaced { std::mem::take(&mut self.old) } else { Vec::new() })
    }

    /// Looks for the checkpoint's marker, and takes nothing. No reader may be running.
    pub fn verify(&self, connection: &mut Connection, checkpoint: &Checkpoint) -> Result<()> {
        let Some(id) = checkpoint.read(&MARKER)? else { return Ok(()) };
        let mut browser = connection.browser(&self.queue)?;
        let executor = &connection.executor;
        for _ in 0..MOST_BROWSED {
            executor.wait(browser.set_credit(1))?;
            match executor.wait_for(BROWSE_TIMEOUT, browser.recv::<Content>())? {
                Some(found) if message::id_of(found.message()).as_ref() == Some(&id) => {
                    return Ok(());
                }
                Some(_) => {}
                None => break,
            }
        }
        Err(self.gap())
    }

    pub fn remove(&self, connection: &mut Connection) -> Result<()> {
        while remove_one(connection, &self.queue, PROPERTY, VALUE)? {}
        Ok(())
    }

    fn gap(&self) -> Error {
        Error::gap(format!(
            "the pipeline's marker is gone from {}, so the queue was purged, deleted or read by \
             another program, and messages may be missing",
            self.queue
        ))
        .fix("pass --accept-gap to go on without them")
    }
}
