//! Kafka brokers, seen through Kafka's own Java client.

mod cluster;
mod java_client;
mod message;
mod secure;
mod secured_server;
mod server;
mod topic;

use std::net::TcpStream;

use anyhow::Context;

pub use cluster::KafkaCluster;
pub use message::{Compression, Delivery, Message, Record};
pub use secure::SecureKafka;
pub use secured_server::SecuredKafkaServer;
pub use server::KafkaServer;
pub use topic::Topic;

use crate::host::{SERVICES_FIX, env_file};
use crate::or_panic;
use java_client::Request;

/// The plaintext listener, as `127.0.0.1:PORT`.
#[track_caller]
pub fn kafka_brokers() -> String {
    let brokers = or_panic(env_file::get("KAFKA_BROKERS"));
    // Kafka clients retry a dead broker for minutes.
    let probe = TcpStream::connect(&brokers);
    or_panic(probe.with_context(|| format!("cannot reach Kafka at {brokers} ({SERVICES_FIX})")));
    brokers
}

/// The names of every test's topics, sorted. Kafka's internal topics are left out.
#[track_caller]
pub fn kafka_topics() -> Vec<String> {
    Request::new("list").send().into_iter().map(|mut row| row.parsed()).collect()
}

/// The id of the shared broker's cluster.
#[track_caller]
pub fn kafka_cluster_id() -> String {
    Request::new("cluster-id").ask()
}
