//! Converts records and hands them to the transport.

use afterimage_model::message::{Header, Message, MessageSink, Route, Subject};
use afterimage_model::{Error, Result, TableName, Topic};

use super::connect::Datum;
use super::converter::{self, Converter, Serializer};

/// What turns keys and values into bytes.
pub struct Converters {
    pub keys: Converter,
    pub values: Converter,
}

/// Where records go.
#[derive(Clone)]
pub struct Destination {
    pub route: Route,
    /// Its name, or on a transport with no topics the name that Debezium would give it.
    pub topic: String,
}

pub struct Record<'r, 'd> {
    pub key: Option<(&'r mut Serializer, &'r Datum<'d>)>,
    /// `None` in a tombstone.
    pub value: Option<(&'r mut Serializer, &'r Datum<'d>)>,
    pub headers: &'r [Header],
    pub subject: Subject<'r>,
}

/// Its buffers are reused.
#[derive(Default)]
pub struct Output {
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Destination {
    pub fn new(route: Route, usual_topic: &str, sink: &dyn MessageSink) -> Self {
        Self { route, topic: sink.topic_of(route).unwrap_or(usual_topic).to_owned() }
    }

    /// A transport with no topics puts the records among those of `table`.
    pub fn named(topic: &str, table: &TableName, sink: &mut dyn MessageSink) -> Result<Self> {
        let topic = Topic { name: topic_spelling(topic), partition: None };
        Ok(Self::new(sink.route_to(table, &topic)?, &topic.name, sink))
    }
}

/// With `_` for each character that a topic cannot hold.
pub fn topic_spelling(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric() && !"._-".contains(it), "_")
}

impl Output {
    pub fn send(
        &mut self,
        record: Record,
        Destination { route, topic }: &Destination,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let Record { key, value, headers, subject } = record;
        let [has_key, has_value] =
            [&key, &value].map(|it| it.as_ref().is_some_and(|(_, datum)| **datum != Datum::Null));
        let is_binary = value.as_ref().is_some_and(|(serializer, it)| serializer.is_binary(it));
        for (part, content, buffer) in
            [("key", key, &mut self.key), ("value", value, &mut self.value)]
        {
            buffer.clear();
            if let Some((serializer, datum)) = content {
                serializer.write(datum, converter::Subject { topic, part }, buffer)?;
            }
        }
        if has_value && self.value.is_empty() {
            return Err(Error::rejected(
                "its payload is empty, which would be sent as a tombstone",
            )
            .fix("give every event a payload; --on-error park sets this one aside"));
        }
        let header_bytes: usize = headers.iter().map(|(name, it)| name.len() + it.len()).sum();
        let (size, limit) = (self.key.len() + header_bytes + self.value.len(), route.size_limit);
        if size > limit {
            let message = format!("its message is {size} bytes, and the limit is {limit}");
            return Err(Error::rejected(message).fix(route.size_fix));
        }
        let key = Some(&self.key[..]).filter(|key| has_key || !key.is_empty());
        sink.send(*route, Message { key, headers, subject, is_binary, ..self.value[..].into() })
    }
}
