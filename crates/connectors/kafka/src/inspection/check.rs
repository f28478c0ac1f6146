//! The settings of the broker and of the topics, as a run needs them.

use afterimage_engine::connector::{Endpoint, Sampling};
use afterimage_engine::inspection::{DryRunSink, Finding, Findings};
use afterimage_model::Result;
use futures_executor::block_on;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::consumer::Consumer;

use super::alter_topic;
use super::dry_run::DryRunTopics;

use crate::cluster::Cluster;
use crate::error::kafka_error;
use crate::properties;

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
    check_transactions(&cluster, findings)?;
    Ok(Box::new(DryRunTopics::new(cluster, at.topics.to_vec())))
}

/// Starting a producer would fence a running one, so this goes by the broker's settings. It checks
/// nothing if we may not read them.
fn check_transactions(cluster: &Cluster, findings: &mut Findings) -> Result<()> {
    const LOG: &str = "__transaction_state";
    const COPIES: &str = "transaction.state.log.replication.factor";
    let metadata = cluster.consumer.fetch_metadata(Some(LOG), cluster.properties.timeout);
    let brokers = Vec::from_iter(metadata.map_err(kafka_error)?.brokers().iter().map(|it| it.id()));
    let resources = Vec::from_iter(brokers.first().map(|id| ResourceSpecifier::Broker(*id)));
    let described = block_on(cluster.admin()?.describe_configs(&resources, &cluster.options()));
    let Some(broker) = described.into_iter().flatten().flatten().next() else { return Ok(()) };
    let number = |key| broker.get(key)?.value.as_ref()?.parse::<u64>().ok();

    let wanted = cluster.properties.producer_number("transaction.timeout.ms");
    if let Some(most) = number("transaction.max.timeout.ms").filter(|most| wanted > *most) {
        let message = format!("kafka.transaction.timeout.ms is over the broker's limit of {most}");
        let setting = format!("target.kafka.transaction.timeout.ms={most}");
        findings.problem(Finding::new(message).option(&["--set", &setting]));
    }
    let count = brokers.len();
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
