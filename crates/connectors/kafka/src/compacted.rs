//! A pipeline's own topics: one partition, compacted, with text for keys and values.

use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::cluster::Cluster;
use crate::failure::{concerns_one_broker, explain};

/// Only closed segments are compacted, so small ones keep a restart's read short.
const CONFIGS: &[(&str, &str)] = &[("cleanup.policy", "compact"), ("segment.bytes", "4194304")];

pub(crate) fn ensure(cluster: &Cluster, topic: &str) -> Result<()> {
    cluster.ensure_topic(topic, CONFIGS)?;
    match cluster.topic_config(topic, "cleanup.policy")? {
        Some(policy) if policy != "compact" => Err(Error::new(format!(
            "{topic} has cleanup.policy={policy}, so what the pipeline keeps there would expire"
        ))
        .fix("set cleanup.policy=compact on it")),
        _ => Ok(()),
    }
}

/// Reads to the last committed record. Only after fencing is that sure to be the last of all.
/// `foreign` is the error for a topic that has another shape.
pub(crate) fn read(
    cluster: &Cluster,
    topic: &str,
    foreign: impl Fn() -> Error,
    mut visit: impl FnMut(&str, Option<&str>) -> Result<()>,
) -> Result<()> {
    match cluster.topics(Some(topic))?[..] {
        [] => return Ok(()),
        [(_, 1)] => {}
        _ => return Err(foreign()),
    }
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Beginning).map_err(explain)?;
    cluster.consumer.assign(&partitions).map_err(explain)?;
    let mut last_heard = Instant::now();
    loop {
        match cluster.consumer.poll(Duration::from_millis(100)) {
            Some(Ok(record)) => {
                let (key, value) = entry(&record).ok_or_else(&foreign)?;
                visit(key, value)?;
                last_heard = Instant::now();
            }
            Some(Err(KafkaError::PartitionEOF(_))) => break,
            Some(Err(error)) if !concerns_one_broker(&error) => {
                return Err(explain(error).at(topic));
            }
            _ if last_heard.elapsed() > cluster.properties.timeout => {
                return Err(Error::transient(format!("timed out reading {topic}")));
            }
            _ => {}
        }
    }
    cluster.consumer.unassign().map_err(explain)
}

fn entry(record: &impl Message) -> Option<(&str, Option<&str>)> {
    Some((record.key_view::<str>()?.ok()?, record.payload_view::<str>().transpose().ok()?))
}
