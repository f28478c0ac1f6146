//! One source partition: where to start, where to stop, and whether anything is missing.

use std::sync::Arc;

use afterimage_engine::transport::Order;
use afterimage_engine::{KeyFamily, Update};
use afterimage_model::{Error, Result};
use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use crate::SOURCE_KEYS;
use crate::cluster::{Cluster, Watermarks};
use crate::error::kafka_error;

/// By the name of the partition.
pub(crate) const OFFSETS: KeyFamily<PartitionPosition> = KeyFamily::new(SOURCE_KEYS, "offset/");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PartitionPosition {
    pub next: i64,
    /// The last message's offset and timestamp. A topic that was made again has other messages at
    /// the same offsets, so this one is read again on resuming.
    pub last: Option<(i64, Option<i64>)>,
    /// The last message's.
    #[serde(default)]
    pub order: Order,
    /// The offset that the pipeline began at, and that a reload goes back to.
    #[serde(default)]
    pub began_at: i64,
}

pub(crate) struct SourcePartition {
    pub topic: Arc<str>,
    pub number: i32,
    pub name: Arc<str>,
    pub location_prefix: Arc<str>,
    /// How far it has been fetched. Some of its records may still wait for their turn.
    pub position: PartitionPosition,
    /// What the checkpoint has been told.
    recorded: Option<PartitionPosition>,
    /// Whether the last message is yet to be read again.
    is_verifying: bool,
    /// As they were when reading started.
    pub watermarks: Watermarks,
    /// The first offset not to read.
    pub end: Option<i64>,
    /// The run may end once all before this offset has been delivered. Later records are delivered
    /// only to keep the order, since the partitions' ends are not all taken at one moment.
    pub finish: Option<i64>,
    /// In a reload, the offset that the checkpoint has reached.
    pub read_before: Option<i64>,
    /// Whether its topic is compacted, once an offset has been found missing.
    pub is_compacted: Option<bool>,
}

/// The outcome of [`SourcePartition::verify`].
#[derive(PartialEq)]
pub(crate) enum Continuity {
    Intact,
    /// A gap was accepted, and the consumer starts over. What it had reached is of no use.
    Rewound,
}

impl PartitionPosition {
    /// For a pipeline that begins here.
    pub fn at(offset: i64) -> Self {
        Self { next: offset, began_at: offset, ..Self::default() }
    }
}

impl SourcePartition {
    pub fn new(topic: &str, number: i32, watermarks: Watermarks) -> Self {
        Self {
            topic: topic.into(),
            number,
            name: partition_name(topic, number).into(),
            location_prefix: format!("topic {topic}, partition {number}, offset").into(),
            position: PartitionPosition::at(watermarks.low),
            recorded: None,
            is_verifying: false,
            watermarks,
            end: None,
            finish: None,
            read_before: None,
            is_compacted: None,
        }
    }

    /// With no `stored` position, the partition has appeared since the pipeline began.
    pub fn resume(&mut self, stored: Option<PartitionPosition>, accept_gap: bool) -> Result<()> {
        let position = stored.unwrap_or_default();
        let (next, Watermarks { low: first, high: end }) = (position.next, self.watermarks);
        (self.recorded, self.position.began_at) = (stored, position.began_at);
        if next < first {
            self.gap(
                &format!("offsets {next} to {} were deleted before they were read", first - 1),
                accept_gap,
            )
        } else if next > end {
            self.gap(
                &format!("it ends at offset {end}, and was read up to {next} before"),
                accept_gap,
            )
        } else {
            self.position = position;
            self.is_verifying = position.last.is_some_and(|(offset, _)| offset >= first);
            Ok(())
        }
    }

