//! The checkpoint's topic: one partition, compacted, with a record for each entry.

use std::time::{Duration, Instant};

use afterimage_engine::{Checkpoint, Updates};
use afterimage_model::{Error, Result};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::cluster::{Cluster, TIMEOUT};
use crate::failure::{concerns_one_broker, explain};

/// Only closed segments are compacted, so small ones keep a restart's read short.
const CONFIGS: &[(&str, &str)] = &[("cleanup.policy", "compact"), ("segment.bytes", "4194304")];

pub(crate) fn ensure(cluster: &Cluster) -> Result<()> {
    let topic = &cluster.properties.checkpoint_topic;
    cluster.ensure_topic(topic, CONFIGS)?;
    match cluster.topic_config(topic, "cleanup.policy")? {
        Some(policy) if policy != "compact" => Err(Error::new(format!(
            "{topic} has cleanup.policy={policy}, so the checkpoint would expire"
        ))
        .fix("set cleanup.policy=compact on it")),
        _ => Ok(()),
    }
}

/// Reads to the last committed record. Only after fencing is that sure to be the last of all.
pub(crate) fn read(cluster: &Cluster) -> Result<Checkpoint> {
    let topic = &cluster.properties.checkpoint_topic;
    let mut checkpoint = Checkpoint::default();
    // `remove` deletes this topic, so it must never be someone else's.
    let foreign = || {
        Error::new(format!("{topic} is no checkpoint topic"))
            .fix("name an empty topic of one partition with kafka.checkpoint_topic")
    };
    match cluster.topics(Some(topic))?[..] {
        [] => return Ok(checkpoint),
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
                checkpoint.update(entry(&record).ok_or_else(foreign)?);
                last_heard = Instant::now();
            }
            Some(Err(KafkaError::PartitionEOF(_))) => break,
            Some(Err(error)) if !concerns_one_broker(&error) => {
                return Err(explain(error).at(topic));
            }
            _ if last_heard.elapsed() > TIMEOUT => {
                return Err(Error::passing(format!("timed out reading {topic}")));
            }
            _ => {}
        }
    }
    cluster.consumer.unassign().map_err(explain)?;
    if checkpoint != Checkpoint::default() && checkpoint.pipeline_id()?.is_none() {
        return Err(foreign());
    }
    Ok(checkpoint)
}

fn entry(record: &impl Message) -> Option<Updates> {
    let key = record.key_view::<str>()?.ok()?;
    let value = record.payload_view::<str>().transpose().ok()?;
    Some(Updates::from([(key.to_owned(), value.map(String::from))]))
}
