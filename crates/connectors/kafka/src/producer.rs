//! A transactional producer with bounded memory.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use afterimage_model::message::Message;
use afterimage_model::{Error, ErrorKind, Result};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{
    BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext, PurgeConfig,
};
use rdkafka::{ClientContext, Message as _};

use crate::error::{error_for_code, kafka_error};
use crate::properties::Properties;
use crate::sequence;

const IN_FLIGHT_BYTES: usize = 8 * 1024 * 1024;
/// Roughly what librdkafka keeps beside each message.
const MESSAGE_OVERHEAD: usize = 200;
/// The library's own flush sleeps 100 ms at a time, which would be our latency.
const POLL: Duration = Duration::from_micros(500);

pub(crate) struct TransactionalProducer {
    producer: BaseProducer<Deliveries>,
    transaction_timeout: Duration,
    request_timeout: Duration,
    open: Option<OpenTransaction>,
}

/// Measures how long the open transaction has been busy. A retry would not meet a long pause
/// again, so each pause between two sends counts for a second at most.
struct OpenTransaction {
    began: Instant,
    busy: Duration,
    last_send: Instant,
}

#[derive(Default)]
struct Deliveries {
    pending_bytes: AtomicUsize,
    first_error: OnceLock<Error>,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, bytes: usize) {
        self.pending_bytes.fetch_sub(bytes, Relaxed);
        if let Err((error, message)) = result {
            self.first_error.get_or_init(|| kafka_error(error.clone()).at(message.topic()));
        }
    }
}

impl TransactionalProducer {
    /// Fences every earlier producer with the same id, and settles its last transaction.
    pub fn fence_and_start(properties: &Properties, id: &str, size_limit: usize) -> Result<Self> {
        // A topic's limit applies to a whole batch of records.
        let batch_size = properties.producer_number("batch.size").min(size_limit.max(1) as u64);
        let mut config = properties.producer();
        config.set("transactional.id", id).set("batch.size", batch_size.to_string());
        let producer: BaseProducer<Deliveries> =
            config.create_with_context(Deliveries::default()).map_err(kafka_error)?;
        producer.init_transactions(2 * properties.timeout).map_err(kafka_error)?;
        let transaction_timeout =
            Duration::from_millis(properties.producer_number("transaction.timeout.ms"));
        Ok(Self { producer, transaction_timeout, request_timeout: properties.timeout, open: None })
    }

    /// Looks a topic up now. Left to itself, the producer may take a second to get round to it.
    pub fn fetch_metadata(&self, topic: &str) -> Result<()> {
        self.producer
            .client()
            .fetch_metadata(Some(topic), self.request_timeout)
            .map(drop)
            .map_err(kafka_error)
    }

    /// Sends in the open transaction or a new one. With no partition, the key chooses it.
    pub fn send(
        &mut self,
        topic: &str,
        partition: Option<i32>,
        message: Message,
        sequence: Option<i64>,
    ) -> Result<()> {
        self.begin_or_continue()?;
        let Message { key, headers, body, .. } = message;
        let bytes = key.map_or(0, <[u8]>::len) + body.len() + MESSAGE_OVERHEAD;
        let payload = Some(body).filter(|body| !body.is_empty());
        let add = |all: OwnedHeaders, (key, value): &(String, Vec<u8>)| {
            all.insert(Header { key, value: Some(value) })
        };
        let mut headers =
            (!headers.is_empty()).then(|| headers.iter().fold(OwnedHeaders::new(), add));
        if let Some(number) = sequence {
            let header = Header { key: sequence::HEADER, value: Some(&number.to_string()) };
            headers = Some(headers.unwrap_or_default().insert(header));
        }
        let mut record = BaseRecord {
            key,
            payload,
            headers,
            partition,
            ..BaseRecord::with_opaque_to(topic, bytes)
        };
        self.producer.context().pending_bytes.fetch_add(bytes, Relaxed);
        while let Err((error, returned)) = self.producer.send(record) {
            if error != KafkaError::MessageProduction(Code::QueueFull)
                || self.pending_bytes() == bytes
            {
                return Err(self.diagnose(kafka_error(error).at(topic)));
            }
            self.drain_to(bytes)?;
            record = returned;
        }
        self.drain_to(IN_FLIGHT_BYTES)
    }

    fn begin_or_continue(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else {
            self.producer.begin_transaction().map_err(|error| self.diagnose(kafka_error(error)))?;
            let now = Instant::now();
            self.open = Some(OpenTransaction { began: now, busy: Duration::ZERO, last_send: now });
            return Ok(());
        };
        open.busy += open.last_send.elapsed().min(Duration::from_secs(1));
        open.last_send = Instant::now();
        if open.busy > self.transaction_timeout {
            return Err(self.timed_out());
        }
        Ok(())
    }

    fn timed_out(&self) -> Error {
        Error::new(format!(
            "a transaction takes longer than Kafka's timeout of {:?}",
            self.transaction_timeout
        ))
        .fix("raise kafka.transaction.timeout.ms, and the broker's transaction.max.timeout.ms")
    }

    pub fn commit(&mut self) -> Result<()> {
        self.drain_to(0)?;
        let outcome = self.producer.commit_transaction(self.request_timeout);
        let outcome = outcome.map_err(|error| self.diagnose(kafka_error(error)));
        self.open = None;
        outcome
    }

    fn pending_bytes(&self) -> usize {
        self.producer.context().pending_bytes.load(Relaxed)
    }

    fn drain_to(&self, bytes: usize) -> Result<()> {
        let (mut pending, mut last_progress) = (self.pending_bytes(), None);
        while pending > bytes {
            self.producer.poll(Duration::ZERO);
            if self.pending_bytes() < pending {
                (pending, last_progress) = (self.pending_bytes(), None);
            } else if last_progress.get_or_insert_with(Instant::now).elapsed()
                > self.request_timeout
            {
                return Err(self.diagnose(Error::transient("Kafka has stopped taking messages")));
            } else {
                std::thread::sleep(POLL);
            }
        }
        self.producer
            .context()
            .first_error
            .get()
            .map_or(Ok(()), |error| Err(self.diagnose(error.clone())))
    }

    /// Finds the error behind `symptom`: after the first, librdkafka only reports a bad state.
    fn diagnose(&self, symptom: Error) -> Error {
        self.producer.poll(Duration::from_millis(10));
        let cause = match self.producer.client().fatal_error() {
            Some((code, reason)) => error_for_code(code, &reason),
            None => self.producer.context().first_error.get().cloned().unwrap_or(symptom),
        };
        // The broker ends an overdue transaction by fencing its producer. One that was mostly a
        // pause would not be overdue again.
        let is_overdue = self.open.as_ref().is_some_and(|open| {
            open.began.elapsed() > self.transaction_timeout && open.busy * 8 > open.began.elapsed()
        });
        if cause.kind() == ErrorKind::Fenced && is_overdue { self.timed_out() } else { cause }
    }
}

/// A transaction left open would hold up every `read_committed` consumer until it timed out.
impl Drop for TransactionalProducer {
    fn drop(&mut self) {
        if self.open.is_some() {
            const ABORT_TIMEOUT: Duration = Duration::from_secs(3);
            self.producer.purge(PurgeConfig::default().queue());
            // If this fails, the next producer's start aborts it.
            let _ = self
                .producer
                .flush(ABORT_TIMEOUT)
                .and_then(|()| self.producer.abort_transaction(ABORT_TIMEOUT));
        }
    }
}
