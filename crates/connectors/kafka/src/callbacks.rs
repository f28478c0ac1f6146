//! What librdkafka tells only through callbacks: why it cannot connect, and that a topic was
//! deleted and created again.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::error::error_for_code;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A topic's id until the broker has named it.
const NO_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";

#[derive(Default)]
pub(crate) struct Callbacks {
    connection_error: Mutex<Option<Error>>,
    recreated_topic: OnceLock<String>,
}

impl Callbacks {
    /// A topic that was deleted and made again since the consumer first saw it.
    pub fn recreated_topic(&self) -> Option<&str> {
        self.recreated_topic.get().map(String::as_str)
    }

    fn connection_error(&self) -> Option<Error> {
        self.connection_error.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl ClientContext for Callbacks {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Fail);
        let mut kept = self.connection_error.lock().unwrap_or_else(PoisonError::into_inner);
        if code != Code::AllBrokersDown && kept.as_ref().is_none_or(Error::is_transient) {
            *kept = Some(error_for_code(code, reason));
        }
    }

    /// librdkafka reads a recreated topic on from the old one's offset, and only this debug line
    /// tells of it. The line is queued ahead of the new topic's messages.
    fn log(&self, _: RDKafkaLogLevel, _: &str, line: &str) {
        if let Some((before, ids)) = line.split_once(" changed id from ")
            && let Some((_, topic)) = before.rsplit_once("Topic ")
            && !ids.starts_with(NO_ID)
        {
            self.recreated_topic.get_or_init(|| topic.to_owned());
        }
    }
}

impl ConsumerContext for Callbacks {}

/// Returns the cluster's id. librdkafka would try forever, so this watches for the errors
/// that it reports.
///
/// It names no topic, so it needs no ACL: the consumer connects by itself, and asks for the brokers.
pub(crate) fn await_cluster_id(consumer: &BaseConsumer<Callbacks>) -> Result<String> {
    const STEP: Duration = Duration::from_millis(5);
    /// Long enough for librdkafka to have tried each of a host's addresses.
    const GRACE: Duration = Duration::from_secs(2);
    let started = Instant::now();
    loop {
        let id = consumer.client().fetch_cluster_id(STEP);
        // Failures on the way to a good connection must not surface in a later poll.
        while consumer.poll(STEP).is_some() {}
        match (id, consumer.context().connection_error()) {
            (Some(id), _) => return Ok(id),
            (None, Some(error)) if !error.is_transient() || started.elapsed() > GRACE => {
                return Err(error);
            }
            (None, None) if started.elapsed() > CONNECT_TIMEOUT => {
                return Err(Error::transient("no broker answered"));
            }
            _ => {}
        }
    }
}
