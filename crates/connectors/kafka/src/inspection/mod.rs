//! What `check` and `status` ask of Kafka.

mod status;

use afterimage_model::{Result, matches_wildcard};

pub use status::source_status;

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
