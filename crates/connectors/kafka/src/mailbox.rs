//! Reload requests, in a compacted topic beside the checkpoint's. The first request creates it.
//!
//! They are sent outside any transaction, so sending one fences nobody.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::reload::{Mailbox, OpenMailbox};
use afterimage_model::{Error, Result};
use rdkafka::ClientContext;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};

use crate::address::Address;
use crate::cluster::Cluster;
use crate::compacted;
use crate::error::kafka_error;
use crate::properties::{Properties, TARGET};

struct KafkaMailbox {
    cluster: Cluster,
    topic: String,
    /// Where the topic ended when it was last read, and what it held.
    last_read: (i64, Vec<String>),
}

/// What became of a producer's one record.
#[derive(Default)]
struct Receipt(OnceLock<KafkaResult<()>>);

impl ClientContext for Receipt {}

impl ProducerContext for Receipt {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        self.0.get_or_init(|| result.as_ref().map(drop).map_err(|(error, _)| error.clone()));
    }
}

pub(crate) fn opener(at: &Endpoint) -> Result<OpenMailbox> {
    let address = Address::parse(at.address)?;
    let properties = Properties::new(&address, &at.options.name, at.settings, &TARGET)?;
    Ok(Box::new(move || {
        let cluster = Cluster::open(address.clone(), properties.clone())?;
        let topic = format!("{}.requests", properties.checkpoint_topic);
        Ok(Box::new(KafkaMailbox { cluster, topic, last_read: Default::default() }))
    }))
}

impl KafkaMailbox {
    fn send(&self, key: &str, text: Option<&str>) -> Result<()> {
        let properties = &self.cluster.properties;
        let mut config = properties.producer();
        config.set("acks", "all");
        config.set("message.timeout.ms", properties.timeout.as_millis().to_string());
        let producer: BaseProducer<Receipt> =
            config.create_with_context(Receipt::default()).map_err(kafka_error)?;
        let record =
            BaseRecord { payload: text, ..BaseRecord::to(&self.topic).key(key).partition(0) };
        let failed = |error| kafka_error(error).at(&self.topic);
        producer.send(record).map_err(|(error, _)| failed(error))?;
        // The library reports an outcome within the message's timeout.
        loop {
            producer.poll(Duration::from_millis(10));
            if let Some(outcome) = producer.context().0.get() {
                return outcome.clone().map_err(failed);
            }
        }
    }
}

impl Mailbox for KafkaMailbox {
    fn read(&mut self) -> Result<Vec<String>> {
        let foreign = |topic: &str| {
            Error::new(format!("{topic} holds other things than reload requests"))
                .fix("choose another kafka.checkpoint_topic, which it is named after")
        };
        let mut entries = BTreeMap::new();
        compacted::read(&self.cluster, &self.topic, foreign, |key, text| {
            match text {
                Some(text) => entries.insert(key.to_owned(), text.to_owned()),
                None => entries.remove(key),
            };
            Ok(())
        })?;
        Ok(entries.into_values().collect())
    }

    fn poll(&mut self) -> Result<Vec<String>> {
        if !self.cluster.has_topic(&self.topic)? {
            return Ok(Vec::new());
        }
        let end = self.cluster.watermarks(&self.topic, 0)?.high;
        if end != self.last_read.0 {
            self.last_read = (end, self.read()?);
        }
        Ok(self.last_read.1.clone())
    }

    fn add(&mut self, key: &str, text: &str) -> Result<()> {
        compacted::ensure(&self.cluster, &self.topic)?;
        self.send(key, Some(text))
    }

    fn remove(&mut self, key: &str) -> Result<()> {
        self.send(key, None)
    }

    fn delete(&mut self) -> Result<()> {
        if self.cluster.has_topic(&self.topic)? {
            // A topic that is not ours cannot be read as a mailbox, and stays.
            self.read()?;
            self.cluster.delete_topic(&self.topic)?;
        }
        Ok(())
    }
}
