//! The checkpoint's topic, with a record for each entry.

use afterimage_engine::{Checkpoint, Updates};
use afterimage_model::{Error, Result};

use crate::cluster::Cluster;
use crate::compacted;

pub(crate) fn read(cluster: &Cluster) -> Result<Checkpoint> {
    let topic = &cluster.properties.checkpoint_topic;
    let mut checkpoint = Checkpoint::default();
    let foreign = || foreign(topic);
    compacted::read(cluster, topic, foreign, |key, value| {
        checkpoint.update(Updates::from([(key.to_owned(), value.map(String::from))]));
        Ok(())
    })?;
    if checkpoint != Checkpoint::default() && checkpoint.pipeline_id()?.is_none() {
        return Err(foreign());
    }
    Ok(checkpoint)
}

/// `remove` deletes this topic, so it must never be someone else's.
pub(crate) fn foreign(topic: &str) -> Error {
    Error::new(format!("{topic} is no checkpoint topic"))
        .fix("name an empty topic of one partition with kafka.checkpoint_topic")
}
