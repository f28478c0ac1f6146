//! The partitions that a source reads, and the part of each that the user asked for.

use std::collections::BTreeMap;

use afterimage_engine::transport::Arrival;
use afterimage_engine::{Bound, Options, Partitions, Start, to_json};
use afterimage_model::{Error, Result, matches_wildcard};
use jiff::Timestamp;
use rdkafka::consumer::Consumer;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::cluster::Cluster;
use crate::failure::explain;
use crate::partition::{KEY_PREFIX, Partition, Position, report_gap};
use crate::routes::is_reserved;

pub(crate) struct Assignment {
    pattern: String,
    options: Options,
    /// This process's, if it shares them with others.
    lanes: Option<Partitions>,
    /// By topic, in the order of their numbers. Another process's is `None`.
    topics: BTreeMap<String, Vec<Option<Partition>>>,
    /// The checkpoint's positions for partitions that are not there.
    unclaimed: BTreeMap<String, Position>,
}

impl Assignment {
    pub fn new(cluster: &Cluster, pattern: &str, start: &Start) -> Result<Self> {
        let stored = start.checkpoint.parse_all::<Position>(KEY_PREFIX)?.into_iter();
        let mut assignment = Self {
            pattern: pattern.to_owned(),
            options: start.options.clone(),
            lanes: start.partitions.clone(),
            topics: BTreeMap::new(),
            unclaimed: stored.map(|(key, position)| (key.to_owned(), position)).collect(),
        };
        assignment
            .discover(cluster, if start.is_new { &start.options.from } else { &Bound::Earliest })?;
        assignment.unclaimed.retain(|_, position| position.next > 0);
        for key in assignment.unclaimed.keys() {
            report_gap(&key[KEY_PREFIX.len()..], "it no longer exists", start.options.accept_gap)?;
        }
        if let Some(lanes) = &start.partitions {
            let lanes = Vec::from_iter(lanes.iter().map(String::as_str)).join(", ");
            tracing::info!("this process's share is {lanes}");
        }
        let news = format!("the cluster has no topic {pattern}");
        match assignment.partitions().count() {
            0 if assignment.ends_with_the_backlog() => {
                return Err(
                    Error::new(news).fix("check the name, or leave out --once to wait for it")
                );
            }
            0 => tracing::warn!("{news}; waiting for it"),
            1 => {}
            count => tracing::info!(
                "reading {count} partitions: order and whole transactions hold within each"
            ),
        }
        Ok(assignment)
    }

    fn partitions(&mut self) -> impl Iterator<Item = &mut Partition> {
        self.topics.values_mut().flatten().flatten()
    }

    fn ends_with_the_backlog(&self) -> bool {
        self.options.once || self.options.until == Some(Bound::Latest)
    }

    /// Takes on new topics and partitions, and notices when the time of `--until` has come.
    pub fn refresh(&mut self, cluster: &Cluster) -> Result<()> {
        if !self.ends_with_the_backlog() {
            self.discover(cluster, &Bound::Earliest)?;
        }
        if let Some(Bound::Time(until)) = self.options.until
            && until < Timestamp::now()
        {
            for partition in self.partitions().filter(|partition| partition.end.is_none()) {
                partition.log.1 = log_of(cluster, &partition.topic, partition.number)?.1;
                partition.stop_before(offset_at(cluster, partition, until.as_millisecond() + 1)?);
            }
        }
        Ok(())
    }

    fn discover(&mut self, cluster: &Cluster, from: &Bound) -> Result<()> {
        let only = Some(self.pattern.as_str()).filter(|pattern| !pattern.contains('*'));
        let mut found = cluster.topics(only)?;
        if only.is_none() {
            let is_ours =
                |topic: &str| is_reserved(topic) || topic == cluster.properties.checkpoint_topic;
            found.retain(|(topic, _)| matches_wildcard(&self.pattern, topic) && !is_ours(topic));
        }
        let mut added = TopicPartitionList::new();
        for (topic, count) in found {
            for number in self.topics.get(&topic).map_or(0, Vec::len) as i32..count {
                let lane = format!("{topic}/{number}");
                if self.lanes.as_ref().is_some_and(|ours| !ours.contains(&lane)) {
                    self.unclaimed.remove(&format!("{KEY_PREFIX}{lane}"));
                    self.topics.entry(topic.clone()).or_default().push(None);
                    continue;
                }
                let partition = self.locate(cluster, &topic, number, from)?;
                let offset = Offset::Offset(partition.first_to_fetch());
                added.add_partition_offset(&topic, number, offset).map_err(explain)?;
                self.topics.entry(topic.clone()).or_default().push(Some(partition));
            }
        }
        if added.count() > 0 {
            cluster.consumer.incremental_assign(&added).map_err(explain)?;
        }
        Ok(())
    }

