//! A record that has been fetched, and waits for its turn.

use std::sync::Arc;
use std::time::Instant;

use afterimage_engine::transport::Order;
use afterimage_model::message::{Header, Message, RecordMetadata};
use jiff::Timestamp;
use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers};

use crate::partition::PartitionPosition;
use crate::sequence;

pub(crate) struct Record {
    key: Option<Vec<u8>>,
    headers: Vec<Header>,
    body: Vec<u8>,
    metadata: RecordMetadata,
    /// Its partition's, once the record has been delivered.
    pub position: PartitionPosition,
    /// A time at which the broker is known to have had it.
    pub known_since: Instant,
}

impl Record {
    pub fn copy_of(
        fetched: &BorrowedMessage,
        topic: Arc<str>,
        position: PartitionPosition,
        known_since: Instant,
    ) -> Self {
        let headers = fetched.headers().into_iter().flat_map(Headers::iter);
        let time = fetched.timestamp().to_millis();
        Self {
            key: fetched.key().map(<[u8]>::to_vec),
            headers: headers
                .map(|it| (it.key.to_owned(), it.value.unwrap_or_default().to_vec()))
                .collect(),
            body: fetched.payload().unwrap_or_default().to_vec(),
            metadata: RecordMetadata {
                topic: Some(topic),
                partition: Some(fetched.partition()),
                offset: Some(fetched.offset()),
                timestamp: time.and_then(|it| Timestamp::from_millisecond(it).ok()),
            },
            position,
            known_since,
        }
    }

    pub fn offset(&self) -> i64 {
        self.position.next - 1
    }

    /// The order that the record gives itself, whatever came before it in its partition.
    pub fn stated_order(&self, tie_break: fn(&[u8]) -> u64) -> Order {
        match (sequence::read(&self.headers), self.metadata.timestamp) {
            (Some(sequence), _) => Order(sequence, 0),
            (None, time) => {
                let milliseconds = time.map_or(0, Timestamp::as_millisecond);
                Order(milliseconds.saturating_mul(1_000_000), tie_break(&self.body))
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let headers = self.headers.iter().map(|it| size_of::<Header>() + it.0.len() + it.1.len());
        let key = self.key.as_ref().map_or(0, Vec::len);
        size_of::<Self>() + key + headers.sum::<usize>() + self.body.len()
    }

    pub fn message(&self) -> Message<'_> {
        Message {
            key: self.key.as_deref(),
            headers: &self.headers,
            metadata: Some(&self.metadata),
            ..self.body[..].into()
        }
    }
}
