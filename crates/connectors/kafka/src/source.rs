//! Reads committed messages, from offsets that the target keeps.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use afterimage_engine::connector::Endpoint;
use afterimage_engine::transport::{Arrival, Delivery, Location, MessageSource};
use afterimage_engine::{Bound, Group, PartitionedSource, SourceInfo, Start, Updates};
use afterimage_model::{Error, ErrorKind, Result};
use rdkafka::Message as _;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;

use crate::assignment::{Assignment, Opening};
use crate::cluster::Cluster;
use crate::error::{concerns_one_broker, kafka_error};
use crate::merge::Merge;
use crate::record::Record;
use crate::survey::Surveyor;
use crate::{group, properties};

const WAIT: Duration = Duration::from_millis(50);
/// While a record waits for its turn.
const SHORT_WAIT: Duration = Duration::from_millis(4);
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);
/// The threads of one producer put its timestamps out of order by far less than this.
const NOTABLE_CLOCK_STEP_NANOSECONDS: i64 = 1_000_000_000;

pub struct KafkaSource {
    cluster: Cluster,
    tie_break: fn(&[u8]) -> u64,
    reading: Option<Reading>,
}

struct Reading {
    assignment: Assignment,
    merge: Merge,
    surveyor: Surveyor,
    tie_break: fn(&[u8]) -> u64,
    /// Positions that moved without a message.
    progress: VecDeque<Arrival<'static>>,
    last_discovery: Instant,
    was_idle: bool,
    warned_of_clock: bool,
    /// The record that was delivered last.
    current: Option<Record>,
}

impl KafkaSource {
    pub fn connect(at: &Endpoint) -> Result<Self> {
        let cluster = Cluster::connect(at, &properties::SOURCE)?;
        Ok(Self { cluster, tie_break: at.codec.tie_break(), reading: None })
    }

    fn open_at(&mut self, start: &Start, opening: Opening) -> Result<()> {
        if self.cluster.address.covers(&start.target.address) {
            return Err(Error::usage("the pipeline would read its own messages without end")
                .fix("choose a target topic that the source's pattern does not match"));
        }
        let opening = if start.is_new { Opening::New(&start.options.from) } else { opening };
        let reading = self.reading.insert(Reading {
            assignment: Assignment::new(&self.cluster, start, opening)?,
            merge: Merge::default(),
            surveyor: Surveyor::new(start.options.order_wait),
            tie_break: self.tie_break,
            progress: VecDeque::new(),
            last_discovery: Instant::now(),
            was_idle: false,
            warned_of_clock: false,
            current: None,
        });
        reading.merge.review_all(&reading.assignment.partitions);
        // What these options decide must be in the first commit.
        if start.options.from != Bound::Earliest || start.options.accept_gap {
            reading.note_progress();
        }
        Ok(())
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
        self.open_at(start, Opening::Resume)
    }

    fn open_again(&mut self, start: &Start, from: Option<&Bound>) -> Result<()> {
        self.open_at(start, Opening::Reload(from))
    }

    fn is_rereading(&self) -> bool {
        self.reading.as_ref().is_some_and(|it| it.merge.is_rereading())
    }

    fn starting_positions(&self) -> Updates {
        self.reading.as_ref().map(|it| it.assignment.positions()).unwrap_or_default()
    }

    fn receive(&mut self) -> Result<Arrival<'_>> {
        let reading = self.reading.as_mut().ok_or_else(|| Error::new("the topic is not open"))?;
        reading.receive(&self.cluster)
    }
}

