//! How far a pipeline is behind the topics that it reads.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use afterimage_engine::Checkpoint;
use afterimage_engine::inspection::Status;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use jiff::Timestamp;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::source_topics;
use crate::address::Address;
use crate::assignment::log_of;
use crate::cluster::Cluster;
use crate::failure::{concerns_one_broker, explain};
use crate::partition::{KEY_PREFIX, Partition, Position};
use crate::properties::{self, Properties};

pub fn source_status(
    url: &str,
    pipeline_name: &str,
    settings: &Settings,
    checkpoint: Option<&Checkpoint>,
) -> Result<Status> {
    let address = Address::parse(url)?;
    let properties = Properties::new(&address, pipeline_name, settings, &properties::SOURCE)?;
    let cluster = Cluster::connect(&address, properties)?;
    let Some(checkpoint) = checkpoint.filter(|it| **it != Checkpoint::default()) else {
        return Ok(Status::default());
    };
    let mut stored: BTreeMap<_, Position> = checkpoint.parse_all(KEY_PREFIX)?.into_iter().collect();
    let places = stored.iter().map(|(key, at)| format!("{}:{}", &key[KEY_PREFIX.len()..], at.next));
    let position = Some(places.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
    let mut status = Status { position, ..Status::default() };

    let (mut lag, mut oldest) = (0, None::<Timestamp>);
    for (topic, count) in source_topics(&cluster, &address.topic)? {
        for number in 0..count {
            let mut partition = Partition::new(&topic, number, log_of(&cluster, &topic, number)?);
            if let Some(position) = stored.remove(partition.key().as_str())
                && let Err(gap) = partition.resume(position, false)
            {
                return Ok(Status { gap: Some(gap.message().to_owned()), ..status });
            }
            if let Some((offset, time)) = first_unread(&cluster, &partition)? {
                lag += (partition.log.1 - offset).max(1).cast_unsigned();
                oldest = Some(oldest.map_or(time, |oldest| oldest.min(time)));
            }
        }
    }
    if let Some((key, _)) = stored.iter().find(|(_, position)| position.next > 0) {
        let lane = &key[KEY_PREFIX.len()..];
        status.gap = Some(format!("there is a gap: the partition {lane} no longer exists"));
        return Ok(status);
    }
    status.lag_messages = Some(lag);
    status.set_backlog(oldest, Timestamp::now());
    Ok(status)
}

/// Its offset and time. The offsets that are left may all be markers and aborted messages.
fn first_unread(cluster: &Cluster, partition: &Partition) -> Result<Option<(i64, Timestamp)>> {
    if partition.position.next >= partition.log.1 {
        return Ok(None);
    }
    let (mut only, next) = (TopicPartitionList::new(), Offset::Offset(partition.position.next));
    only.add_partition_offset(&partition.topic, partition.number, next).map_err(explain)?;
    cluster.consumer.assign(&only).map_err(explain)?;
    let started = Instant::now();
    while started.elapsed() < cluster.properties.timeout {
        match cluster.consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => {
                let time = message.timestamp().to_millis().map(Timestamp::from_millisecond);
                let time = time.and_then(Result::ok).unwrap_or_else(Timestamp::now);
                return Ok(Some((message.offset(), time)));
            }
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(None),
            Some(Err(error)) if !concerns_one_broker(&error) => {
                return Err(explain(error).at(&partition.lane));
            }
            _ => {}
        }
    }
    Err(Error::transient(format!("timed out reading {}", partition.lane)))
}
