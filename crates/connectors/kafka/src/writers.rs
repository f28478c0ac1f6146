//! Fencing among processes that each write some lanes.
//!
//! Each has a transactional id of its own, and first commits a record of that id and its lanes to
//! the checkpoint's topic. That puts the claims in one order. Of any two that overlap, the later
//! sees the earlier and fences it before it reads the checkpoint. A writer of all lanes has the
//! pipeline's own id: every sharer fences that, and it fences every sharer that it sees.

use std::time::{Duration, Instant};

use afterimage_engine::{Checkpoint, Partitions, Updates};
use afterimage_model::{Error, Result};
use rdkafka::consumer::Consumer;

use crate::cluster::Cluster;
use crate::failure::explain;
use crate::producer::Transactional;
use crate::{checkpoints, compacted};

pub(crate) const PREFIX: &str = "writer/";

/// Fences the writers of these lanes, or of any, that came before the one with the key `own`.
/// Returns the checkpoint as they left it, and the updates that forget them.
pub(crate) fn take_over(
    cluster: &Cluster,
    own: Option<(&str, &Partitions)>,
) -> Result<(Checkpoint, Updates)> {
    // An open transaction would hide all that follows it from a reader of committed records.
    let (topic, timeout) = (&cluster.properties.checkpoint_topic, cluster.properties.timeout);
    let eager = cluster.with_uncommitted()?;
    let mut rivals = Vec::<String>::new();
    compacted::read(
        &eager,
        topic,
        || checkpoints::foreign(topic),
        |key, value| {
            if key.starts_with(PREFIX) {
                rivals.retain(|known| known != key);
                let lanes = value.and_then(|value| serde_json::from_str::<Partitions>(value).ok());
                if lanes
                    .is_some_and(|theirs| own.is_none_or(|(_, ours)| !ours.is_disjoint(&theirs)))
                {
                    rivals.push(key.to_owned());
                }
            }
            Ok(())
        },
    )?;
    if own.is_some_and(|(key, _)| rivals.pop().as_deref() != Some(key)) {
        return Err(Error::fenced());
    }
    for key in &rivals {
        fence(cluster, &key[PREFIX.len()..])?;
    }
    let end_of = |it: &Cluster| it.consumer.fetch_watermarks(topic, 0, timeout).map_err(explain);
    let settle = || {
        let (end, began) = (end_of(&eager)?.1, Instant::now());
        while end_of(cluster)?.1 < end {
            if began.elapsed() > timeout {
                return Err(Error::transient(format!("a transaction is still open on {topic}")));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    };
    if own.is_some() {
        // Once to end its transaction, and once more when any successor is sure to see our record.
        fence(cluster, &cluster.properties.transactional_id)?;
        settle()?;
        fence(cluster, &cluster.properties.transactional_id)?;
    }
    settle()?;
    Ok((checkpoints::read(cluster)?, rivals.into_iter().map(|key| (key, None)).collect()))
}

fn fence(cluster: &Cluster, id: &str) -> Result<()> {
    Transactional::fence_and_start(&cluster.properties, id, usize::MAX).map(drop)
}
