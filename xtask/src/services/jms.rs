//! The shared JMS brokers: ActiveMQ Artemis and ActiveMQ Classic.

use std::time::Duration;

use afterimage_testbed::host::{JavaServer, JmsInstance, paths};
use anyhow::Result;
use rustix::process::Signal;

use super::daemon::Daemon;

pub const DAEMON: Daemon = Daemon { name: "jms", stop_signal: Signal::KILL };

/// Artemis's default.
const IDLE_LIMIT: Duration = Duration::from_secs(60);

/// Returns the brokers' lines of `.testbed/env`.
pub fn start() -> Result<Vec<(&'static str, String)>> {
    eprintln!("Starting the JMS brokers");
    let instance = JmsInstance::create(&paths::run().join("jms"), IDLE_LIMIT)?;
    instance.launch(&DAEMON.log_file(), |java| DAEMON.spawn(java))?;
    Ok(instance.env_entries())
}
