//! Tells consumers that the pipeline is alive, in the topic `__debezium-heartbeat.PREFIX`.

use std::time::{Duration, Instant};

use afterimage_model::message::{HEARTBEAT_TOPICS, MessageSink, Subject};
use afterimage_model::{Result, TableName};
use jiff::Timestamp;

use super::connect::{Datum, Kind};
use super::converter::Serializer;
use super::output::{Converters, Destination, Output, Record};

pub struct Heartbeat {
    pub interval: Duration,
    sent_at: Option<Instant>,
    key: Serializer,
    value: Serializer,
}

impl Heartbeat {
    pub fn new(interval: Duration, converters: &Converters) -> Self {
        let schema = |field, kind: Kind, name| {
            let name = format!("io.debezium.connector.common.{name}");
            Kind::of_fields([(field, kind.required())]).logical(&name)
        };
        Self {
            interval,
            sent_at: None,
            key: converters.keys.serializer(schema("serverName", Kind::String, "ServerNameKey")),
            value: converters.values.serializer(schema("ts_ms", Kind::Int64, "Heartbeat")),
        }
    }

    /// An idle source commits once an interval, and may be a little early.
    pub fn send_if_due(&mut self, prefix: &str, sink: &mut dyn MessageSink) -> Result<()> {
        if self.sent_at.is_some_and(|at| at.elapsed() < self.interval.mul_f32(0.9)) {
            return Ok(());
        }
        self.sent_at = Some(Instant::now());
        let (topic, table) = ([HEARTBEAT_TOPICS, prefix].concat(), TableName::new("", "heartbeat"));
        let key = Datum::Struct(vec![Datum::text(prefix)]);
        let value = Datum::Struct(vec![Datum::Integer(Timestamp::now().as_millisecond())]);
        let record = Record {
            key: Some((&mut self.key, &key)),
            value: Some((&mut self.value, &value)),
            headers: &[],
            subject: Subject::default(),
        };
        Output::default().send(record, &Destination::named(&topic, &table, sink)?, sink)
    }
}
