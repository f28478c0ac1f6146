//! Fencing among processes that each write some of the source's partitions.
//!
//! Each such process has a transactional id of its own, and first commits a record of that id and
//! its partitions to the checkpoint's topic. That puts the claims in one order. Of any two that
//! overlap, the later sees the earlier and fences it before it reads the checkpoint. A process that
//! writes all partitions uses the pipeline's own id: every sharing process fences that id, and it
//! fences every sharing process that it sees.

use afterimage_engine::{Checkpoint, EntryValue, KeyFamily, Partitions, Updates};
use afterimage_model::{Error, Result};

use crate::cluster::Cluster;

use crate::producer::TransactionalProducer;
use crate::{TARGET_KEYS, compacted, open_transactions};

/// By transactional id, the partitions of each sharing process.
pub(crate) const WRITERS: KeyFamily<Partitions> = KeyFamily::new(TARGET_KEYS, "writer/");

/// `own` is this process's transactional id and partitions, or `None` if it writes them all. Fences
/// the earlier writers of those partitions. Returns the checkpoint as they left it, and the updates
/// that delete their records. `uncommitted` is from [`Cluster::with_uncommitted`].
pub(crate) fn take_over(
    cluster: &Cluster,
    uncommitted: &Cluster,
    own: Option<(&str, &Partitions)>,
) -> Result<(Checkpoint, Updates)> {
    // An open transaction would hide all that follows it from a reader of committed records.
    let topic = &cluster.properties.checkpoint_topic;
    let (mut rivals, prefix) = (Vec::<String>::new(), WRITERS.stored(""));
    compacted::read(uncommitted, topic, compacted::no_checkpoint_topic, |key, value| {
        let Some(id) = key.strip_prefix(&prefix) else { return Ok(()) };
        rivals.retain(|known| known != id);
        let theirs = value.and_then(|value| Partitions::decode(value).ok());
        if theirs.is_some_and(|theirs| own.is_none_or(|(_, ours)| !ours.is_disjoint(&theirs))) {
            rivals.push(id.to_owned());
        }
        Ok(())
    })?;
    if own.is_some_and(|(id, _)| rivals.pop().as_deref() != Some(id)) {
        return Err(Error::fenced());
    }
    rivals.iter().try_for_each(|id| fence(cluster, id))?;
    // Until the open transactions have ended, a reader of committed records would find an older
    // checkpoint than the last.
    let settle = || open_transactions::wait(cluster, uncommitted, &[topic.as_str()].into());
    if own.is_some() {
        // Once to end its transaction, and once more when any successor is sure to see our record.
        fence(cluster, &cluster.properties.transactional_id)?;
        settle()?;
        fence(cluster, &cluster.properties.transactional_id)?;
    }
    settle()?;
    Ok((compacted::read_checkpoint(cluster)?, rivals.iter().map(|id| WRITERS.delete(id)).collect()))
}

fn fence(cluster: &Cluster, id: &str) -> Result<()> {
    TransactionalProducer::fence_and_start(&cluster.properties, id, usize::MAX).map(drop)
}