    /// Checks that the log is the one that was read: after resuming, that the last message is still
    /// there, and always that no message has come to lie where only markers were passed. The consumer
    /// has reached `offset`, which holds a message with this timestamp or, with `None`, no message.
    pub fn verify(
        &mut self,
        cluster: &Cluster,
        offset: i64,
        message_time: Option<Option<i64>>,
        accept_gap: bool,
    ) -> Result<Continuity> {
        let Some((last, last_time)) = self.position.last.filter(|last| offset >= last.0) else {
            return Ok(Continuity::Intact);
        };
        let is_last_gone = std::mem::take(&mut self.is_verifying)
            && if offset == last {
                message_time != Some(last_time)
            } else {
                // Compaction may take a message that was read.
                !cluster.is_compacted(&self.topic)?
            };
        let why = if is_last_gone {
            format!("offset {last} no longer holds the message that was read")
        } else if message_time.is_some() && last < offset && offset < self.position.next {
            format!("offset {offset} holds a message, and held none when it was read")
        } else {
            return Ok(Continuity::Intact);
        };
        self.gap(&why, accept_gap)?;
        let first = Offset::Offset(self.position.next);
        cluster
            .consumer
            .seek(&self.topic, self.number, first, cluster.properties.timeout)
            .map_err(kafka_error)?;
        Ok(Continuity::Rewound)
    }

    /// Fails or, with `--accept-gap`, goes back to the first message that the partition has.
    fn gap(&mut self, why: &str, accept_gap: bool) -> Result<()> {
        report_gap(&self.name, why, accept_gap)?;
        let began_at = self.position.began_at;
        self.position =
            PartitionPosition { began_at, ..PartitionPosition::at(self.watermarks.low) };
        self.is_verifying = false;
        Ok(())
    }

    /// For a reload: reading starts at this offset, wherever the checkpoint is.
    pub fn go_to(&mut self, offset: i64, stored: PartitionPosition) {
        self.position =
            PartitionPosition { next: offset, began_at: stored.began_at, ..Default::default() };
        self.is_verifying = false;
    }

    pub fn first_to_fetch(&self) -> i64 {
        self.position
            .last
            .filter(|_| self.is_verifying)
            .map_or(self.position.next, |(offset, _)| offset)
    }

    /// The consumer has passed everything before `offset`, transaction markers included.
    pub fn pass(&mut self, offset: i64) {
        self.position.next = self.position.next.max(offset.min(self.end.unwrap_or(i64::MAX)));
    }

    pub fn set_paused(&self, cluster: &Cluster, is_paused: bool) -> Result<()> {
        let (consumer, mut list) = (&cluster.consumer, TopicPartitionList::new());
        list.add_partition(&self.topic, self.number);
        if is_paused { consumer.pause(&list) } else { consumer.resume(&list) }.map_err(kafka_error)
    }

    pub fn stop_before(&mut self, offset: i64) {
        self.end = Some(self.end.map_or(offset, |end| end.min(offset)));
    }

    pub fn is_done(&self) -> bool {
        !self.is_verifying && self.end.is_some_and(|end| self.position.next >= end)
    }

    /// Whether all before this offset has been fetched, or all that is to be read.
    pub fn has_reached(&self, offset: i64) -> bool {
        self.is_done() || (!self.is_verifying && self.position.next >= offset)
    }

    /// A position that has been delivered, if it is news to the checkpoint.
    pub fn update_to(&mut self, position: PartitionPosition) -> Option<Update> {
        let is_news = self.read_before.is_none_or(|offset| position.next >= offset)
            && self.recorded.replace(position) != Some(position);
        is_news.then(|| OFFSETS.set(&self.name, &position))
    }
}

/// How the checkpoint, shares and messages name a partition.
pub(crate) fn partition_name(topic: &str, number: i32) -> String {
    format!("{topic}/{number}")
}

pub(crate) fn report_gap(partition: &str, why: &str, accept_gap: bool) -> Result<()> {
    let gap = format!("there is a gap in the partition {partition}: {why}");
    if !accept_gap {
        return Err(Error::gap(gap)
            .fix("have the producer load again, or go on from what is there with --accept-gap"));
    }
    tracing::warn!("{gap}; going on, as --accept-gap allows");
    Ok(())
}
