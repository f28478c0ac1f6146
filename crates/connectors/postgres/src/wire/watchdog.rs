//! Tells a connection that has silently stalled from a statement that takes long.
//!
//! TCP notices only a dead peer, and a proxy or a pooler may be alive while nothing passes it. So
//! after a long silence we ask the server, on a new connection, whether our session is at work.

use std::time::Duration;

use afterimage_model::{Error, Result};

use super::socket::TICK;
use super::{Connection, Mode};
use crate::address::Address;

pub(super) struct Watchdog {
    timeout: Duration,
    /// The server and the session's process id, once they are known.
    session: Option<(Address, u32)>,
    /// It is counted in ticks, so that a pause of our own process does not count.
    silence: Duration,
    has_given_up: bool,
}

impl Watchdog {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, session: None, silence: Duration::ZERO, has_given_up: false }
    }

    pub fn watch(&mut self, address: &Address, process: u32) {
        let connect_timeout = address.connect_timeout.min(address.timeout);
        self.session = Some((Address { connect_timeout, ..address.clone() }, process));
    }

    pub fn reset(&mut self) {
        (self.silence, self.has_given_up) = (Duration::ZERO, false);
    }

    pub fn is_reply_overdue(&self) -> bool {
        self.silence > self.timeout / 3
    }

    /// Called after a tick in which nothing moved. If the server says that the session is idle,
    /// this fails only on the next tick, since the statement may have ended just before we asked.
    pub fn tick(&mut self) -> Result<()> {
        if self.has_given_up {
            let timeout = self.timeout;
            return Err(Error::transient(format!("PostgreSQL has been silent for {timeout:?}")));
        }
        self.silence += TICK;
        if self.silence > self.timeout {
            (self.silence, self.has_given_up) = (Duration::ZERO, !self.is_session_busy());
        }
        Ok(())
    }

    fn is_session_busy(&self) -> bool {
        let Some((address, process)) = &self.session else { return false };
        let question = format!(
            "SELECT FROM pg_catalog.pg_stat_activity
             WHERE pid = {process} AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')"
        );
        match Connection::log_in(address, Mode::Sql).and_then(|mut it| it.execute(&question)) {
            Ok(rows) => !rows.is_empty(),
            // A server that has too many connections cannot be asked, so we keep waiting.
            Err(error) => error.code() == Some("53300"),
        }
    }
}
