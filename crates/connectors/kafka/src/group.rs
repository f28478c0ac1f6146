//! Membership of a consumer group. The member reads nothing and commits no offset: it only learns
//! which partitions are this process's.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use afterimage_engine::{Group, Lanes, Share, Standing, Ticker};
use afterimage_model::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::failure::explain;
use crate::properties::Properties;

const INTERVAL: Duration = Duration::from_millis(20);

struct Member {
    standing: Arc<Mutex<Standing>>,
    _ticker: Ticker,
}

/// The group's id ends in `role`. `pattern` is a topic, in which `*` stands for anything.
pub(crate) fn join(properties: &Properties, role: &str, pattern: &str) -> Result<Box<dyn Group>> {
    let consumer: BaseConsumer = properties.member(role).create().map_err(explain)?;
    let expression = format!("^{}$", pattern.replace('.', "\\.").replace('*', ".*"));
    let topic = if pattern.contains('*') { &expression } else { pattern };
    consumer.subscribe(&[topic]).map_err(explain)?;
    let standing = Arc::new(Mutex::new(Standing::Waiting));
    let (shared, mut lanes) = (standing.clone(), Lanes::new());
    let _ticker = Ticker::start(INTERVAL, move || {
        let Some(news) = listen(&consumer, &mut lanes) else { return };
        let mut standing = shared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Standing::Has(former) = std::mem::replace(&mut *standing, news) {
            former.is_revoked.store(true, Ordering::Relaxed);
        }
    });
    Ok(Box::new(Member { standing, _ticker }))
}

/// Returns the standing if it has changed. The library deals with passing faults by itself.
fn listen(consumer: &BaseConsumer, lanes: &mut Lanes) -> Option<Standing> {
    if let Some(Err(error)) = consumer.poll(Duration::from_millis(1))
        && let Some(code @ (Code::GroupAuthorizationFailed | Code::InvalidSessionTimeout)) =
            error.rdkafka_error_code()
    {
        return Some(Standing::Refused(format!("cannot join a consumer group: {code}")));
    }
    let assigned = consumer.assignment().ok()?;
    let lane = |it: &rdkafka::topic_partition_list::TopicPartitionListElem| {
        format!("{}/{}", it.topic(), it.partition())
    };
    let now: Lanes = assigned.elements().iter().map(lane).collect();
    if now == *lanes {
        return None;
    }
    // Failing that, what it fetches is thrown away.
    let _ = consumer.pause(&assigned);
    lanes.clone_from(&now);
    let is_revoked = Arc::default();
    Some(if now.is_empty() {
        Standing::Waiting
    } else {
        Standing::Has(Share { lanes: now, is_revoked })
    })
}

impl Group for Member {
    fn standing(&self) -> Standing {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
