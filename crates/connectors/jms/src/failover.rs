//! Finds the live broker of a failover list.
//!
//! A pipeline's checkpoint, subscription and unread messages are in one broker's store. So a list
//! must name a primary and its backups, of which one is live at a time. Brokers that are live
//! together have separate stores, and moving between them would lose messages or repeat them.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};

use crate::address::Address;
use crate::connection::Connection;

/// How long to wait for the others, once a broker has answered. A host that is down may never.
const GRACE: Duration = Duration::from_secs(3);

/// It tries every broker at once.
pub(crate) fn connect(address: &Address) -> Result<Connection> {
    if let [broker] = &address.brokers[..] {
        return Connection::open(address, broker);
    }
    let (sender, attempts) = mpsc::channel();
    for broker in address.brokers.clone() {
        let (address, sender) = (address.clone(), sender.clone());
        // A connection that comes too late is dropped, which closes it.
        std::thread::spawn(move || _ = sender.send(Connection::open(&address, &broker)));
    }
    drop(sender);
    let mut errors = Vec::new();
    let live = attempts.iter().find_map(|attempt| attempt.map_err(|it| errors.push(it)).ok());
    let live = live.ok_or_else(|| none_is_live(errors))?;
    let give_up = Instant::now() + GRACE;
    while let Ok(attempt) = attempts.recv_timeout(give_up.saturating_duration_since(Instant::now()))
    {
        if let Ok(other) = attempt {
            require_same_broker(&live, &other)?;
        }
    }
    Ok(live)
}

/// Two addresses lead to one broker if a client id that is in use at one is refused at the other.
fn require_same_broker(first: &Connection, second: &Connection) -> Result<()> {
    if second.reopen_exclusively(&first.client_id)?.is_none() {
        return Ok(());
    }
    if first.reopen_exclusively(&first.client_id)?.is_some() {
        return Err(Error::transient(format!("{} has dropped the connection", first.broker)));
    }
    let (one, other) = ((&first.broker).min(&second.broker), (&first.broker).max(&second.broker));
    Err(Error::new(format!(
        "the brokers {one} and {other} are both live, so they do not share a store, and a failover \
         would lose or repeat messages"
    ))
    .fix("list only one primary and its backups"))
}

/// A refused login says more than the brokers that are merely down.
fn none_is_live(mut errors: Vec<Error>) -> Error {
    errors.sort_by(|one, other| one.message().cmp(other.message()));
    errors.iter().find(|error| !error.is_transient()).cloned().unwrap_or_else(|| {
        let reasons = Vec::from_iter(errors.iter().map(Error::message)).join("; ");
        Error::transient(format!("no broker of the list is live: {reasons}"))
            .fix("check the hosts and ports, any jms.ca_file, and that a broker is running")
    })
}