    fn locate(
        &mut self,
        cluster: &Cluster,
        topic: &str,
        number: i32,
        from: &Bound,
    ) -> Result<Partition> {
        let (first, end) = log_of(cluster, topic, number)?;
        let mut partition = Partition::new(topic, number, (first, end));
        match (self.unclaimed.remove(&partition.key()), from) {
            (Some(position), _) => partition.resume(position, self.options.accept_gap)?,
            (None, Bound::Earliest | Bound::Transaction(_)) => {}
            (None, Bound::Latest) => partition.position.next = end,
            (None, Bound::Time(time)) => {
                partition.position.next = offset_at(cluster, &partition, time.as_millisecond())?;
            }
            (None, Bound::Offset(offset)) if (first..=end).contains(offset) => {
                partition.position.next = *offset
            }
            (None, Bound::Offset(offset)) => {
                return Err(Error::new(format!(
                    "--from {offset} is outside the partition {}",
                    partition.lane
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

    /// The message's partition, moved past it, unless the message is not to be delivered.
    pub fn admit(
        &mut self,
        cluster: &Cluster,
        message: &impl Message,
    ) -> Result<Option<&mut Partition>> {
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
        if !partition.verify(cluster, offset, Some(time), self.options.accept_gap)?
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
            cluster.consumer.pause(&here()).map_err(explain)?;
            return Ok(None);
        }
        partition.position = Position { next: offset + 1, last: Some((offset, time)) };
        Ok(Some(partition))
    }

    /// Moves past transaction markers and aborted messages, which take offsets and never arrive.
    /// Otherwise their expiry would look like a gap.
    pub fn catch_up(&mut self, cluster: &Cluster) -> Result<()> {
        let positions = cluster.consumer.position().map_err(explain)?;
        for element in positions.elements() {
            let partitions = self.topics.get_mut(element.topic());
            if let Some(partition) =
                partitions.and_then(|all| all.get_mut(element.partition() as usize)?.as_mut())
                && let Offset::Offset(offset) = element.offset()
                && partition.verify(cluster, offset - 1, None, self.options.accept_gap)?
            {
                partition.pass(offset);
            }
        }
        Ok(())
    }

    /// The positions that the checkpoint has not been told of.
    pub fn news(&mut self) -> Vec<Arrival<'static>> {
        let vanished =
            std::mem::take(&mut self.unclaimed).into_keys().map(|key| Arrival::Progress {
                partition: key[KEY_PREFIX.len()..].into(),
                position: (key, Some(to_json(&Position::default()))),
            });
        let moved = |partition: &mut Partition| {
            Some(Arrival::Progress {
                position: partition.news()?,
                partition: partition.lane.clone(),
            })
        };
        self.partitions().filter_map(moved).chain(vanished).collect()
    }

    /// What it means that no message has come.
    pub fn verdict(&mut self) -> Arrival<'static> {
        if self.topics.is_empty() {
            Arrival::Idle { caught_up: false }
        } else if self.lanes.is_none() && self.partitions().all(|partition| partition.is_done()) {
            Arrival::End
        } else {
            Arrival::Idle { caught_up: self.partitions().all(|p| p.position.next >= p.log.1) }
        }
    }
}

pub(crate) fn log_of(cluster: &Cluster, topic: &str, number: i32) -> Result<(i64, i64)> {
    cluster
        .consumer
        .fetch_watermarks(topic, number, cluster.properties.timeout)
        .map_err(|error| explain(error).at(topic))
}

/// The first offset at or after a time, or the end of the log.
fn offset_at(cluster: &Cluster, partition: &Partition, millis: i64) -> Result<i64> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(millis.max(0)))
        .map_err(explain)?;
    let found =
        cluster.consumer.offsets_for_times(list, cluster.properties.timeout).map_err(explain)?;
    let elements = found.elements();
    elements.iter().try_for_each(|element| element.error()).map_err(explain)?;
    Ok(match elements.first().map(|element| element.offset()) {
        Some(Offset::Offset(offset)) => offset,
        _ => partition.log.1,
    })
}
