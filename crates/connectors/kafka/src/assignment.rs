//! The partitions that a source reads, and the part of each that the user asked for.

use std::collections::BTreeMap;

use afterimage_engine::transport::Arrival;
use afterimage_engine::{Bound, Options, Partitions, Start, Updates};
use afterimage_model::{Error, Result};
use jiff::Timestamp;
use rdkafka::consumer::Consumer;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::cluster::Cluster;
use crate::error::kafka_error;
use crate::partition::{
    Continuity, OFFSETS, PartitionPosition, SourcePartition, partition_name, report_gap,
};

pub(crate) struct Assignment {
    options: Options,
    /// This process's partitions, if it shares the pipeline with others.
    share: Option<Partitions>,
    /// By topic, in the order of their numbers. Another process's is `None`.
    topics: BTreeMap<String, Vec<Option<SourcePartition>>>,
    /// The checkpoint's positions, by name, for partitions that the cluster has not shown.
    unclaimed: BTreeMap<String, PartitionPosition>,
}

impl Assignment {
    pub fn new(cluster: &Cluster, start: &Start) -> Result<Self> {
        let stored = start.checkpoint.read_all(&OFFSETS)?.into_iter();
        let mut assignment = Self {
            options: start.options.clone(),
            share: start.partitions.clone(),
            topics: BTreeMap::new(),
            unclaimed: stored.map(|(name, position)| (name.to_owned(), position)).collect(),
        };
        assignment.discover(cluster, start.is_new.then_some(&start.options.from))?;
        assignment.unclaimed.retain(|_, position| position.next > 0);
        for name in assignment.unclaimed.keys() {
            report_gap(name, "it no longer exists", start.options.accept_gap)?;
        }
        if let Some(share) = &start.partitions {
            let share = Vec::from_iter(share.iter().map(String::as_str)).join(", ");
            tracing::info!("this process's share is {share}");
        }
        let missing = format!("the cluster has no topic {}", cluster.address.topic);
        match assignment.partitions().count() {
            0 if assignment.ends_with_the_backlog() => {
                return Err(
                    Error::new(missing).fix("check the name, or leave out --once to wait for it")
                );
            }
            0 => tracing::warn!("{missing}; waiting for it"),
            1 => {}
            count => tracing::info!(
                "reading {count} partitions: order and whole transactions hold within each"
            ),
        }
        Ok(assignment)
    }

    fn partitions(&mut self) -> impl Iterator<Item = &mut SourcePartition> {
        self.topics.values_mut().flatten().flatten()
    }

    fn ends_with_the_backlog(&self) -> bool {
        self.options.once || self.options.until == Some(Bound::Latest)
    }

    /// Adds new topics and partitions, and notices when the time of `--until` has come.
    pub fn refresh(&mut self, cluster: &Cluster) -> Result<()> {
        if !self.ends_with_the_backlog() {
            self.discover(cluster, None)?;
        }
        if let Some(Bound::Time(until)) = self.options.until
            && until < Timestamp::now()
        {
            for partition in self.partitions().filter(|partition| partition.end.is_none()) {
                partition.watermarks.high =
                    cluster.watermarks(&partition.topic, partition.number)?.high;
                partition.stop_before(offset_at(cluster, partition, until.as_millisecond() + 1)?);
            }
        }
        Ok(())
    }

    /// `from` is where a new pipeline starts in the partitions that it finds. Any partition that
    /// appears later must be read from its offset 0.
    fn discover(&mut self, cluster: &Cluster, from: Option<&Bound>) -> Result<()> {
        let mut added = TopicPartitionList::new();
        for (topic, count) in cluster.source_topics()? {
            for number in self.topics.get(&topic).map_or(0, Vec::len) as i32..count {
                let name = partition_name(&topic, number);
                if self.share.as_ref().is_some_and(|ours| !ours.contains(&name)) {
                    self.unclaimed.remove(&name);
                    self.topics.entry(topic.clone()).or_default().push(None);
                    continue;
                }
                let partition = self.locate(cluster, &topic, number, from)?;
                let offset = Offset::Offset(partition.first_to_fetch());
                added.add_partition_offset(&topic, number, offset).map_err(kafka_error)?;
                self.topics.entry(topic.clone()).or_default().push(Some(partition));
            }
        }
        if added.count() > 0 {
            cluster.consumer.incremental_assign(&added).map_err(kafka_error)?;
        }
        Ok(())
    }

