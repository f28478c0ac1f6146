//! How far a pipeline is behind the topics that it reads.

use std::collections::BTreeMap;

use afterimage_engine::Checkpoint;
use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::Status;
use afterimage_model::Result;
use jiff::Timestamp;
use rdkafka::{Message, Offset};

use crate::cluster::Cluster;
use crate::partition::{OFFSETS, SourcePartition};
use crate::properties;

pub fn source_status(at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
    let cluster = Cluster::connect(at, &properties::SOURCE)?;
    let Some(checkpoint) = checkpoint.filter(|it| **it != Checkpoint::default()) else {
        return Ok(Status::default());
    };
    let mut stored = BTreeMap::from_iter(checkpoint.read_all(&OFFSETS)?);
    let places = stored.iter().map(|(name, position)| format!("{name}:{}", position.next));
    let position = Some(places.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
    let mut status = Status { position, ..Status::default() };

    let (mut lag, mut oldest) = (0, None::<Timestamp>);
    for (topic, count) in cluster.source_topics()? {
        for number in 0..count {
            let mut partition =
                SourcePartition::new(&topic, number, cluster.watermarks(&topic, number)?);
            if let Err(gap) = partition.resume(stored.remove(&*partition.name), false) {
                return Ok(Status { gap: Some(gap.message().to_owned()), ..status });
            }
            if let Some((offset, time)) = first_unread(&cluster, &partition)? {
                lag += (partition.watermarks.high - offset).max(1).cast_unsigned();
                oldest = Some(oldest.map_or(time, |oldest| oldest.min(time)));
            }
        }
    }
    if let Some((name, _)) = stored.iter().find(|(_, position)| position.next > 0) {
        status.gap = Some(format!("there is a gap: the partition {name} no longer exists"));
        return Ok(status);
    }
    status.lag_messages = Some(lag);
    status.set_backlog(oldest, Timestamp::now());
    Ok(status)
}

/// The offset and time of the first unread message, if there is one. The offsets that are left
/// may all be markers and aborted messages.
fn first_unread(
    cluster: &Cluster,
    partition: &SourcePartition,
) -> Result<Option<(i64, Timestamp)>> {
    if partition.position.next >= partition.watermarks.high {
        return Ok(None);
    }
    cluster.assign(&partition.topic, partition.number, Offset::Offset(partition.position.next))?;
    Ok(cluster.next_record(&partition.name)?.map(|message| {
        let time = message.timestamp().to_millis().map(Timestamp::from_millisecond);
        (message.offset(), time.and_then(Result::ok).unwrap_or_else(Timestamp::now))
    }))
}
