//! Reads committed messages, from offsets that the target keeps.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use afterimage_engine::connector::Endpoint;
use afterimage_engine::transport::{Arrival, Delivery, Location, MessageSource};
use afterimage_engine::{Bound, Group, PartitionedSource, SourceInfo, Start, Updates};
use afterimage_model::message::{Header, Message, RecordMetadata};
use afterimage_model::{Error, ErrorKind, Result};

use rdkafka::Message as _;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Headers};

use crate::assignment::Assignment;
use crate::cluster::Cluster;
use crate::error::{concerns_one_broker, kafka_error};
use crate::{group, properties};

const WAIT: Duration = Duration::from_millis(50);
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);

pub struct KafkaSource {
    cluster: Cluster,
    assignment: Option<Assignment>,
    /// Positions that moved without a message.
    progress: VecDeque<Arrival<'static>>,
    last_discovery: Instant,
    was_idle: bool,
    current: Received,
}

/// Buffers for the message that was received last.
#[derive(Default)]
struct Received {
    key: Vec<u8>,
    headers: Vec<Header>,
    body: Vec<u8>,
    metadata: RecordMetadata,
}

impl Received {
    fn copy_of(&mut self, record: &BorrowedMessage) -> Message<'_> {
        record.key().unwrap_or_default().clone_into(&mut self.key);
        record.payload().unwrap_or_default().clone_into(&mut self.body);
        let headers = record.headers().into_iter().flat_map(Headers::iter);
        self.headers =
            headers.map(|h| (h.key.to_owned(), h.value.unwrap_or_default().to_vec())).collect();
        let time = record.timestamp().to_millis();
        self.metadata = RecordMetadata {
            topic: Some(record.topic().into()),
            partition: Some(record.partition()),
            offset: Some(record.offset()),
            timestamp: time.and_then(|it| jiff::Timestamp::from_millisecond(it).ok()),
        };
        Message {
            metadata: Some(&self.metadata),
            key: record.key().and(Some(&self.key)),
            headers: &self.headers,
            ..self.body[..].into()
        }
    }
}

impl KafkaSource {
    pub fn connect(at: &Endpoint) -> Result<Self> {
        Ok(Self {
            cluster: Cluster::connect(at, &properties::SOURCE)?,
            assignment: None,
            progress: VecDeque::new(),
            last_discovery: Instant::now(),
            was_idle: false,
            current: Received::default(),
        })
    }
}

impl PartitionedSource for KafkaSource {
    fn has_several_partitions(&mut self) -> Result<bool> {
        let topic = &self.cluster.address.topic;
        Ok(topic.contains('*') || self.cluster.topics(Some(topic))?.iter().any(|it| it.1 > 1))
    }

    /// Two pipelines may have one name and one topic, and each must get all of it.
    fn join(&mut self, pipeline_id: &str) -> Result<Box<dyn Group>> {
        group::join(&self.cluster.properties, pipeline_id, &self.cluster.address.topic)
    }
}

impl MessageSource for KafkaSource {
    fn describe(&self) -> SourceInfo {
        let identity =
            format!("topic {} of Kafka cluster {}", self.cluster.address.topic, self.cluster.id);
        SourceInfo { address: self.cluster.address.to_string(), identity, replayable: true }
    }

    fn as_partitioned(&mut self) -> Option<&mut dyn PartitionedSource> {
        Some(self)
    }

    fn open(&mut self, start: &Start) -> Result<()> {
        if self.cluster.address.covers(&start.target.address) {
            return Err(Error::usage("the pipeline would read its own messages without end")
                .fix("choose a target topic that the source's pattern does not match"));
        }
        let assignment = self.assignment.insert(Assignment::new(&self.cluster, start)?);
        // What these options decide must be in the first commit.
        if start.options.from != Bound::Earliest || start.options.accept_gap {
            self.progress.extend(assignment.progress());
        }
        Ok(())
    }

    fn starting_positions(&self) -> Updates {
        self.assignment.as_ref().map(Assignment::positions).unwrap_or_default()
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        let Self { cluster, progress, .. } = self;
        let assignment =
            self.assignment.as_mut().ok_or_else(|| Error::new("the topic is not open"))?;
        loop {
            if let Some(arrival) = progress.pop_front() {
                return Ok(arrival);
            }
            if self.last_discovery.elapsed() > DISCOVERY_INTERVAL {
                assignment.refresh(cluster)?;
                self.last_discovery = Instant::now();
            }
            let polled = cluster.consumer.poll(if self.was_idle { WAIT } else { Duration::ZERO });
            if let Some(topic) = cluster.consumer.context().recreated_topic() {
                // Starting again finds out whether anything was lost.
                return Err(Error::transient(format!("{topic} was deleted and made again")));
            }
            match polled {
                Some(Ok(message)) => {
                    self.was_idle = false;
                    if let Some(partition) = assignment.admit(cluster, &message)? {
                        let prefix = partition.location_prefix.clone();
                        let location =
                            Location { prefix, number: message.offset().cast_unsigned() };
                        return Ok(Arrival::Message(Delivery {
                            partition: partition.name.clone(),
                            message: self.current.copy_of(&message),
                            location,
                            position: partition.position_update(),
                        }));
                    }
                }
                Some(Err(error)) if concerns_one_broker(&error) => {}
                None | Some(Err(KafkaError::PartitionEOF(_))) => {
                    assignment.catch_up(cluster)?;
                    progress.extend(assignment.progress());
                    if progress.is_empty() {
                        self.was_idle = true;
                        return Ok(assignment.idle_arrival());
                    }
                }
                // A token that could not be renewed, or a login that a dying broker cut short. The
                // next connection finds out whether the login is refused.
                Some(Err(error)) if error.rdkafka_error_code() == Some(Code::Authentication) => {
                    return Err(kafka_error(error).with_kind(ErrorKind::Transient));
                }
                // An offset out of range is transient too: the restart finds and names the gap.
                Some(Err(error)) => return Err(kafka_error(error).at(&cluster.address)),
            }
        }
    }
}
