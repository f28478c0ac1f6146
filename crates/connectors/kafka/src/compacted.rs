//! A pipeline's own topics, which hold its checkpoint and what it parks. Each has one partition and
//! is compacted, and its keys and values are text.

use afterimage_engine::Checkpoint;
use afterimage_model::{Error, Result};
use rdkafka::consumer::Consumer;

use rdkafka::{Message, Offset};

use crate::cluster::Cluster;
use crate::creation::{self, Mode};
use crate::durability;
use crate::error::kafka_error;
use crate::properties::CHECKPOINT_REPLICAS;

/// Creates the topic if it is missing.
pub(crate) fn create(cluster: &Cluster, topic: &str, mode: Mode) -> Result<()> {
    if cluster.has_topic(topic)? {
        return Ok(());
    }
    let created = creation::create(cluster, topic, &durability::layouts(cluster)?, mode);
    created.map_err(|error| match cluster.properties.checkpoint_replicas {
        Some(count) => error.followed_by(&format!(" ({} is {count})", CHECKPOINT_REPLICAS.key)),
        None => error,
    })
}

pub(crate) fn ensure(cluster: &Cluster, topic: &str) -> Result<()> {
    create(cluster, topic, Mode::Create)?;
    match cluster.topic_config(topic, "cleanup.policy")? {
        Some(policy) if policy != "compact" => Err(Error::new(format!(
            "{topic} has cleanup.policy={policy}, so what the pipeline keeps there would expire"
        ))
        .fix("set cleanup.policy=compact on it")),
        _ => Ok(()),
    }
}

/// The checkpoint's topic has a record for each entry.
pub(crate) fn read_checkpoint(cluster: &Cluster) -> Result<Checkpoint> {
    let topic = &cluster.properties.checkpoint_topic;
    let mut checkpoint = Checkpoint::default();
    read(cluster, topic, no_checkpoint_topic, |key, value| {
        checkpoint.update([(key.to_owned(), value.map(String::from))]);
        Ok(())
    })?;
    if checkpoint != Checkpoint::default() && checkpoint.pipeline_id()?.is_none() {
        return Err(no_checkpoint_topic(topic));
    }
    Ok(checkpoint)
}

/// `remove` deletes the checkpoint's topic, so it must never be someone else's.
pub(crate) fn no_checkpoint_topic(topic: &str) -> Error {
    Error::new(format!("{topic} is no checkpoint topic"))
        .fix("name an empty topic of one partition with kafka.checkpoint_topic")
}

/// Reads the records that are committed now. Until earlier writers are fenced, more may follow.
/// `foreign` is the error for a topic that has another shape.
pub(crate) fn read(
    cluster: &Cluster,
    topic: &str,
    foreign: fn(&str) -> Error,
    mut visit: impl FnMut(&str, Option<&str>) -> Result<()>,
) -> Result<()> {
    match cluster.topics(Some(topic))?[..] {
        [] => return Ok(()),
        [(_, 1)] => {}
        _ => return Err(foreign(topic)),
    }
    // A busy writer may never let the reader see the partition's end.
    let end = cluster.watermarks(topic, 0)?.high;
    cluster.assign(topic, 0, Offset::Beginning)?;
    while let Some(record) = cluster.next_record(topic)?.filter(|record| record.offset() < end) {
        let (key, value) = entry(&record).ok_or_else(|| foreign(topic))?;
        visit(key, value)?;
    }
    cluster.consumer.unassign().map_err(kafka_error)
}

fn entry(record: &impl Message) -> Option<(&str, Option<&str>)> {
    Some((record.key_view::<str>()?.ok()?, record.payload_view::<str>().transpose().ok()?))
}