    /// Works out where to start and stop in a partition.
    fn locate(
        &mut self,
        cluster: &Cluster,
        topic: &str,
        number: i32,
        from: Option<&Bound>,
    ) -> Result<SourcePartition> {
        let watermarks = cluster.watermarks(topic, number)?;
        let (first, end) = (watermarks.low, watermarks.high);
        let mut partition = SourcePartition::new(topic, number, watermarks);
        match (self.unclaimed.remove(&*partition.name), from) {
            (stored @ Some(_), _) | (stored, None) => {
                partition.resume(stored, self.options.accept_gap)?;
            }
            (None, Some(Bound::Earliest | Bound::Transaction(_))) => {}
            (None, Some(Bound::Latest)) => partition.position.next = end,
            (None, Some(Bound::Time(time))) => {
                partition.position.next = offset_at(cluster, &partition, time.as_millisecond())?;
            }
            (None, Some(Bound::Offset(offset))) if (first..=end).contains(offset) => {
                partition.position.next = *offset
            }
            (None, Some(Bound::Offset(offset))) => {
                return Err(Error::new(format!(
                    "--from {offset} is outside the partition {}",
                    partition.name
                ))
                .fix(format!("use an offset from {first} to {end}, or a time")));
            }
        }
        if self.ends_with_the_backlog() {
            partition.stop_before(end);
        }
        if let Some(Bound::Offset(last)) = self.options.until {
            partition.stop_before(last.saturating_add(1));
        }
        Ok(partition)
    }

    /// Moves the message's partition past it, and returns that partition. `None` for a message that
    /// was delivered before, or lies past the end.
    pub fn admit(
        &mut self,
        cluster: &Cluster,
        message: &impl Message,
    ) -> Result<Option<&mut SourcePartition>> {
        let partitions = self.topics.get_mut(message.topic());
        let partition =
            partitions.and_then(|all| all.get_mut(message.partition() as usize)?.as_mut());
        let partition =
            partition.ok_or_else(|| Error::transient("Kafka sent an unassigned partition"))?;
        let (offset, time) = (message.offset(), message.timestamp().to_millis());
        let here = || {
            let mut list = TopicPartitionList::new();
            list.add_partition(message.topic(), message.partition());
            list
        };
        if partition.verify(cluster, offset, Some(time), self.options.accept_gap)?
            == Continuity::Rewound
            || offset < partition.position.next
        {
            return Ok(None);
        }
        if matches!(self.options.until, Some(Bound::Time(until)) if time > Some(until.as_millisecond()))
        {
            partition.stop_before(offset);
        }
        partition.pass(offset);
        if partition.is_done() {
            cluster.consumer.pause(&here()).map_err(kafka_error)?;
            return Ok(None);
        }
        partition.position = PartitionPosition { next: offset + 1, last: Some((offset, time)) };
        Ok(Some(partition))
    }

    /// Moves past transaction markers and aborted messages, which take offsets and never arrive.
    /// Otherwise their expiry would look like a gap.
    pub fn catch_up(&mut self, cluster: &Cluster) -> Result<()> {
        let positions = cluster.consumer.position().map_err(kafka_error)?;
        for element in positions.elements() {
            let partitions = self.topics.get_mut(element.topic());
            if let Some(partition) =
                partitions.and_then(|all| all.get_mut(element.partition() as usize)?.as_mut())
                && let Offset::Offset(offset) = element.offset()
                && partition.verify(cluster, offset - 1, None, self.options.accept_gap)?
                    == Continuity::Intact
            {
                partition.pass(offset);
            }
        }
        Ok(())
    }

    /// The positions that the checkpoint has not been told of.
    pub fn progress(&mut self) -> Vec<Arrival<'static>> {
        let vanished =
            std::mem::take(&mut self.unclaimed).into_keys().map(|name| Arrival::Progress {
                position: OFFSETS.set(&name, &PartitionPosition::default()),
                partition: name.into(),
            });
        let moved = |partition: &mut SourcePartition| {
            Some(Arrival::Progress {
                position: partition.position_update()?,
                partition: partition.name.clone(),
            })
        };
        self.partitions().filter_map(moved).chain(vanished).collect()
    }

    /// Where each partition stands, whether or not the checkpoint has been told.
    pub fn positions(&self) -> Updates {
        let partitions = self.topics.values().flatten().flatten();
        partitions.map(|partition| OFFSETS.set(&partition.name, &partition.position)).collect()
    }

    /// What to report when no message has come.
    pub fn idle_arrival(&mut self) -> Arrival<'static> {
        if self.topics.is_empty() {
            Arrival::Idle { caught_up: false }
        } else if self.share.is_none() && self.partitions().all(|partition| partition.is_done()) {
            Arrival::End
        } else {
            Arrival::Idle {
                caught_up: self.partitions().all(|p| p.position.next >= p.watermarks.high),
            }
        }
    }
}

/// The first offset at or after a time, or the end of the log.
fn offset_at(cluster: &Cluster, partition: &SourcePartition, millis: i64) -> Result<i64> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(millis.max(0)))
        .map_err(kafka_error)?;
    let found = cluster
        .consumer
        .offsets_for_times(list, cluster.properties.timeout)
        .map_err(kafka_error)?;
    let elements = found.elements();
    elements.iter().try_for_each(|element| element.error()).map_err(kafka_error)?;
    Ok(match elements.first().map(|element| element.offset()) {
        Some(Offset::Offset(offset)) => offset,
        _ => partition.watermarks.high,
    })
}
