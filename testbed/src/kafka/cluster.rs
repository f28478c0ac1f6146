//! Several Kafka brokers that belong to one test.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::Signal;

use super::{Topic, java_client};
use crate::host::{KafkaInstance, PrivateJvm};
use crate::{free_port, or_panic};

const CONTROLLER_ID: usize = 100;

/// Brokers numbered from 1, and a controller apart from them, so that any broker can be stopped. New
/// topics get one replica by default, and Kafka's own get one on each broker. Killed and deleted on drop.
pub struct KafkaCluster {
    brokers: Vec<PrivateJvm<KafkaInstance>>,
    _controller: PrivateJvm<KafkaInstance>,
    _turn: MutexGuard<'static, ()>,
}

impl KafkaCluster {
    /// Waits until the process has no other cluster, since so many JVMs would starve each other.
    #[track_caller]
    pub fn start(brokers: usize) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (id, port) = (KafkaInstance::new_cluster_id(), free_port());
        let common = format!(
            "broker.session.timeout.ms=9000\n\
             controller.quorum.voters={CONTROLLER_ID}@127.0.0.1:{port}\n\
             offsets.topic.replication.factor={brokers}\n\
             transaction.state.log.replication.factor={brokers}\n\
             auto.leader.rebalance.enable=false\n"
        );
        let start = |node: usize| {
            let role = if node == CONTROLLER_ID {
                let listener = format!("CONTROLLER://127.0.0.1:{port}");
                format!("controller\nlisteners={listener}\nadvertised.listeners={listener}")
            } else {
                let listener = "PLAINTEXT://127.0.0.1:{plain_port}";
                format!("broker\nlisteners={listener}\nadvertised.listeners={listener}")
            };
            let overrides = format!("{common}node.id={node}\nprocess.roles={role}\n");
            PrivateJvm::start(|folder| KafkaInstance::create_in(&id, folder, &overrides))
        };
        let _controller = or_panic(start(CONTROLLER_ID));
        Self { brokers: or_panic((1..=brokers).map(start).collect()), _controller, _turn }
    }

    /// Like [`Topic::named`], on this cluster.
    pub fn topic(&self, name: &str) -> Topic {
        Topic::on(self.addresses(), name)
    }

    /// Hands the broker's partitions over to others first.
    #[track_caller]
    pub fn stop(&mut self, broker: usize) {
        or_panic(self.brokers[broker - 1].end(Signal::TERM));
    }

    /// `kill -9`.
    #[track_caller]
    pub fn crash(&mut self, broker: usize) {
        or_panic(self.brokers[broker - 1].end(Signal::KILL));
    }

    /// Starts a stopped broker, with the same port and data.
    #[track_caller]
    pub fn start_again(&mut self, broker: usize) {
        or_panic(self.brokers[broker - 1].launch());
    }

    fn addresses(&self) -> String {
        Vec::from_iter(self.brokers.iter().map(|broker| broker.instance.brokers())).join(",")
    }
}

impl Drop for KafkaCluster {
    fn drop(&mut self) {
        java_client::dismiss(&self.addresses());
    }
}
