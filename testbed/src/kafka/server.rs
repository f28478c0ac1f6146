//! A Kafka broker that belongs to one test.

use std::path::PathBuf;

use rustix::process::Signal;

use super::{Topic, java_client};
use crate::host::{KafkaInstance, PrivateJvm};
use crate::or_panic;

/// After a crash, the broker cannot register again until its former session has expired.
const SHORT_SESSION: &str = "broker.session.timeout.ms=3000\nbroker.heartbeat.interval.ms=250\n";

/// A throwaway broker, to stop or crash. Killed and deleted on drop.
pub struct KafkaServer(PrivateJvm<KafkaInstance>);

impl KafkaServer {
    #[track_caller]
    pub fn start() -> Self {
        Self(or_panic(PrivateJvm::start(|folder| KafkaInstance::create(folder, SHORT_SESSION))))
    }

    /// Like [`Topic::named`], on this broker.
    pub fn topic(&self, name: &str) -> Topic {
        Topic::on(self.0.instance.brokers(), name)
    }

    pub fn log_file(&self) -> PathBuf {
        self.0.log_file()
    }

    #[track_caller]
    pub fn stop(&mut self) {
        or_panic(self.0.end(Signal::TERM));
    }

    /// `kill -9`, so that the next start recovers.
    #[track_caller]
    pub fn crash(&mut self) {
        or_panic(self.0.end(Signal::KILL));
    }

    /// Starts a stopped broker, with the same ports and data.
    #[track_caller]
    pub fn start_again(&mut self) {
        or_panic(self.0.launch());
    }
}

impl Drop for KafkaServer {
    fn drop(&mut self) {
        java_client::dismiss(&self.0.instance.brokers());
    }
}
