//! How many replicas a pipeline's own topics get, and warnings of topics that can lose a commit.
//!
//! A pipeline whose checkpoint is lost takes itself to be new, and sends everything again.

use afterimage_model::{Error, Result};

use crate::cluster::Cluster;
use crate::creation::{DEFAULT_REPLICAS, Layout};
use crate::properties::CHECKPOINT_REPLICAS;

/// What Kafka gives its own topics.
const USUAL_REPLICAS: i16 = 3;
const MIN_IN_SYNC: &str = "min.insync.replicas";
const UNCLEAN_ELECTION: &str = "unclean.leader.election.enable";
/// Only closed segments are compacted, so small ones keep a restart's read short. The second size is
/// the least that Confluent Cloud allows.
const SEGMENT_BYTES: [&str; 2] = ["4194304", "52428800"];

/// The ways to ask for one of the pipeline's own topics, best first.
///
/// The number of replicas is tried and not counted, since a broker that is down is not listed and
/// can still be given one.
pub(crate) fn layouts(cluster: &Cluster) -> Result<Vec<Layout>> {
    let broker = cluster.broker_config()?;
    let number = |key: &str| broker.get(key).and_then(|it| it.parse::<i16>().ok()).unwrap_or(1);
    let most = USUAL_REPLICAS.max(number("default.replication.factor"));
    let counts = match cluster.properties.checkpoint_replicas {
        Some(count) => vec![count],
        None => Vec::from_iter((2..=most).rev().chain([DEFAULT_REPLICAS])),
    };
    let mut layouts = Vec::new();
    for replicas in counts {
        let plain = vec![("cleanup.policy", "compact")];
        let mut safe = plain.clone();
        // With fewer replicas, this would stop the pipeline whenever one broker is down.
        if replicas >= USUAL_REPLICAS && number(MIN_IN_SYNC) < 2 {
            safe.push((MIN_IN_SYNC, "2"));
        }
        if broker.get(UNCLEAN_ELECTION).is_some_and(|it| it == "true") {
            safe.push((UNCLEAN_ELECTION, "false"));
        }
        let sized = SEGMENT_BYTES.map(|bytes| [&safe[..], &[("segment.bytes", bytes)]].concat());
        let mut choices = [&sized[..], &[safe, plain]].concat();
        choices.dedup();
        layouts.extend(choices.into_iter().map(|configs| Layout { replicas, configs }));
    }
    Ok(layouts)
}

/// Warns if one of the pipeline's own topics is less safe than the cluster allows.
pub(crate) fn warn_of_own_topic(cluster: &Cluster, topic: &str) -> Result<()> {
    let (replicas, brokers) = (cluster.replicas(topic)?, cluster.brokers()?);
    let wanted = cluster.properties.checkpoint_replicas.unwrap_or(USUAL_REPLICAS) as usize;
    let spare = brokers.iter().filter(|broker| !replicas.contains(broker));
    let better = Vec::from_iter(replicas.iter().chain(spare).take(wanted));
    if !replicas.is_empty() && better.len() > replicas.len() {
        let (count, possible) = (replicas.len(), better.len());
        let plan = format!(
            r#"{{"version":1,"partitions":[{{"topic":"{topic}","partition":0,"replicas":{better:?}}}]}}"#
        );
        let risk = Error::new(format!(
            "{topic} has {count} of the {possible} replicas that it could have, and the pipeline \
             cannot resume if it is lost"
        ));
        let remedy = format!(
            "give kafka-reassign-partitions.sh --execute the plan {plan}, or accept it with --set \
             {}={count}",
            CHECKPOINT_REPLICAS.key
        );
        tracing::warn!("{}", risk.fix(remedy).on_one_line());
    }
    warn_of_settings(cluster, topic)
}

/// Warns of settings under which a topic loses commits, or takes none.
pub(crate) fn warn_of_settings(cluster: &Cluster, topic: &str) -> Result<()> {
    let replicas = cluster.replicas(topic)?.len();
    if replicas == 0 {
        return Ok(());
    }
    let config = cluster.topic_configs(topic)?;
    let warn = |risk: String, remedy: String| {
        tracing::warn!("{}", Error::new(risk).fix(remedy).on_one_line());
    };
    // A replica that has fallen behind may then become the leader, and a writer cannot tell.
    if replicas > 1 && config.get(UNCLEAN_ELECTION).is_some_and(|it| it == "true") {
        warn(
            format!("{topic} allows unclean elections, which lose committed messages"),
            format!("set {UNCLEAN_ELECTION}=false on it"),
        );
    }
    let least = config.get(MIN_IN_SYNC).and_then(|it| it.parse::<usize>().ok());
    if let Some(least) = least.filter(|least| *least > replicas) {
        warn(
            format!(
                "{topic} has {MIN_IN_SYNC}={least} and a replication factor of {replicas}, so the \
                 broker refuses every write or ignores that minimum"
            ),
            format!("give it more replicas, or set {MIN_IN_SYNC}={replicas} on it"),
        );
    }
    Ok(())
}
