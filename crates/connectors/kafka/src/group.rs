//! Membership of a consumer group. The member reads nothing and commits no offset: it only learns
//! which partitions are this process's.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use afterimage_engine::{Group, Membership, Partitions, Share, Ticker};
use afterimage_model::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::failure::explain;
use crate::properties::Properties;

const INTERVAL: Duration = Duration::from_millis(20);

struct Member {
    standing: Arc<Mutex<Membership>>,
    _ticker: Ticker,
}

/// The group's id ends in `role`. `pattern` is a topic, in which `*` stands for anything.
pub(crate) fn join(properties: &Properties, role: &str, pattern: &str) -> Result<Box<dyn Group>> {
    let consumer: BaseConsumer = properties.member(role).create().map_err(explain)?;
    let expression = format!("^{}$", pattern.replace('.', "\\.").replace('*', ".*"));
    let topic = if pattern.contains('*') { &expression } else { pattern };
    consumer.subscribe(&[topic]).map_err(explain)?;
    let standing = Arc::new(Mutex::new(Membership::Waiting));
    let (shared, mut lanes) = (standing.clone(), Partitions::new());
    let _ticker = Ticker::start(INTERVAL, move || {
        let Some(news) = listen(&consumer, &mut lanes) else { return };
        let mut standing = shared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Membership::Assigned(former) = std::mem::replace(&mut *standing, news) {
            former.is_revoked.store(true, Ordering::Relaxed);
        }
    });
    Ok(Box::new(Member { standing, _ticker }))
}

/// Returns the standing if it has changed. The library deals with passing faults by itself.
fn listen(consumer: &BaseConsumer, lanes: &mut Partitions) -> Option<Membership> {
    if let Some(Err(error)) = consumer.poll(Duration::from_millis(1))
        && let Some(code @ (Code::GroupAuthorizationFailed | Code::InvalidSessionTimeout)) =
            error.rdkafka_error_code()
    {
        return Some(Membership::Refused(format!("cannot join a consumer group: {code}")));
    }
    let assigned = consumer.assignment().ok()?;
    let lane = |it: &rdkafka::topic_partition_list::TopicPartitionListElem| {
        format!("{}/{}", it.topic(), it.partition())
    };
    let now: Partitions = assigned.elements().iter().map(lane).collect();
    if now == *lanes {
        return None;
    }
    // Failing that, what it fetches is thrown away.
    let _ = consumer.pause(&assigned);
    lanes.clone_from(&now);
    let is_revoked = Arc::default();
    Some(if now.is_empty() {
        Membership::Waiting
    } else {
        Membership::Assigned(Share { partitions: now, is_revoked })
    })
}

impl Group for Member {
    fn membership(&self) -> Membership {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
