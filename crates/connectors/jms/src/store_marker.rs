//! A message that a source leaves on the broker, to know the broker's store again.
//!
//! A broker that has lost its store makes the source's queue again on first use, and so does an
//! unrelated broker of a failover list. The queue then looks as if nothing had been sent. The
//! marker is on the queue `afterimage.source.NAME` and its id is in the checkpoint, so a broker
//! without it is not the one that holds the unread messages. A run that takes messages to another
//! target removes the marker for the same reason.

use std::time::Duration;

use afterimage_engine::{Checkpoint, Key, Update, to_json};
use afterimage_model::{Error, Result};
use uuid::Uuid;

use crate::address::{Address, Destination};
use crate::browsing::{browse, browse_until_silent, parse, remove_one, remove_probes, send_alone};
use crate::connection::Connection;
use crate::error::{is_refusal, may_be_full, too_full_to_tell};
use crate::message::{self, JmsMessage};
use crate::receipts::OWNER;

/// `None` where the broker would not take a marker.
const STORE: Key<Option<String>> = Key::new(OWNER, "store");
/// The end of the queue, on a broker that has no room for a probe.
const SILENCE: Duration = Duration::from_secs(5);

pub(crate) struct StoreMarker {
    queue: Destination,
    source: String,
    /// Remembered, since a broker that blocks takes a whole timeout to show it.
    pub is_full: bool,
}

impl StoreMarker {
    pub fn new(pipeline: &str, source: &Destination) -> Self {
        let queue = Destination::queue(format!("afterimage.source.{pipeline}"));
        Self { queue, source: source.to_string(), is_full: false }
    }

    /// Pipelines of one name may read different queues, and each has a marker of its own.
    fn on_broker(&mut self, beside: &Connection) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for found in self.messages(beside)? {
            let (source, id): (String, String) = parse(found, &self.queue)?;
            ids.extend((source == self.source).then_some(id));
        }
        Ok(ids)
    }

    fn messages(&mut self, beside: &Connection) -> Result<Vec<JmsMessage>> {
        let probed = self.unless_full(beside, |connection, queue| {
            let mut messages = Vec::new();
            browse(connection, queue, |found| {
                messages.push(found);
                Ok(())
            })?;
            Ok(messages)
        })?;
        probed.map_or_else(|| browse_until_silent(&mut beside.reopen()?, &self.queue, SILENCE), Ok)
    }

    /// Does `work` that sends, or returns `None` if the broker has no room. Reading must go on
    /// then, since that is what makes room.
    ///
    /// It uses a connection of its own, which a refusal or a full broker may leave unusable.
    fn unless_full<T>(
        &mut self,
        beside: &Connection,
        work: impl FnOnce(&mut Connection, &Destination) -> Result<T>,
    ) -> Result<Option<T>> {
        if !self.is_full {
            match work(&mut beside.reopen()?, &self.queue) {
                Err(error) if may_be_full(&error) => self.is_full = true,
                done => return done.map(Some),
            }
        }
        Ok(None)
    }

    /// A gap, if the checkpoint names a marker that the broker does not have.
    pub fn verify(&mut self, connection: &Connection, checkpoint: &Checkpoint) -> Result<()> {
        let Some(id) = Self::recorded(checkpoint)? else { return Ok(()) };
        if self.on_broker(connection)?.contains(&id) {
            return Ok(());
        }
        if self.is_full {
            return Err(too_full_to_tell(&format!("whether the marker is on {}", self.queue)));
        }
        Err(Error::gap(format!(
            "{} lacks the pipeline's marker on {}, so messages of {} may be missing: it has lost \
             its store or is another broker, another run of this name has taken some, or an \
             earlier run found that the target had lost some",
            connection.broker, self.queue, self.source
        ))
        .fix("bring back the broker that has them, or pass --accept-gap to go on without them"))
    }

    /// Leaves a new marker, and returns its id.
    ///
    /// On a single broker, a user who may only consume goes without. On a list, that is an error.
    /// A full broker goes without in either case, since it must be read to get room.
    pub fn place(&mut self, connection: &Connection, address: &Address) -> Result<Option<String>> {
        let id = Uuid::new_v4().to_string();
        let marker = message::lasting(to_json(&(&self.source, &id)), [("marker", id.clone())]);
        // A marker that cannot be browsed could never be found again.
        let placed = self.on_broker(connection).and_then(|_| {
            self.unless_full(connection, |connection, queue| send_alone(connection, queue, marker))
        });
        match placed {
            Ok(Some(_)) => Ok(Some(id)),
            Ok(None) => {
                tracing::warn!(
                    "the broker has no room for a marker on {}, so a loss of its store would go \
                     unnoticed until a later start has left one",
                    self.queue
                );
                Ok(None)
            }
            Err(error) if is_refusal(&error) && address.brokers.len() == 1 => {
                tracing::info!(
                    "cannot leave a marker on {}, so a loss of the broker's store would go \
                     unnoticed: {}",
                    self.queue,
                    error.message()
                );
                Ok(None)
            }
            Err(error) => Err(error.at(&self.queue)),
        }
    }

    /// The checkpoint's entry for a marker.
    pub fn entry(id: &Option<String>) -> Update {
        STORE.set(id)
    }

    /// The id that the checkpoint names.
    pub fn recorded(checkpoint: &Checkpoint) -> Result<Option<String>> {
        Ok(checkpoint.read(&STORE)?.flatten())
    }

    /// Fails where a list's user could not place a marker.
    pub fn check_rights(&mut self, connection: &Connection) -> Result<()> {
        self.on_broker(connection).map(drop).map_err(|error| error.at(&self.queue))
    }

    pub fn remove(&mut self, beside: &Connection, except: Option<&str>) -> Result<()> {
        let mut ids = match self.on_broker(beside) {
            // The pipeline ran without the right to leave one.
            Err(error) if is_refusal(&error) => return Ok(()),
            ids => ids?,
        };
        ids.retain(|id| Some(id.as_str()) != except);
        ids.iter().try_for_each(|id| {
            remove_one(&mut beside.reopen()?, &self.queue, "marker", id).map(drop)
        })
    }

    /// Removes all that the pipeline has left on the markers' queue.
    pub fn clear(&mut self, beside: &Connection) -> Result<()> {
        self.remove(beside, None)?;
        match self.unless_full(beside, remove_probes) {
            Err(error) if is_refusal(&error) => Ok(()),
            removed => removed.map(drop),
        }
    }
}
