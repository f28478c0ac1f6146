//! What `check` and `status` ask of Kafka.

mod check;
mod dry_outbox;
mod status;

use afterimage_engine::inspection::Finding;
use afterimage_model::{Result, matches_wildcard};

pub use check::{check_source, check_target};
pub use status::source_status;

use crate::address::Address;
use crate::cluster::Cluster;
use crate::routes::is_reserved;

/// The topics that a source reads, each with its number of partitions.
fn source_topics(cluster: &Cluster, pattern: &str) -> Result<Vec<(String, i32)>> {
    if !pattern.contains('*') {
        return cluster.topics(Some(pattern));
    }
    let is_ours = |topic: &str| is_reserved(topic) || topic == cluster.properties.checkpoint_topic;
    let mut topics = cluster.topics(None)?;
    topics.retain(|(topic, _)| matches_wildcard(pattern, topic) && !is_ours(topic));
    topics.sort();
    Ok(topics)
}

fn alter_topic(message: String, address: &Address, topic: &str, setting: &str) -> Finding {
    let start = ["kafka-configs.sh", "--bootstrap-server", &address.brokers, "--alter"];
    let rest = ["--entity-type", "topics", "--entity-name", topic, "--add-config", setting];
    Finding::new(message).shell(&[&start[..], &rest].concat())
}
