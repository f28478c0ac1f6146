//! A cluster's metadata and topics.

use std::cell::OnceCell;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use afterimage_model::{Error, ErrorKind, Result};
use futures_executor::block_on;
use rdkafka::ClientContext;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::address::Address;
use crate::failure::{explain, explain_code};
use crate::properties::Properties;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Cluster {
    pub id: String,
    pub consumer: BaseConsumer<Complaints>,
    pub properties: Properties,
    admin: OnceCell<AdminClient<DefaultClientContext>>,
}

/// librdkafka says why it cannot connect only through a callback.
#[derive(Default)]
pub(crate) struct Complaints(Mutex<Option<Error>>);

impl ClientContext for Complaints {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Fail);
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if code != Code::AllBrokersDown
            && kept.as_ref().is_none_or(|e| e.kind() == ErrorKind::Passing)
        {
            *kept = Some(explain_code(code, reason));
        }
    }
}

impl ConsumerContext for Complaints {}

impl Cluster {
    pub fn connect(address: &Address, properties: Properties) -> Result<Self> {
        let consumer: BaseConsumer<Complaints> =
            properties.consumer().create_with_context(Complaints::default()).map_err(explain)?;
        let id = first_contact(&consumer).map_err(|error| {
            let error = error.at(format_args!("cannot connect to {address}"));
            match error.kind() {
                ErrorKind::Passing => error
                    .fix("start the broker, or correct the address and kafka.security.protocol"),
                _ => error,
            }
        })?;
        Ok(Self { id, consumer, properties, admin: OnceCell::new() })
    }

    /// Each topic with its number of partitions: all of them, or the one named if it exists.
    pub fn topics(&self, only: Option<&str>) -> Result<Vec<(String, i32)>> {
        let metadata = self.consumer.fetch_metadata(only, TIMEOUT).map_err(explain)?;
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
        for outcome in block_on(self.admin()?.create_topics([&new], &options())).map_err(explain)? {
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
            block_on(self.admin()?.delete_topics(&[topic], &options())).map_err(explain)?
        {
            outcome.map_err(|(_, code)| explain_code(code, &code.to_string()).at(topic))?;
        }
        self.wait_until_topic(topic, false)
    }

    /// The controller answers before every broker has heard.
    fn wait_until_topic(&self, topic: &str, exists: bool) -> Result<()> {
        let started = Instant::now();
        while self.has_topic(topic) != Ok(exists) {
            if started.elapsed() > TIMEOUT {
                return Err(Error::passing(format!("Kafka is slow to create or delete {topic}")));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// `None` if we may not read the topic's settings.
    pub fn topic_config(&self, topic: &str, key: &str) -> Result<Option<String>> {
        let (resources, options) = ([ResourceSpecifier::Topic(topic)], options());
        let describing = self.admin()?.describe_configs(&resources, &options);
        let mut described = block_on(describing).map_err(explain)?.into_iter().flatten();
        Ok(described.next().and_then(|resource| resource.get(key)?.value.clone()))
    }

    fn admin(&self) -> Result<&AdminClient<DefaultClientContext>> {
        if let Some(admin) = self.admin.get() {
            return Ok(admin);
        }
        let admin = self.properties.plain().create().map_err(explain)?;
        Ok(self.admin.get_or_init(|| admin))
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

/// Returns the cluster's id. librdkafka would try forever, so we listen for its complaints.
fn first_contact(consumer: &BaseConsumer<Complaints>) -> Result<String> {
    const STEP: Duration = Duration::from_millis(250);
    /// Long enough for it to have tried each of a host's addresses.
    const SECOND_CHANCE: Duration = Duration::from_secs(2);
    let started = Instant::now();
    loop {
        let _ = consumer.fetch_metadata(Some("__consumer_offsets"), STEP);
        if let Some(id) = consumer.client().fetch_cluster_id(Duration::from_millis(1)) {
            while consumer.poll(Duration::ZERO).is_some() {}
            return Ok(id);
        }
        while consumer.poll(Duration::from_millis(10)).is_some() {}
        let complaint = consumer.context().0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match complaint {
            Some(error)
                if error.kind() != ErrorKind::Passing || started.elapsed() > SECOND_CHANCE =>
            {
                return Err(error);
            }
            None if started.elapsed() > CONNECT_TIMEOUT => {
                return Err(Error::passing("no broker answered"));
            }
            _ => {}
        }
    }
}
