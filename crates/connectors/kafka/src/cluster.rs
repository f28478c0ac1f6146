//! A cluster's metadata and topics.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use afterimage_model::{Error, ErrorKind, Result};
use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::address::Address;
use crate::contact::{Listener, first_contact};
use crate::failure::{explain, explain_code};
use crate::properties::Properties;

pub(crate) struct Cluster {
    pub id: String,
    pub consumer: BaseConsumer<Listener>,
    pub properties: Properties,
    admin: OnceCell<AdminClient<DefaultClientContext>>,
}

impl Cluster {
    pub fn connect(address: &Address, properties: Properties) -> Result<Self> {
        let consumer: BaseConsumer<Listener> =
            properties.consumer().create_with_context(Listener::default()).map_err(explain)?;
        let id = first_contact(&consumer).map_err(|error| {
            let error = error.at(format_args!("cannot connect to {address}"));
            match error.kind() {
                ErrorKind::Transient => error
                    .fix("start the broker, or correct the address and kafka.security.protocol"),
                _ => error,
            }
        })?;
        Ok(Self { id, consumer, properties, admin: OnceCell::new() })
    }

    /// The same cluster, as a consumer sees it that does not wait for transactions to end.
    pub fn with_uncommitted(&self) -> Result<Self> {
        let mut config = self.properties.consumer();
        config.set("isolation.level", "read_uncommitted");
        let consumer = config.create_with_context(Listener::default()).map_err(explain)?;
        let (id, properties) = (self.id.clone(), self.properties.clone());
        Ok(Self { id, consumer, properties, admin: OnceCell::new() })
    }

    /// Each topic with its number of partitions: all of them, or the one named if it exists.
    pub fn topics(&self, only: Option<&str>) -> Result<Vec<(String, i32)>> {
        let metadata =
            self.consumer.fetch_metadata(only, self.properties.timeout).map_err(explain)?;
        let mut topics = Vec::new();
        for topic in metadata.topics() {
            match topic.error().map(Code::from) {
                None => topics.push((topic.name().to_owned(), topic.partitions().len() as i32)),
                Some(Code::UnknownTopicOrPartition) => {}
                Some(code) => return Err(explain_code(code, &code.to_string()).at(topic.name())),
            }
        }
        Ok(topics)
    }

    pub fn has_topic(&self, topic: &str) -> Result<bool> {
        Ok(!self.topics(Some(topic))?.is_empty())
    }

    /// Whether anything was ever written to the topic, though it may have expired since.
    pub fn has_records(&self, topic: &str) -> Result<bool> {
        for partition in self.topics(Some(topic))?.iter().flat_map(|(_, count)| 0..*count) {
            if self
                .consumer
                .fetch_watermarks(topic, partition, self.properties.timeout)
                .map_err(explain)?
                .1
                > 0
            {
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
            block_on(self.admin()?.create_topics([&new], &self.options())).map_err(explain)?
        {
            match outcome {
                Ok(_) => tracing::info!("created the topic {topic}"),
                Err((_, Code::TopicAlreadyExists)) => {}
                Err((_, code)) => {
                    return Err(explain_code(code, &code.to_string())
                        .at(format_args!("cannot create {topic}")));
                }
            }
        }
        self.wait_until_topic(topic, true)
    }

    pub fn delete_topic(&self, topic: &str) -> Result<()> {
        for outcome in
            block_on(self.admin()?.delete_topics(&[topic], &self.options())).map_err(explain)?
        {
            outcome.map_err(|(_, code)| explain_code(code, &code.to_string()).at(topic))?;
        }
        self.wait_until_topic(topic, false)
    }

    /// The controller answers before every broker has heard.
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
        let mut described = block_on(describing).map_err(explain)?.into_iter().flatten();
        Ok(described.next().and_then(|resource| resource.get(key)?.value.clone()))
    }

    pub fn admin(&self) -> Result<&AdminClient<DefaultClientContext>> {
        if let Some(admin) = self.admin.get() {
            return Ok(admin);
        }
        let admin = self.properties.plain().create().map_err(explain)?;
        Ok(self.admin.get_or_init(|| admin))
    }

    pub fn options(&self) -> AdminOptions {
        let timeout = Some(self.properties.timeout);
        AdminOptions::new().request_timeout(timeout).operation_timeout(timeout)
    }
}
