//! A message that a source leaves on the broker, to know the broker's store again.
//!
//! A broker that has lost its store makes the source's queue again on first use, and so does an
//! unrelated broker of a failover list. The queue then looks as if nothing had been sent. The
//! marker is on the queue `afterimage.source.NAME` and its id is in the checkpoint, so a broker
//! without it is not the one that holds the unread messages.

use afterimage_engine::{Checkpoint, Key, Update, to_json};
use afterimage_model::{Error, Result};
use uuid::Uuid;

use crate::address::{Address, Destination};
use crate::connection::Connection;
use crate::error::is_refusal;
use crate::message;
use crate::receipts::OWNER;
use crate::side_queues::{browse, parse, remove_one, send_alone};

/// `None` where the broker would not take a marker.
const STORE: Key<Option<String>> = Key::new(OWNER, "store");

pub(crate) struct StoreMarker {
    queue: Destination,
    source: String,
}

impl StoreMarker {
    pub fn new(pipeline: &str, source: &Destination) -> Self {
        let queue = Destination::queue(format!("afterimage.source.{pipeline}"));
        Self { queue, source: source.to_string() }
    }

    /// Pipelines of one name may read different queues, and each has a marker of its own.
    fn on_broker(&self, connection: &mut Connection) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        browse(connection, &self.queue, |found| {
            let (source, id): (String, String) = parse(found, &self.queue)?;
            ids.extend((source == self.source).then_some(id));
            Ok(())
        })?;
        Ok(ids)
    }

    /// A gap, if the checkpoint names a marker that the broker does not have.
    pub fn verify(&self, connection: &mut Connection, checkpoint: &Checkpoint) -> Result<()> {
        let Some(id) = checkpoint.read(&STORE)?.flatten() else { return Ok(()) };
        if self.on_broker(connection)?.contains(&id) {
            return Ok(());
        }
        Err(Error::gap(format!(
            "{} lacks the pipeline's marker on {}, so messages of {} may be missing: it has lost \
             its store or is another broker, or an earlier run found that the target had lost some",
            connection.broker, self.queue, self.source
        ))
        .fix("bring back the broker that has them, or pass --accept-gap to go on without them"))
    }

    /// Leaves a marker unless there is one, and returns the checkpoint's entry for it.
    ///
    /// On a single broker, a user who may only consume goes without. A list must have one.
    pub fn place(&self, connection: &mut Connection, address: &Address) -> Result<Update> {
        let mut place = || {
            if let Some(id) = self.on_broker(connection)?.pop() {
                return Ok(id);
            }
            let id = Uuid::new_v4().to_string();
            let marker = message::lasting(to_json(&(&self.source, &id)), [("marker", id.clone())]);
            send_alone(connection, &self.queue, marker).map(|_| id)
        };
        match place() {
            Err(error) if is_refusal(&error) && address.brokers.len() == 1 => {
                tracing::info!(
                    "cannot leave a marker on {}, so a loss of the broker's store would go \
                     unnoticed: {}",
                    self.queue,
                    error.message()
                );
                Ok(STORE.set(&None))
            }
            placed => Ok(STORE.set(&Some(placed.map_err(|error| error.at(&self.queue))?))),
        }
    }

    /// The checkpoint's entry as it stands, if it names a marker.
    pub fn recorded(checkpoint: &Checkpoint) -> Result<Option<Update>> {
        Ok(checkpoint.read(&STORE)?.filter(Option::is_some).map(|id| STORE.set(&id)))
    }

    /// Fails where a list's user could not place a marker.
    pub fn check_rights(&self, connection: &mut Connection) -> Result<()> {
        self.on_broker(connection).map(drop).map_err(|error| error.at(&self.queue))
    }

    /// It uses a connection of its own, since a refusal may leave one unusable.
    pub fn remove(&self, beside: &Connection) -> Result<()> {
        let connection = &mut beside.reopen()?;
        let ids = match self.on_broker(connection) {
            // The pipeline ran without the right to leave one.
            Err(error) if is_refusal(&error) => return Ok(()),
            ids => ids?,
        };
        ids.iter().try_for_each(|id| remove_one(connection, &self.queue, "marker", id).map(drop))
    }
}
