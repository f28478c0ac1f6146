//! One source partition: where to start, where to stop, and whether anything is missing.

use std::sync::Arc;

use afterimage_engine::{KeyFamily, Update};
use afterimage_model::{Error, Result};
use rdkafka::Offset;
use rdkafka::consumer::Consumer;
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
}

pub(crate) struct SourcePartition {
    pub topic: String,
    pub number: i32,
    pub name: Arc<str>,
    pub location_prefix: Arc<str>,
    pub position: PartitionPosition,
    /// What the checkpoint has been told.
    recorded: Option<PartitionPosition>,
    /// Whether the last message is yet to be read again.
    is_verifying: bool,
    /// As they were when reading started.
    pub watermarks: Watermarks,
    /// The first offset not to read.
    pub end: Option<i64>,
}

/// The outcome of [`SourcePartition::verify`].
#[derive(PartialEq)]
pub(crate) enum Continuity {
    Intact,
    /// A gap was accepted, and the consumer starts over. What it had reached is of no use.
    Rewound,
}

impl SourcePartition {
    pub fn new(topic: &str, number: i32, watermarks: Watermarks) -> Self {
        Self {
            topic: topic.to_owned(),
            number,
            name: partition_name(topic, number).into(),
            location_prefix: format!("topic {topic}, partition {number}, offset").into(),
            position: PartitionPosition { next: watermarks.low, last: None },
            recorded: None,
            is_verifying: false,
            watermarks,
            end: None,
        }
    }

    /// With no `stored` position, the partition has appeared since the pipeline began.
    pub fn resume(&mut self, stored: Option<PartitionPosition>, accept_gap: bool) -> Result<()> {
        let position = stored.unwrap_or_default();
        let (next, Watermarks { low: first, high: end }) = (position.next, self.watermarks);
        self.recorded = stored;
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
        (self.position, self.is_verifying) =
            (PartitionPosition { next: self.watermarks.low, last: None }, false);
        Ok(())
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

    pub fn stop_before(&mut self, offset: i64) {
        self.end = Some(self.end.map_or(offset, |end| end.min(offset)));
    }

    pub fn is_done(&self) -> bool {
        !self.is_verifying && self.end.is_some_and(|end| self.position.next >= end)
    }

    /// The position, if the checkpoint has not been told of it.
    pub fn position_update(&mut self) -> Option<Update> {
        let has_moved = self.recorded.replace(self.position) != Some(self.position);
        has_moved.then(|| OFFSETS.set(&self.name, &self.position))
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
