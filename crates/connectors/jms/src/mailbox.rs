//! Reload requests, as messages on a queue of their own. They are browsed, and each is taken off
//! the queue by a selector on its key.

use std::time::Duration;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::reload::{Mailbox, OpenMailbox};
use afterimage_engine::to_json;
use afterimage_model::Result;

use crate::address::{Address, Destination};
use crate::browsing::{browse, browse_until_silent, parse, remove_one, remove_probes, send_alone};
use crate::connection::Connection;
use crate::failover;
use crate::message;

/// A poll takes this much silence for the end of the queue.
const POLL_TIMEOUT: Duration = Duration::from_millis(250);

struct JmsMailbox {
    connection: Connection,
    queue: Destination,
}

/// A key and its text.
type Entry = (String, String);

pub(crate) fn opener(at: &Endpoint) -> Result<OpenMailbox> {
    let address = Address::new(at.address, at.settings)?;
    let queue = Destination::queue(format!("afterimage.requests.{}", at.options.name));
    Ok(Box::new(move || {
        Ok(Box::new(JmsMailbox { connection: failover::connect(&address)?, queue: queue.clone() }))
    }))
}

impl JmsMailbox {
    fn entries(&mut self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        browse(&mut self.connection, &self.queue, |found| {
            entries.push(parse(found, &self.queue)?);
            Ok(())
        })?;
        Ok(entries)
    }
}

impl Mailbox for JmsMailbox {
    fn read(&mut self) -> Result<Vec<String>> {
        Ok(self.entries()?.into_iter().map(|(_, text)| text).collect())
    }

    /// It sends no probe, which would be a write to the broker's disk every second.
    fn poll(&mut self) -> Result<Vec<String>> {
        let found = browse_until_silent(&mut self.connection, &self.queue, POLL_TIMEOUT)?;
        found.into_iter().map(|found| Ok(parse::<Entry>(found, &self.queue)?.1)).collect()
    }

    fn add(&mut self, key: &str, text: &str) -> Result<()> {
        let entry = message::lasting(to_json(&(key, text)), [("entry", key.to_owned())]);
        send_alone(&mut self.connection, &self.queue, entry).map(drop)
    }

    fn remove(&mut self, key: &str) -> Result<()> {
        remove_one(&mut self.connection, &self.queue, "entry", key).map(drop)
    }

    fn delete(&mut self) -> Result<()> {
        self.entries()?.iter().try_for_each(|(key, _)| self.remove(key))?;
        remove_probes(&mut self.connection, &self.queue)
    }
}
