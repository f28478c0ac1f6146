//! Stands before the shared broker, to cut its connections or hold a commit back.

use afterimage_testbed::proxy::{self, Moment, Protocol};
use afterimage_testbed::{Topic, kafka_brokers};

pub struct Proxy(proxy::Proxy);

impl Proxy {
    pub fn take() -> Self {
        Self(proxy::Proxy::before(Protocol::Kafka, &kafka_brokers()))
    }

    pub fn url(&self, topic: &Topic) -> String {
        self.0.reroute(&topic.url())
    }

    /// Says whether there was any connection to cut.
    pub fn cut(&self) -> bool {
        self.0.cut()
    }

    pub fn pause_at_next_commit(&self) {
        self.0.stall_at(Moment::BeforeCommit);
    }

    pub fn is_paused(&self) -> bool {
        self.0.holds_commit()
    }

    pub fn resume(&self) {
        self.0.resume();
    }
}
