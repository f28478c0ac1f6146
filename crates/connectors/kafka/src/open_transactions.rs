//! Waits for the transactions that are open on a target's topics.
//!
//! Fencing ends the pipeline's own, unless the broker has lost a transaction's markers and left it
//! hanging. On the checkpoint's topic, that hides the last checkpoint. On a topic of messages, the
//! pipeline's next commit would end it too, and so publish what was aborted. A client cannot tell
//! whose a transaction is, so it waits for any. Consumers cannot read past one either.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};

use crate::cluster::Cluster;

/// Waits until every transaction that has written to the topics so far has ended. If one outlasts
/// `patience`, it returns the error that says so. `uncommitted` is from [`Cluster::with_uncommitted`].
pub(crate) fn find_lasting(
    cluster: &Cluster,
    uncommitted: &Cluster,
    topics: &BTreeSet<&str>,
    patience: Duration,
) -> Result<Option<Error>> {
    let only = topics.first().copied().filter(|_| topics.len() == 1);
    let mut existing = cluster.topics(only)?;
    existing.retain(|(topic, _)| topics.contains(topic.as_str()));
    let (ends, began) = (uncommitted.ends(&existing)?, Instant::now());
    loop {
        let stable = cluster.ends(&existing)?;
        let is_held = |(place, offset): &(&_, &i64)| ends.get(*place) > Some(offset);
        let Some(((topic, partition), offset)) = stable.iter().find(is_held) else {
            return Ok(None);
        };
        if began.elapsed() > patience {
            return Ok(Some(still_open(cluster, topic, *partition, *offset)));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// As [`find_lasting`], for a run, which tries again and again.
pub(crate) fn wait(
    cluster: &Cluster,
    uncommitted: &Cluster,
    topics: &BTreeSet<&str>,
) -> Result<()> {
    let lasting = find_lasting(cluster, uncommitted, topics, cluster.properties.timeout)?;
    let Some(error) = lasting else { return Ok(()) };
    // The line that announces another try has no remedy, and here a person may be needed.
    tracing::warn!("{}", error.on_one_line());
    Err(error)
}

fn still_open(cluster: &Cluster, topic: &str, partition: i32, offset: i64) -> Error {
    let (harm, afterwards) = if topic == cluster.properties.checkpoint_topic {
        ("hides the checkpoint", "")
    } else {
        (
            "may be the pipeline's own",
            ", and then --reload the topic's tables, as it may have committed",
        )
    };
    let tool = format!("kafka-transactions.sh --bootstrap-server {}", cluster.address.brokers);
    let place = format!("--topic {topic} --partition {partition}");
    Error::transient(format!("a transaction is still open on {topic}, and {harm}")).fix(format!(
        "if that lasts, and `{tool} find-hanging {place}` lists it, run \
         `{tool} abort {place} --start-offset {offset}`{afterwards}"
    ))
}
