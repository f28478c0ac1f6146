//! One source partition: where to start, where to stop, and whether anything is missing.

use std::sync::Arc;

use afterimage_engine::Update;
use afterimage_engine::to_json;
use afterimage_model::{Error, Result};
use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::failure::explain;

pub(crate) const KEY_PREFIX: &str = "offset/";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub next: i64,
    /// The last message's offset and timestamp. A topic that was made again has other messages at
    /// the same offsets, so this one is read again on resuming.
    pub last: Option<(i64, Option<i64>)>,
}

pub(crate) struct Partition {
    pub topic: String,
    pub number: i32,
    pub lane: Arc<str>,
    pub place_prefix: Arc<str>,
    pub position: Position,
    /// What the checkpoint has been told.
    recorded: Option<Position>,
    /// Whether the last message is yet to be read again.
    is_verifying: bool,
    /// The first offset that there is, and the next after all that was committed, when we started.
    pub log: (i64, i64),
    /// The first offset not to read.
    pub end: Option<i64>,
}

impl Partition {
    pub fn new(topic: &str, number: i32, log: (i64, i64)) -> Self {
        Self {
            topic: topic.to_owned(),
            number,
            lane: format!("{topic}/{number}").into(),
            place_prefix: format!("topic {topic}, partition {number}, offset").into(),
            position: Position { next: log.0, last: None },
            recorded: None,
            is_verifying: false,
            log,
            end: None,
        }
    }

    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.lane)
    }

    pub fn resume(&mut self, position: Position, accept_gap: bool) -> Result<()> {
        let (next, (first, end)) = (position.next, self.log);
        self.recorded = Some(position);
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

    /// Checks the last message against what the consumer has come to: a message with its time, or
    /// with `None` a marker. Says whether what it came to is still of use.
    pub fn verify(
        &mut self,
        cluster: &Cluster,
        offset: i64,
        message_time: Option<Option<i64>>,
        accept_gap: bool,
    ) -> Result<bool> {
        let awaited = self.position.last.filter(|last| self.is_verifying && offset >= last.0);
        let Some((last, last_time)) = awaited else { return Ok(true) };
        self.is_verifying = false;
        let is_intact = if offset == last {
            message_time == Some(last_time)
        } else {
            // Compaction may take a message that was read.
            let policy = cluster.topic_config(&self.topic, "cleanup.policy")?;
            policy.is_some_and(|policy| policy.contains("compact"))
        };
        if !is_intact {
            self.gap(
                &format!("offset {last} no longer holds the message that was read"),
                accept_gap,
            )?;
            let first = Offset::Offset(self.position.next);
            cluster
                .consumer
                .seek(&self.topic, self.number, first, cluster.properties.timeout)
                .map_err(explain)?;
        }
        Ok(is_intact)
    }

    /// With consent, goes back to the first message that there is.
    fn gap(&mut self, why: &str, accept_gap: bool) -> Result<()> {
        report_gap(&self.lane, why, accept_gap)?;
        (self.position, self.is_verifying) = (Position { next: self.log.0, last: None }, false);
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
    pub fn news(&mut self) -> Option<Update> {
        let is_news = self.recorded.replace(self.position) != Some(self.position);
        is_news.then(|| (self.key(), Some(to_json(&self.position))))
    }
}

pub(crate) fn report_gap(lane: &str, why: &str, accept_gap: bool) -> Result<()> {
    let gap = format!("there is a gap in the partition {lane}: {why}");
    if !accept_gap {
        return Err(Error::new(gap)
            .fix("have the producer load again, or go on from what is there with --accept-gap"));
    }
    tracing::warn!("{gap}; going on, as --accept-gap allows");
    Ok(())
}
