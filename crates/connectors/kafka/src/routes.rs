//! Which topic each table goes to.

use std::borrow::Cow;
use std::collections::BTreeSet;

use afterimage_model::message::{HEARTBEAT_TOPICS, Route};
use afterimage_model::{Error, Result, TableName, Topic, matches_wildcard};

use crate::address::{SCHEMA, is_pattern, is_topic_character};
use crate::cluster::Cluster;
use crate::creation::{self, Mode};
use crate::durability;
use crate::owners::TopicOwners;
use crate::properties::is_reserved;

/// A broker's default, for a topic whose settings we may not read.
const USUAL_LIMIT: u64 = 1_048_588;
/// A topic's limit covers the headers of the record and of its batch too.
const FRAMING_BYTES: u64 = 128;
const SIZE_FIX: &str = "raise the topic's max.message.bytes (and kafka.message.max.bytes, if you set it) \
                        to that size plus 200, then run again";

#[derive(Default)]
pub(crate) struct Routes {
    all: Vec<(Topic, Route)>,
    is_spread: bool,
}

impl Routes {
    pub fn topic(&self, route: Route) -> &Topic {
        &self.all[route.number].0
    }

    /// Whether the messages may lie in more than one partition.
    pub fn is_spread(&self) -> bool {
        self.is_spread
    }

    pub fn find(&self, pattern: &Topic, table: &TableName) -> Option<Route> {
        let name = topic_name(&pattern.name, table);
        let is_it = |known: &Topic| known.name == name && known.partition == pattern.partition;
        self.all.iter().find(|(known, _)| is_it(known)).map(|(_, route)| *route)
    }

    /// Creates the topic if it is missing.
    pub fn add(&mut self, cluster: &Cluster, pattern: &Topic, table: &TableName) -> Result<Route> {
        let topic = message_topic(cluster, &pattern.name, table)?;
        creation::ensure(cluster, &topic, Mode::Create)?;
        durability::warn_of_settings(cluster, &topic)?;
        let size_limit = size_limit(cluster, &topic)?;
        self.is_spread |= is_pattern(&pattern.name)
            || !self.all.is_empty()
            || cluster.topics(Some(&topic))?.iter().any(|(_, partitions)| *partitions > 1);
        let route = Route { number: self.all.len(), size_limit, size_fix: SIZE_FIX };
        self.all.push((Topic { name: topic, partition: pattern.partition }, route));
        Ok(route)
    }
}

/// A script's topics, each with the table that goes there (named without its schema), or with
/// `None` for every table.
pub(crate) type ScriptTopics = Vec<(Option<String>, Topic)>;

/// The script's topics for the table, or else the address's. There is at least one.
pub(crate) fn topics_of(cluster: &Cluster, script: &ScriptTopics, table: &TableName) -> Vec<Topic> {
    let is_it = |name: &String| name.to_lowercase() == table.table.to_lowercase();
    let chosen = script.iter().filter(|(name, _)| name.as_ref().is_none_or(is_it));
    let mut topics: Vec<_> = chosen.map(|(_, topic)| topic.clone()).collect();
    if topics.is_empty() {
        topics.push(Topic { name: cluster.address.topic.clone(), partition: None });
    }
    topics
}

/// The topics that are known to be the pipeline's: those that it names outright, and those that
/// its patterns have given to a table.
pub(crate) fn known_topics<'a>(
    cluster: &'a Cluster,
    script: &'a ScriptTopics,
    owners: &'a TopicOwners,
) -> BTreeSet<&'a str> {
    let named = script.iter().map(|(_, topic)| &topic.name).chain([&cluster.address.topic]);
    named.map(String::as_str).filter(|name| !is_pattern(name)).chain(owners.topics()).collect()
}

/// As [`topic_name`], but it refuses Kafka's own topics and the pipeline's.
pub(crate) fn message_topic(cluster: &Cluster, pattern: &str, table: &TableName) -> Result<String> {
    let (topic, properties) = (topic_name(pattern, table).into_owned(), &cluster.properties);
    if (is_reserved(&topic) && !pattern.starts_with(HEARTBEAT_TOPICS))
        || topic == properties.checkpoint_topic
        || topic == properties.parked_topic()
    {
        return Err(Error::new(format!("{table} would go to {topic}, which is not for messages"))
            .fix("give the URL's topic a prefix"));
    }
    Ok(topic)
}

pub(crate) fn topic_name<'a>(pattern: &'a str, table: &TableName) -> Cow<'a, str> {
    if !is_pattern(pattern) {
        return pattern.into();
    }
    let spell = |name: &str| name.replace(|c| !is_topic_character(c), "_");
    pattern.replace('*', &spell(&table.table)).replace(SCHEMA, &spell(&table.schema)).into()
}

pub(crate) fn size_limit(cluster: &Cluster, topic: &str) -> Result<usize> {
    let topic_limit = cluster.topic_config(topic, "max.message.bytes")?;
    let topic_limit = topic_limit.and_then(|bytes| bytes.parse().ok()).unwrap_or(USUAL_LIMIT);
    let limit = topic_limit.min(cluster.properties.producer_number("message.max.bytes"));
    Ok(limit.saturating_sub(FRAMING_BYTES) as usize)
}

/// The least limit among the topics that may be written. The checkpoint's topic has the broker's
/// default, and so stands for those yet to be created.
pub(crate) fn least_size_limit(cluster: &Cluster, pattern: &str) -> Result<usize> {
    let pattern = &*pattern.replace(SCHEMA, "*");
    let mut least = size_limit(cluster, &cluster.properties.checkpoint_topic)?;
    for (topic, _) in cluster.topics(Some(pattern).filter(|pattern| !pattern.contains('*')))? {
        if matches_wildcard(pattern, &topic) && !is_reserved(&topic) {
            least = least.min(size_limit(cluster, &topic)?);
        }
    }
    Ok(least)
}
