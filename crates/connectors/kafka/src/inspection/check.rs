//! The settings of the broker and of the topics, as a run needs them.

use std::time::Duration;

use afterimage_engine::connector::{Endpoint, Sampling};
use afterimage_engine::inspection::{DryRunSink, Finding, Findings};
use afterimage_model::Result;

use super::alter_topic;
use super::dry_run::DryRunTopics;
use crate::address::is_pattern;
use crate::cluster::Cluster;
use crate::creation::{self, Mode};
use crate::owners::TopicOwners;
use crate::routes::known_topics;
use crate::{compacted, durability, open_transactions, properties};

/// How long a transaction may stay open before it is named. A running pipeline's rarely last longer.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn check_source(at: &Endpoint, findings: &mut Findings) -> Result<Sampling> {
    let cluster = Cluster::connect(at, &properties::SOURCE)?;
    if !cluster.source_topics()?.is_empty() {
        return Ok(Sampling::Feed);
    }
    let missing = Finding::new(format!("the cluster has no topic {}", cluster.address.topic));
    match at.options.once {
        true => {
            findings.problem(missing.advice("check the name, or leave out --once to wait for it"))
        }
        false => findings.warning(missing.advice("check the name; a run would wait for it")),
    }
    Ok(Sampling::Nothing)
}

pub fn check_target(at: &Endpoint, findings: &mut Findings) -> Result<Box<dyn DryRunSink>> {
    let cluster = Cluster::connect(at, &properties::TARGET)?;
    let parked = at.options.parks_transactions.then(|| cluster.properties.parked_topic());
    for topic in [&cluster.properties.checkpoint_topic].into_iter().chain(&parked) {
        findings.keep(compacted::create(&cluster, topic, Mode::Validate));
        durability::warn_of_own_topic(&cluster, topic)?;
        if cluster.has_topic(topic)?
            && let Some(policy) = cluster.topic_config(topic, "cleanup.policy")?
            && policy != "compact"
        {
            let message =
                format!("{topic} has cleanup.policy={policy}, so what it keeps would expire");
            findings.problem(alter_topic(
                message,
                &cluster.address,
                topic,
                "cleanup.policy=compact",
            ));
        }
    }
    if !is_pattern(&cluster.address.topic) {
        findings.keep(creation::ensure(&cluster, &cluster.address.topic, Mode::Validate));
        durability::warn_of_settings(&cluster, &cluster.address.topic)?;
    }
    check_transactions(&cluster, findings)?;
    if cluster.properties.security_protocol() != "plaintext" {
        findings.unchecked.push("Kafka's ACLs for writing, as trying them would fence a pipeline");
    }
    // A checkpoint that cannot be read is reported with the pipeline's name.
    let checkpoint = compacted::read_checkpoint(&cluster).unwrap_or_default();
    let (script_topics, owners) =
        (at.topics.to_vec(), TopicOwners::resume(&checkpoint, &cluster.properties)?);
    if cluster.has_topic(&cluster.properties.checkpoint_topic)? {
        let mut topics = known_topics(&cluster, &script_topics, &owners);
        topics.insert(&cluster.properties.checkpoint_topic);
        let uncommitted = cluster.with_uncommitted()?;
        let lasting = open_transactions::find_lasting(&cluster, &uncommitted, &topics, PATIENCE)?;
        lasting.into_iter().for_each(|it| findings.warning(it));
    }
    Ok(Box::new(DryRunTopics::new(cluster, script_topics, owners)))
}

/// Starting a producer would fence a running one, so this goes by the broker's settings. It checks
/// nothing if we may not read them.
fn check_transactions(cluster: &Cluster, findings: &mut Findings) -> Result<()> {
    const LOG: &str = "__transaction_state";
    const COPIES: &str = "transaction.state.log.replication.factor";
    let broker = cluster.broker_config()?;
    let number = |key: &str| broker.get(key)?.parse::<u64>().ok();

    let wanted = cluster.properties.producer_number("transaction.timeout.ms");
    if let Some(most) = number("transaction.max.timeout.ms").filter(|most| wanted > *most) {
        let message = format!("kafka.transaction.timeout.ms is over the broker's limit of {most}");
        let setting = format!("target.kafka.transaction.timeout.ms={most}");
        findings.problem(Finding::new(message).option(&["--set", &setting]));
    }
    let count = cluster.brokers()?.len();
    if number(COPIES).is_some_and(|copies| copies > count as u64)
        && cluster.has_topic(LOG) == Ok(false)
    {
        let finding =
            Finding::new(format!("transactions need more brokers than the {count} there are"));
        findings.problem(finding.advice(format!(
            "set {COPIES}={count} and transaction.state.log.min.isr=1 at each broker, and restart it"
        )));
    }
    Ok(())
}
