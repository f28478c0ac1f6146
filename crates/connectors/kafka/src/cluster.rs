//! A connection to a cluster, for its metadata, its topics and reading them.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use afterimage_engine::connector::Endpoint;
use afterimage_model::{Error, Result, matches_wildcard};
use afterimage_settings::Setting;
use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};

use crate::address::Address;
use crate::callbacks::{Callbacks, await_cluster_id};
use crate::error::{concerns_one_broker, error_for_code, kafka_error};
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
            let error = error.at(format_args!("cannot connect to {address}"));
            let fix = "start the broker, or correct the address and kafka.security.protocol";
            if error.is_transient() { error.fix(fix) } else { error }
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
        let metadata =
            self.consumer.fetch_metadata(only, self.properties.timeout).map_err(kafka_error)?;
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

    /// Whether anything was ever written to the topic, though it may have expired since.
    pub fn has_records(&self, topic: &str) -> Result<bool> {
        for partition in self.topics(Some(topic))?.iter().flat_map(|(_, count)| 0..*count) {
            if self.watermarks(topic, partition)?.high > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Creates it with one partition if it is missing.
    pub fn ensure_topic(&self, topic: &str, configs: &[(&str, &str)]) -> Result<()> {
        if self.has_topic(topic)? {
            return Ok(());
        }
        let config = configs.to_vec();
        let new = NewTopic {
            name: topic,
            num_partitions: 1,
            replication: TopicReplication::Fixed(-1),
            config,
        };
        for outcome in
            block_on(self.admin()?.create_topics([&new], &self.options())).map_err(kafka_error)?
        {
            match outcome {
                Ok(_) => tracing::info!("created the topic {topic}"),
                Err((_, Code::TopicAlreadyExists)) => {}
                Err((_, code)) => {
                    return Err(error_for_code(code, &code.to_string())
                        .at(format_args!("cannot create {topic}")));
                }
            }
        }
        self.wait_until_topic(topic, true)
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
    fn wait_until_topic(&self, topic: &str, exists: bool) -> Result<()> {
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
        let (resources, options) = ([ResourceSpecifier::Topic(topic)], self.options());
        let describing = self.admin()?.describe_configs(&resources, &options);
        let mut described = block_on(describing).map_err(kafka_error)?.into_iter().flatten();
        Ok(described.next().and_then(|resource| resource.get(key)?.value.clone()))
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
