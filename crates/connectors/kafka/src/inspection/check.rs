//! The settings of the broker and of the topics, as a run needs them.

use afterimage_engine::connector::Sampling;
use afterimage_engine::inspection::{DryRunSink, Finding, Findings, ProposedRun};
use afterimage_model::{Result, Topic};
use futures_executor::block_on;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::consumer::Consumer;

use super::dry_outbox::Topics;
use super::{alter_topic, source_topics};
use crate::address::Address;
use crate::cluster::Cluster;
use crate::failure::explain;
use crate::properties::{self, Properties};

pub fn check_source(
    url: &str,
    proposal: &ProposedRun,
    findings: &mut Findings,
) -> Result<Sampling> {
    let (address, ProposedRun { settings, options, .. }) = (Address::parse(url)?, proposal);
    let properties = Properties::new(&address, &options.name, settings, &properties::SOURCE)?;
    if !source_topics(&Cluster::connect(&address, properties)?, &address.topic)?.is_empty() {
        return Ok(Sampling::Feed);
    }
    let missing = Finding::new(format!("the cluster has no topic {}", address.topic));
    match options.once {
        true => {
            findings.problem(missing.advice("check the name, or leave out --once to wait for it"))
        }
        false => findings.warning(missing.advice("check the name; a run would wait for it")),
    }
    Ok(Sampling::Nothing)
}

/// `chosen` is a script's topics.
pub fn check_target(
    url: &str,
    chosen: &[(Option<String>, Topic)],
    proposal: &ProposedRun,
    findings: &mut Findings,
) -> Result<Box<dyn DryRunSink>> {
    let (address, ProposedRun { settings, options, .. }) = (Address::parse(url)?, proposal);
    let properties = Properties::new(&address, &options.name, settings, &properties::TARGET)?;
    let cluster = Cluster::connect(&address, properties)?;
    let parked = options.parks_transactions.then(|| cluster.properties.parked_topic());
    for topic in [&cluster.properties.checkpoint_topic].into_iter().chain(&parked) {
        if cluster.has_topic(topic)?
            && let Some(policy) = cluster.topic_config(topic, "cleanup.policy")?
            && policy != "compact"
        {
            let message =
                format!("{topic} has cleanup.policy={policy}, so what it keeps would expire");
            findings.problem(alter_topic(message, &address, topic, "cleanup.policy=compact"));
        }
    }
    check_transactions(&cluster, findings)?;
    Ok(Box::new(Topics::new(cluster, address, chosen.to_vec())))
}

/// Starting a producer would fence a running one, so the broker's settings must tell. They are
/// passed over if we may not read them.
fn check_transactions(cluster: &Cluster, findings: &mut Findings) -> Result<()> {
    const LOG: &str = "__transaction_state";
    const COPIES: &str = "transaction.state.log.replication.factor";
    let metadata = cluster.consumer.fetch_metadata(Some(LOG), cluster.properties.timeout);
    let brokers = Vec::from_iter(metadata.map_err(explain)?.brokers().iter().map(|it| it.id()));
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
