//! The shared Kafka broker.

use afterimage_testbed::host::{JavaServer, KafkaInstance, paths};
use anyhow::Result;
use rustix::process::Signal;

use super::daemon::Daemon;

/// Its data is about to be deleted, so there is no point in a slow, clean shutdown.
pub const DAEMON: Daemon = Daemon { name: "kafka", stop_signal: Signal::KILL };

/// Returns the broker's lines of `.testbed/env`.
pub fn start() -> Result<Vec<(&'static str, String)>> {
    eprintln!("Starting Kafka");
    let instance = KafkaInstance::create(&paths::run().join("kafka"), "")?;
    instance.launch(&DAEMON.log_file(), |java| DAEMON.spawn(java))?;
    Ok(instance.env_entries())
}
