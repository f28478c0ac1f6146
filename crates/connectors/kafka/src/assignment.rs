//! The partitions that a source reads, and the part of each that the user asked for.

use std::collections::BTreeMap;

use afterimage_engine::transport::{Arrival, Order, Rank};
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
    /// In the order in which they were found.
    pub partitions: Vec<SourcePartition>,
    topics: BTreeMap<String, SourceTopic>,
    /// The checkpoint's positions, by name, for partitions that the cluster has not shown.
    unclaimed: BTreeMap<String, PartitionPosition>,
    /// A topic has gained partitions since the checkpoint's positions were recorded.
    has_grown: bool,
}

#[derive(Default)]
struct SourceTopic {
    /// Indexes of `Assignment::partitions`, by number. Another process's partition has none.
    indexes: Vec<Option<usize>>,
    is_shared: bool,
    /// The highest order that has been delivered.
    newest: Order,
}

/// Where to start in the partitions that are there when a run begins.
#[derive(Clone, Copy)]
pub(crate) enum Opening<'a> {
    /// At the checkpoint. A partition that it does not list is read from offset 0.
    Resume,
    New(&'a Bound),
    /// At this bound, or else where the pipeline began.
    Reload(Option<&'a Bound>),
}

impl Assignment {
    pub fn new(cluster: &Cluster, start: &Start, opening: Opening) -> Result<Self> {
        let stored = start.checkpoint.read_all(&OFFSETS)?.into_iter();
        let mut assignment = Self {
            options: start.options.clone(),
            share: start.partitions.clone(),
            partitions: Vec::new(),
            topics: BTreeMap::new(),
            unclaimed: stored.map(|(name, position)| (name.to_owned(), position)).collect(),
            has_grown: false,
        };
        assignment.discover(cluster, opening)?;
        assignment.unclaimed.retain(|_, position| position.next > 0);
        for name in assignment.unclaimed.keys() {
            report_gap(name, "it no longer exists", start.options.accept_gap)?;
        }
        if let Some(share) = &start.partitions {
            let share = Vec::from_iter(share.iter().map(String::as_str)).join(", ");
            tracing::info!("this process's share is {share}");
        }
        let missing = format!("the cluster has no topic {}", cluster.address.topic);
        match assignment.partitions.len() {
            0 if assignment.ends_with_the_backlog() => {
                return Err(
                    Error::new(missing).fix("check the name, or leave out --once to wait for it")
                );
            }
            0 => tracing::warn!("{missing}; waiting for it"),
            1 => {}
            count => tracing::info!("reading {count} partitions, in the order of their timestamps"),
        }
        Ok(assignment)
    }

    fn ends_with_the_backlog(&self) -> bool {
        self.options.once || self.options.until == Some(Bound::Latest)
    }

    /// Whether the run ends once every partition is finished.
    pub fn can_end(&self) -> bool {
        self.share.is_none() && !self.topics.is_empty()
    }

    /// Whether a row's changes may now lie in the shares of two processes.
    pub fn is_share_outgrown(&self) -> bool {
        self.share.is_some() && self.has_grown
    }

    /// Whether it knows all the partitions of these topics.
    pub fn covers(&self, topics: &[(String, i32)]) -> bool {
        let known = |topic| self.topics.get(topic).map_or(0, |it| it.indexes.len());
        topics.iter().all(|(topic, count)| known(topic) >= *count as usize)
    }

    /// Adds new topics and partitions, and notices when the time of `--until` has come.
    pub fn refresh(&mut self, cluster: &Cluster) -> Result<()> {
        self.discover(cluster, Opening::Resume)?;
        if let Some(Bound::Time(until)) = self.options.until
            && until < Timestamp::now()
        {
            for partition in self.partitions.iter_mut().filter(|it| it.end.is_none()) {
                partition.watermarks.high =
                    cluster.watermarks(&partition.topic, partition.number)?.high;
                partition.stop_before(offset_at(cluster, partition, until.as_millisecond() + 1)?);
            }
        }
        Ok(())
    }

    fn discover(&mut self, cluster: &Cluster, opening: Opening) -> Result<()> {
        for (topic, count) in cluster.source_topics()? {
            let known = self.topics.entry(topic.clone()).or_default().indexes.len() as i32;
            let was_read = known > 0 || self.unclaimed.contains_key(&partition_name(&topic, 0));
            for number in known..count {
                let name = partition_name(&topic, number);
                let stored = self.unclaimed.remove(&name);
                self.has_grown |= was_read && stored.is_none();
                let is_ours = self.share.as_ref().is_none_or(|ours| ours.contains(&name));
                if is_ours {
                    let partition = self.locate(cluster, &topic, number, stored, opening)?;
                    let mut added = TopicPartitionList::new();
                    let offset = Offset::Offset(partition.first_to_fetch());
                    added.add_partition_offset(&topic, number, offset).map_err(kafka_error)?;
                    cluster.consumer.incremental_assign(&added).map_err(kafka_error)?;
                    self.partitions.push(partition);
                }
                let entry = self.topics.entry(topic.clone()).or_default();
                entry.indexes.push(is_ours.then(|| self.partitions.len() - 1));
                entry.is_shared |= !is_ours;
                if is_ours && matches!(opening, Opening::Resume) {
                    entry.newest = entry.newest.max(stored.unwrap_or_default().order);
                }
            }
        }
        Ok(())
    }

    /// Works out where to start and stop in a partition.
    fn locate(
        &self,
        cluster: &Cluster,
        topic: &str,
        number: i32,
        stored: Option<PartitionPosition>,
        opening: Opening,
    ) -> Result<SourcePartition> {
        let mut partition = SourcePartition::new(topic, number, cluster.watermarks(topic, number)?);
        match opening {
            Opening::Resume => partition.resume(stored, self.options.accept_gap)?,
            Opening::New(from) => {
                partition.position = PartitionPosition::at(offset_of(cluster, &partition, from)?);
                partition.read_before = self.options.reload.as_ref().map(|_| 0);
            }
            Opening::Reload(from) => self.rewind(cluster, &mut partition, stored, from)?,
        }
        if self.ends_with_the_backlog() {
            partition.finish = Some(partition.watermarks.high);
        }
        if let Some(Bound::Offset(last)) = self.options.until {
            partition.stop_before(last.saturating_add(1));
        }
        Ok(partition)
    }

    fn rewind(
        &self,
        cluster: &Cluster,
        partition: &mut SourcePartition,
        stored: Option<PartitionPosition>,
        from: Option<&Bound>,
    ) -> Result<()> {
        let (low, position) = (partition.watermarks.low, stored.unwrap_or_default());
        let mut first = match from {
            Some(from) => offset_of(cluster, partition, from)?,
            None => position.began_at,
        };
        if first < low && !self.options.accept_gap {
            return Err(Error::gap(format!(
                "a reload needs the partition {} from offset {first}, and it now starts at {low}",
                partition.name
            ))
            .fix(
                "have the producer load again, and give --from a time just before it did; \
                  or make do with what is there, with --accept-gap",
            ));
        }
        first = first.max(low);
        if self.options.reload.as_ref().is_some_and(|it| it.is_everything()) {
            partition.read_before = Some(position.next.min(partition.watermarks.high));
        } else {
            // The other tables go on from the checkpoint.
            partition.resume(stored, self.options.accept_gap)?;
            partition.read_before = Some(partition.position.next);
            first = first.min(partition.position.next);
        }
        let began_at = position.began_at.min(first);
        partition.go_to(first, PartitionPosition { began_at, ..position });
        Ok(())
    }

    pub fn index_of(&self, topic: &str, number: i32) -> Option<usize> {
        *self.topics.get(topic)?.indexes.get(number as usize)?
    }

    /// Moves the message's partition past it. Returns false for a message that was delivered before,
    /// or lies past the end.
    pub fn admit(
        &mut self,
        cluster: &Cluster,
        index: usize,
        message: &impl Message,
    ) -> Result<bool> {
        let partition = &mut self.partitions[index];
        let (offset, time) = (message.offset(), message.timestamp().to_millis());
        if partition.verify(cluster, offset, Some(time), self.options.accept_gap)?
            == Continuity::Rewound
            || offset < partition.position.next
        {
            return Ok(false);
        }
        if matches!(self.options.until, Some(Bound::Time(until)) if time > Some(until.as_millisecond()))
        {
            partition.stop_before(offset);
        }
        if offset > partition.position.next && partition.is_compacted.is_none() {
            partition.is_compacted = Some(cluster.is_compacted(&partition.topic)?);
        }
        partition.pass(offset);
        if partition.is_done() {
            partition.set_paused(cluster, true)?;
            return Ok(false);
        }
        (partition.position.next, partition.position.last) = (offset + 1, Some((offset, time)));
        Ok(true)
    }

    /// Notes that a record of this order is being delivered.
    pub fn rank(&mut self, index: usize, order: Order) -> Option<Rank> {
        let topic = self.topics.get_mut(&*self.partitions[index].topic)?;
        let rank = Rank { order, newest: topic.newest, is_shared: topic.is_shared };
        topic.newest = topic.newest.max(order);
        (topic.indexes.len() > 1).then_some(rank)
    }

    /// Moves past transaction markers and aborted messages, which take offsets and never arrive.
    /// Otherwise their expiry would look like a gap.
    pub fn catch_up(&mut self, cluster: &Cluster) -> Result<()> {
        let positions = cluster.consumer.position().map_err(kafka_error)?;
        for element in positions.elements() {
            if let Some(index) = self.index_of(element.topic(), element.partition())
                && let Offset::Offset(offset) = element.offset()
                && self.partitions[index].verify(
                    cluster,
                    offset - 1,
                    None,
                    self.options.accept_gap,
                )? == Continuity::Intact
            {
                self.partitions[index].pass(offset);
            }
        }
        Ok(())
    }

    /// The positions that the checkpoint has not been told of, for the partitions whose records have
    /// all been delivered.
    pub fn progress(&mut self, is_drained: impl Fn(usize) -> bool) -> Vec<Arrival<'static>> {
        let vanished =
            std::mem::take(&mut self.unclaimed).into_keys().map(|name| Arrival::Progress {
                position: OFFSETS.set(&name, &PartitionPosition::default()),
                partition: name.into(),
            });
        let moved = |(_, partition): (usize, &mut SourcePartition)| {
            Some(Arrival::Progress {
                position: partition.update_to(partition.position)?,
                partition: partition.name.clone(),
            })
        };
        let drained = self.partitions.iter_mut().enumerate().filter(|it| is_drained(it.0));
        drained.filter_map(moved).chain(vanished).collect()
    }

    /// Where each partition stands, whether or not the checkpoint has been told.
    pub fn positions(&self) -> Updates {
        self.partitions.iter().map(|it| OFFSETS.set(&it.name, &it.position)).collect()
    }

    /// Whether all that was there at the start has been fetched.
    pub fn is_caught_up(&self) -> bool {
        !self.topics.is_empty()
            && self.partitions.iter().all(|it| it.position.next >= it.watermarks.high)
    }
}

fn offset_of(cluster: &Cluster, partition: &SourcePartition, from: &Bound) -> Result<i64> {
    let (first, end) = (partition.watermarks.low, partition.watermarks.high);
    match from {
        Bound::Earliest | Bound::Transaction(_) => Ok(first),
        Bound::Latest => Ok(end),
        Bound::Time(time) => offset_at(cluster, partition, time.as_millisecond()),
        Bound::Offset(offset) if (first..=end).contains(offset) => Ok(*offset),
        Bound::Offset(offset) => {
            Err(Error::new(format!("--from {offset} is outside the partition {}", partition.name))
                .fix(format!("use an offset from {first} to {end}, or a time")))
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
