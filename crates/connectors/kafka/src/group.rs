//! Membership of a consumer group. The member reads nothing and commits no offset: it only learns
//! which partitions are this process's.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use afterimage_engine::{Group, Membership, Partitions, Share, Ticker};
use afterimage_model::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::error::kafka_error;
use crate::partition::partition_name;
use crate::properties::Properties;

const INTERVAL: Duration = Duration::from_millis(20);

struct Member {
    membership: Arc<Mutex<Membership>>,
    _ticker: Ticker,
}

/// The group's id ends in `role`. `pattern` is a topic, in which `*` stands for anything.
pub(crate) fn join(properties: &Properties, role: &str, pattern: &str) -> Result<Box<dyn Group>> {
    let consumer: BaseConsumer = properties.member(role).create().map_err(kafka_error)?;
    let expression = format!("^{}$", pattern.replace('.', "\\.").replace('*', ".*"));
    let topic = if pattern.contains('*') { &expression } else { pattern };
    consumer.subscribe(&[topic]).map_err(kafka_error)?;
    let membership = Arc::new(Mutex::new(Membership::Waiting));
    let (shared, mut partitions) = (membership.clone(), Partitions::new());
    let _ticker = Ticker::start(INTERVAL, move || {
        let Some(changed) = poll_membership(&consumer, &mut partitions) else { return };
        let mut membership = shared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Membership::Assigned(former) = std::mem::replace(&mut *membership, changed) {
            former.is_revoked.store(true, Ordering::Relaxed);
        }
    });
    Ok(Box::new(Member { membership, _ticker }))
}

/// Returns the membership if it has changed. The library retries transient errors by itself.
fn poll_membership(consumer: &BaseConsumer, partitions: &mut Partitions) -> Option<Membership> {
    if let Some(Err(error)) = consumer.poll(Duration::from_millis(1))
        && let Some(code @ (Code::GroupAuthorizationFailed | Code::InvalidSessionTimeout)) =
            error.rdkafka_error_code()
    {
        return Some(Membership::Refused(format!("cannot join a consumer group: {code}")));
    }
    let assigned = consumer.assignment().ok()?;
    let now: Partitions =
        assigned.elements().iter().map(|it| partition_name(it.topic(), it.partition())).collect();
    if now == *partitions {
        return None;
    }
    // If pausing fails, the only cost is that messages are fetched and thrown away.
    let _ = consumer.pause(&assigned);
    partitions.clone_from(&now);
    let is_revoked = Arc::default();
    Some(if now.is_empty() {
        Membership::Waiting
    } else {
        Membership::Assigned(Share { partitions: now, is_revoked })
    })
}

impl Group for Member {
    fn membership(&self) -> Membership {
        self.membership.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
