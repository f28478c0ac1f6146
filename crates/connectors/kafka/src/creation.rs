//! Creates topics. `check` sends the same requests, and has the broker only validate them.

use afterimage_model::{Error, Result};
use futures_executor::block_on;
use rdkafka::admin::{NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::cluster::Cluster;
use crate::error::{error_for_code, kafka_error};
use crate::refusal;

/// Leaves the number of replicas to the broker's `default.replication.factor`.
pub(crate) const DEFAULT_REPLICAS: i16 = -1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Create,
    Validate,
}

/// One way to ask for a topic of one partition.
pub(crate) struct Layout {
    pub replicas: i16,
    pub configs: Vec<(&'static str, &'static str)>,
}

/// Creates a topic for messages with the broker's defaults, if it is missing.
pub(crate) fn ensure(cluster: &Cluster, topic: &str, mode: Mode) -> Result<()> {
    if cluster.has_topic(topic)? {
        return Ok(());
    }
    create(cluster, topic, &[Layout { replicas: DEFAULT_REPLICAS, configs: Vec::new() }], mode)
}

/// Takes the first of the layouts that the cluster accepts. A policy cannot be read, only tried.
///
/// If it accepts none, the error is that of the last layout with as many replicas as the cluster can
/// hold, which is the one that asks for least besides.
pub(crate) fn create(cluster: &Cluster, topic: &str, layouts: &[Layout], mode: Mode) -> Result<()> {
    let mut refused: Option<(&Layout, Code)> = None;
    for layout in layouts {
        let kept = refused.map(|(kept, code)| (kept.replicas == layout.replicas, code));
        if kept == Some((true, Code::InvalidReplicationFactor)) {
            continue;
        }
        let Some(code) = request(cluster, topic, layout, mode)? else {
            return if mode == Mode::Create {
                cluster.wait_until_topic(topic, true)
            } else {
                Ok(())
            };
        };
        if !matches!(
            code,
            Code::InvalidReplicationFactor | Code::PolicyViolation | Code::InvalidConfig
        ) {
            return Err(explain(cluster, topic, layout, code));
        }
        if matches!(kept, None | Some((true, _) | (_, Code::InvalidReplicationFactor))) {
            refused = Some((layout, code));
        }
    }
    refused.map_or(Ok(()), |(layout, code)| Err(explain(cluster, topic, layout, code)))
}

/// Returns the broker's code if it refuses.
fn request(cluster: &Cluster, topic: &str, layout: &Layout, mode: Mode) -> Result<Option<Code>> {
    let new = NewTopic {
        name: topic,
        num_partitions: 1,
        replication: TopicReplication::Fixed(layout.replicas.into()),
        config: layout.configs.clone(),
    };
    let options = cluster.options().validate_only(mode == Mode::Validate);
    let outcomes = block_on(cluster.admin()?.create_topics([&new], &options));
    Ok(match outcomes.map_err(kafka_error)?.pop() {
        Some(Ok(_)) if mode == Mode::Create => {
            tracing::info!("created the topic {topic}");
            None
        }
        Some(Ok(_) | Err((_, Code::TopicAlreadyExists))) | None => None,
        Some(Err((_, code))) => Some(code),
    })
}

fn explain(cluster: &Cluster, topic: &str, layout: &Layout, code: Code) -> Error {
    let place = format!("cannot create {topic}");
    let error = error_for_code(code, &code.to_string());
    if error.is_transient() || code == Code::TopicAuthorizationFailed {
        return error.at(place);
    }
    let others = cluster.topics(None).unwrap_or_default();
    let twin = others.iter().find(|(other, _)| collision_key(other) == collision_key(topic));
    if let Some((twin, _)) = twin.filter(|_| code == Code::InvalidTopic) {
        return collision(topic, twin);
    }
    let command = command(cluster, topic, layout);
    match refusal::reason(cluster, topic, layout) {
        Some(reason) => error.followed_by(&format!(": {reason}")).at(place).fix(format!(
            "choose another topic, or create it as the cluster requires, starting from: {command}"
        )),
        None => error.at(place).fix(format!(
            "choose another topic, or create it yourself; this prints the broker's reason: {command}"
        )),
    }
}

fn command(cluster: &Cluster, topic: &str, layout: &Layout) -> String {
    let brokers = &cluster.address.brokers;
    let mut command = format!(
        "kafka-topics.sh --bootstrap-server {brokers} --create --topic {topic} --partitions 1"
    );
    if layout.replicas != DEFAULT_REPLICAS {
        command += &format!(" --replication-factor {}", layout.replicas);
    }
    command.extend(layout.configs.iter().map(|(key, value)| format!(" --config {key}={value}")));
    command
}

/// Kafka refuses a topic that differs from another only in `.` and `_`, as their metrics would have
/// one name. Two topics collide if this is the same for both.
pub(crate) fn collision_key(topic: &str) -> String {
    topic.replace('.', "_")
}

pub(crate) fn collision(topic: &str, other: &str) -> Error {
    Error::new(format!("Kafka cannot have {topic} beside {other}, as it takes . and _ to be alike"))
        .fix("choose another topic, or give the table another name with a rule's to_table")
}