impl Reading {
    fn receive(&mut self, cluster: &Cluster) -> Result<Arrival<'_>> {
        loop {
            if self.last_discovery.elapsed() > DISCOVERY_INTERVAL {
                self.assignment.refresh(cluster)?;
                self.merge.review_all(&self.assignment.partitions);
                self.surveyor.tidy();
                self.last_discovery = Instant::now();
            }
            let has_ended = self.assignment.can_end() && self.merge.is_finished();
            if has_ended && self.progress.is_empty() {
                self.note_progress();
            }
            let has_turn = !has_ended
                && self.surveyor.clears_first(cluster, &mut self.assignment, &mut self.merge)?;
            if self.assignment.is_share_outgrown() {
                return Ok(Arrival::Repartitioned);
            } else if let Some(arrival) = self.progress.pop_front() {
                return Ok(arrival);
            } else if has_ended {
                return Ok(Arrival::End);
            } else if has_turn
                && let Some((index, record)) =
                    self.merge.pop(cluster, &self.assignment.partitions)?
            {
                return Ok(Arrival::Message(self.deliver(index, record)));
            }
            let was_idle = self.was_idle;
            self.poll(cluster)?;
            // A record that waits only for its survey leaves the target no pause worth a commit.
            if self.was_idle
                && self.progress.is_empty()
                && (was_idle || self.merge.first().is_none())
            {
                let caught_up = self.merge.first().is_none() && self.assignment.is_caught_up();
                let is_ending = self.assignment.can_end() && self.merge.is_finished();
                if !is_ending {
                    return Ok(Arrival::Idle { caught_up });
                }
            }
        }
    }

    fn deliver(&mut self, index: usize, record: Record) -> Delivery<'_> {
        let rank = self.assignment.rank(index, record.position.order);
        let (partition, record) =
            (&mut self.assignment.partitions[index], self.current.insert(record));
        let prefix = partition.location_prefix.clone();
        Delivery {
            partition: partition.name.clone(),
            message: record.message(),
            location: Location { prefix, number: record.offset().cast_unsigned() },
            position: partition.update_to(record.position),
            rank,
            follows_compaction: partition.is_compacted == Some(true),
            is_reread: partition.read_before.is_some_and(|offset| record.offset() < offset),
        }
    }

    fn poll(&mut self, cluster: &Cluster) -> Result<()> {
        let polled = cluster.consumer.poll(match (self.was_idle, self.merge.first()) {
            (false, _) => Duration::ZERO,
            (true, Some(_)) => SHORT_WAIT,
            (true, None) => WAIT,
        });
        if let Some(topic) = cluster.consumer.context().recreated_topic() {
            // Starting again finds out whether anything was lost.
            return Err(Error::transient(format!("{topic} was deleted and made again")));
        }
        self.was_idle = false;
        match polled {
            Some(Ok(fetched)) => self.enqueue(cluster, &fetched),
            Some(Err(error)) if concerns_one_broker(&error) => Ok(()),
            None | Some(Err(KafkaError::PartitionEOF(_))) => {
                self.assignment.catch_up(cluster)?;
                self.merge.review_all(&self.assignment.partitions);
                self.note_progress();
                self.was_idle = true;
                Ok(())
            }
            // A token that could not be renewed, or a login that a dying broker cut short. The
            // next connection finds out whether the login is refused.
            Some(Err(error)) if error.rdkafka_error_code() == Some(Code::Authentication) => {
                Err(kafka_error(error).with_kind(ErrorKind::Transient))
            }
            // An offset out of range is transient too: the restart finds and names the gap.
            Some(Err(error)) => Err(kafka_error(error).at(&cluster.address)),
        }
    }

    fn enqueue(&mut self, cluster: &Cluster, fetched: &BorrowedMessage) -> Result<()> {
        let index = (self.assignment.index_of(fetched.topic(), fetched.partition()))
            .ok_or_else(|| Error::transient("Kafka sent an unassigned partition"))?;
        if self.assignment.admit(cluster, index, fetched)? {
            let has_several = self.assignment.partitions.len() > 1;
            let partition = &mut self.assignment.partitions[index];
            let known_since = self.merge.known_since(index, fetched.offset());
            let mut record =
                Record::copy_of(fetched, partition.topic.clone(), partition.position, known_since);
            let (stated, last) = (record.stated_order(self.tie_break), partition.position.order);
            if has_several
                && last.0.saturating_sub(stated.0) > NOTABLE_CLOCK_STEP_NANOSECONDS
                && !std::mem::replace(&mut self.warned_of_clock, true)
            {
                tracing::warn!(
                    "{} {}: the timestamps go back here, so the order across partitions may be \
                     wrong; message.timestamp.type=LogAppendTime has the brokers set them",
                    partition.location_prefix,
                    fetched.offset()
                );
            }
            partition.position.order = stated.max(last);
            record.position = partition.position;
            self.merge.push(cluster, index, partition, record)?;
        }
        self.merge.review(index, &self.assignment.partitions[index]);
        Ok(())
    }

    fn note_progress(&mut self) {
        self.progress.extend(self.assignment.progress(|index| self.merge.is_drained(index)));
    }
}
