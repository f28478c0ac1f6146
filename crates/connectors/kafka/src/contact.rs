//! What librdkafka tells only through callbacks: why it cannot connect, and that a topic is new.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use afterimage_model::{Error, ErrorKind, Result};
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::failure::explain_code;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A topic's id until the broker has named it.
const NO_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";

#[derive(Default)]
pub(crate) struct Listener {
    complaint: Mutex<Option<Error>>,
    remade_topic: OnceLock<String>,
}

impl Listener {
    /// A topic that was deleted and made again since the consumer first saw it.
    pub fn remade_topic(&self) -> Option<&str> {
        self.remade_topic.get().map(String::as_str)
    }

    fn complaint(&self) -> Option<Error> {
        self.complaint.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl ClientContext for Listener {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Fail);
        let mut kept = self.complaint.lock().unwrap_or_else(PoisonError::into_inner);
        if code != Code::AllBrokersDown
            && kept.as_ref().is_none_or(|e| e.kind() == ErrorKind::Transient)
        {
            *kept = Some(explain_code(code, reason));
        }
    }

    /// librdkafka reads a remade topic on from the old one's offset, and only this debug line
    /// tells of it. The line is queued ahead of the new topic's messages.
    fn log(&self, _: RDKafkaLogLevel, _: &str, line: &str) {
        if let Some((before, ids)) = line.split_once(" changed id from ")
            && let Some((_, topic)) = before.rsplit_once("Topic ")
            && !ids.starts_with(NO_ID)
        {
            self.remade_topic.get_or_init(|| topic.to_owned());
        }
    }
}

impl ConsumerContext for Listener {}

/// Returns the cluster's id. librdkafka would try forever, so we listen for its complaints.
///
/// It names no topic, so it needs no ACL: the consumer connects by itself, and asks for the brokers.
pub(crate) fn first_contact(consumer: &BaseConsumer<Listener>) -> Result<String> {
    const STEP: Duration = Duration::from_millis(5);
    /// Long enough for it to have tried each of a host's addresses.
    const SECOND_CHANCE: Duration = Duration::from_secs(2);
    let started = Instant::now();
    loop {
        let id = consumer.client().fetch_cluster_id(STEP);
        // Failures on the way to a good connection must not surface in a later poll.
        while consumer.poll(STEP).is_some() {}
        match (id, consumer.context().complaint()) {
            (Some(id), _) => return Ok(id),
            (None, Some(error)) if !error.is_transient() || started.elapsed() > SECOND_CHANCE => {
                return Err(error);
            }
            (None, None) if started.elapsed() > CONNECT_TIMEOUT => {
                return Err(Error::transient("no broker answered"));
            }
            _ => {}
        }
    }
}
