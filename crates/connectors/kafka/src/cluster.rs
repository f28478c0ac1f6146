//! A connection to a cluster, for its metadata, its topics and reading them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use afterimage_engine::connector::Endpoint;
use afterimage_model::{Error, Result, matches_wildcard};
use afterimage_settings::Setting;
use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::metadata::Metadata;
use rdkafka::{Offset, TopicPartitionList};

use crate::address::Address;
use crate::callbacks::{Callbacks, await_cluster_id};
use crate::error::{concerns_one_broker, error_for_code, kafka_error, lacks_acl};
use crate::login;
use crate::properties::{Properties, is_reserved};

pub(crate) struct Cluster {
    pub address: Address,
    pub id: String,
    pub consumer: BaseConsumer<Callbacks>,
    pub properties: Properties,
    admin: OnceCell<AdminClient<DefaultClientContext>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Watermarks {
    /// The first offset that the partition still has.
    pub low: i64,
    /// The offset after the last one that the consumer may read.
    pub high: i64,
}

impl Cluster {
    /// `side` is the family of settings for the source or for the target.
    pub fn connect(at: &Endpoint, side: &Setting) -> Result<Self> {
        let address = Address::parse(at.address)?;
        let properties = Properties::new(&address, &at.options.name, at.settings, side)?;
        Self::open(address, properties)
    }

    pub fn open(address: Address, properties: Properties) -> Result<Self> {
        let consumer: BaseConsumer<Callbacks> =
            properties.consumer().create_with_context(Callbacks::default()).map_err(kafka_error)?;
        let id = await_cluster_id(&consumer).map_err(|error| {
            login::with_remedy(error.at(format_args!("cannot connect to {address}")), &properties)
        })?;
        Ok(Self { address, id, consumer, properties, admin: OnceCell::new() })
    }

    /// Another connection, whose consumer does not wait for transactions to end.
    pub fn with_uncommitted(&self) -> Result<Self> {
        let mut config = self.properties.consumer();
        config.set("isolation.level", "read_uncommitted");
        let consumer = config.create_with_context(Callbacks::default()).map_err(kafka_error)?;
        let (address, id, properties) =
            (self.address.clone(), self.id.clone(), self.properties.clone());
        Ok(Self { address, id, consumer, properties, admin: OnceCell::new() })
    }

    /// Each topic with its number of partitions: all of them, or the one named if it exists.
    pub fn topics(&self, only: Option<&str>) -> Result<Vec<(String, i32)>> {
        let metadata = self.metadata(only)?;
        let mut topics = Vec::new();
        for topic in metadata.topics() {
            match topic.error().map(Code::from) {
                None => topics.push((topic.name().to_owned(), topic.partitions().len() as i32)),
                Some(Code::UnknownTopicOrPartition) => {}
                Some(code) => return Err(error_for_code(code, &code.to_string()).at(topic.name())),
            }
        }
        Ok(topics)
    }

    /// The topics that the address selects for a source, in order, with their numbers of partitions.
    pub fn source_topics(&self) -> Result<Vec<(String, i32)>> {
        let pattern = &self.address.topic;
        if !pattern.contains('*') {
            return self.topics(Some(pattern));
        }
        let is_ours = |topic: &str| is_reserved(topic) || topic == self.properties.checkpoint_topic;
        let mut topics = self.topics(None)?;
        topics.retain(|(topic, _)| matches_wildcard(pattern, topic) && !is_ours(topic));
        topics.sort();
        Ok(topics)
    }

    pub fn watermarks(&self, topic: &str, partition: i32) -> Result<Watermarks> {
        let fetched = self.consumer.fetch_watermarks(topic, partition, self.properties.timeout);
        let (low, high) = fetched.map_err(|error| kafka_error(error).at(topic))?;
        Ok(Watermarks { low, high })
    }

    /// The high watermark of every partition of these topics, with one request to each broker.
    pub fn ends(&self, topics: &[(String, i32)]) -> Result<BTreeMap<(String, i32), i64>> {
        let mut list = TopicPartitionList::new();
        for (topic, count) in topics {
            list.add_partition_range(topic, 0, count - 1);
        }
        if list.count() == 0 {
            return Ok(BTreeMap::new());
        }
        list.set_all_offsets(Offset::End).map_err(kafka_error)?;
        let found = self.consumer.offsets_for_times(list, self.properties.timeout);
        let mut ends = BTreeMap::new();
        for element in found.map_err(kafka_error)?.elements() {
            let (topic, partition) = (element.topic(), element.partition());
            element.error().map_err(|error| kafka_error(error).at(topic))?;
            let Offset::Offset(end) = element.offset() else {
                return Err(Error::transient(format!("Kafka did not say where {topic} ends")));
            };
            ends.insert((topic.to_owned(), partition), end);
        }
        Ok(ends)
    }

    /// The ids of the brokers that are up. A request for no topic would list every topic, so
    /// this names one, and does not mind if that is missing or forbidden.
    pub fn brokers(&self) -> Result<Vec<i32>> {
        let metadata = self.metadata(Some(&self.properties.checkpoint_topic))?;
        let mut brokers = Vec::from_iter(metadata.brokers().iter().map(|broker| broker.id()));
        brokers.sort_unstable();
        Ok(brokers)
    }

    /// The brokers that hold the topic's first partition, or none if it is missing.
    pub fn replicas(&self, topic: &str) -> Result<Vec<i32>> {
        let metadata = self.metadata(Some(topic))?;
        let first = metadata.topics().first().and_then(|topic| topic.partitions().first());
        Ok(first.map(|partition| partition.replicas().to_vec()).unwrap_or_default())
    }

    fn metadata(&self, only: Option<&str>) -> Result<Metadata> {
        self.consumer.fetch_metadata(only, self.properties.timeout).map_err(kafka_error)
    }

    /// Has the consumer read only this partition, for [`Cluster::next_record`].
    pub fn assign(&self, topic: &str, partition: i32, offset: Offset) -> Result<()> {
        let mut only = TopicPartitionList::new();
        only.add_partition_offset(topic, partition, offset).map_err(kafka_error)?;
        self.consumer.assign(&only).map_err(kafka_error)
    }

    /// `None` at the end of the assigned partition, which errors call `name`.
    pub fn next_record(&self, name: &str) -> Result<Option<BorrowedMessage<'_>>> {
        let started = Instant::now();
        while started.elapsed() < self.properties.timeout {
            match self.consumer.poll(Duration::from_millis(100)) {
                Some(Ok(record)) => return Ok(Some(record)),
                Some(Err(KafkaError::PartitionEOF(_))) => return Ok(None),
                Some(Err(error)) if !concerns_one_broker(&error) => {
                    return Err(kafka_error(error).at(name));
                }
                _ => {}
            }
        }
        Err(Error::transient(format!("timed out reading {name}")))
    }

    pub fn is_compacted(&self, topic: &str) -> Result<bool> {
        Ok(self.topic_config(topic, "cleanup.policy")?.is_some_and(|it| it.contains("compact")))
    }

    pub fn has_topic(&self, topic: &str) -> Result<bool> {
        Ok(!self.topics(Some(topic))?.is_empty())
    }

    /// Whether the topic has a committed record that no open transaction precedes, or has had records
    /// that have expired. Aborted ones do not count: a first load that is killed leaves them.
    pub fn has_records(&self, topic: &str) -> Result<bool> {
        for partition in self.topics(Some(topic))?.iter().flat_map(|(_, count)| 0..*count) {
            let Watermarks { low, high } = self.watermarks(topic, partition)?;
            if low > 0 || (high > 0 && self.has_committed_record(topic, partition)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A target may lack the right to read its topic, and must then assume that it has one.
    fn has_committed_record(&self, topic: &str, partition: i32) -> Result<bool> {
        self.assign(topic, partition, Offset::Beginning)?;
        let has_record = self.next_record(topic).map(|record| record.is_some());
        self.consumer.unassign().map_err(kafka_error)?;
        has_record.or_else(|error| if lacks_acl(&error) { Ok(true) } else { Err(error) })
    }

    pub fn delete_topic(&self, topic: &str) -> Result<()> {
        for outcome in
            block_on(self.admin()?.delete_topics(&[topic], &self.options())).map_err(kafka_error)?
        {
            outcome.map_err(|(_, code)| error_for_code(code, &code.to_string()).at(topic))?;
        }
        self.wait_until_topic(topic, false)
    }

    /// The controller answers before every broker has heard of the change.
    pub fn wait_until_topic(&self, topic: &str, exists: bool) -> Result<()> {
        let started = Instant::now();
        while self.has_topic(topic) != Ok(exists) {
            if started.elapsed() > self.properties.timeout {
                return Err(Error::transient(format!("Kafka is slow to create or delete {topic}")));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// `None` if we may not read the topic's settings.
    pub fn topic_config(&self, topic: &str, key: &str) -> Result<Option<String>> {
        Ok(self.topic_configs(topic)?.remove(key))
    }

    /// None at all if we may not read them.
    pub fn topic_configs(&self, topic: &str) -> Result<BTreeMap<String, String>> {
        self.configs(ResourceSpecifier::Topic(topic))
    }

    /// One broker's settings, or none if we may not read them.
    pub fn broker_config(&self) -> Result<BTreeMap<String, String>> {
        let broker = self.brokers()?.pop().map(ResourceSpecifier::Broker);
        Ok(broker.and_then(|broker| self.configs(broker).ok()).unwrap_or_default())
    }

    fn configs(&self, resource: ResourceSpecifier) -> Result<BTreeMap<String, String>> {
        let described = block_on(self.admin()?.describe_configs(&[resource], &self.options()));
        let resources = described.map_err(kafka_error)?.into_iter().flatten();
        let entries = resources.flat_map(|resource| resource.entries);
        Ok(entries.filter_map(|entry| Some((entry.name, entry.value?))).collect())
    }

    pub fn admin(&self) -> Result<&AdminClient<DefaultClientContext>> {
        if let Some(admin) = self.admin.get() {
            return Ok(admin);
        }
        let admin = self.properties.plain().create().map_err(kafka_error)?;
        Ok(self.admin.get_or_init(|| admin))
    }

    pub fn options(&self) -> AdminOptions {
        let timeout = Some(self.properties.timeout);
        AdminOptions::new().request_timeout(timeout).operation_timeout(timeout)
    }
}
