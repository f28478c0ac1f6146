//! JMS messages, as AMQP carries them.

use afterimage_model::message::Message;
use afterimage_model::{Error, Operation, Result};
use fe2o3_amqp::types::messaging::{
    self, AmqpValue, ApplicationProperties, Body, Data, Header, MessageId, Properties,
};
use fe2o3_amqp::types::primitives::{Binary, SimpleValue, Timestamp, Value};
use uuid::Uuid;

pub(crate) type Content = Body<Value>;
pub(crate) type JmsMessage = messaging::Message<Content>;

/// The year 9000, in milliseconds.
const NEVER: i64 = 221_845_392_000_000;
/// About what a broker spends on a message besides its body.
const OVERHEAD: u64 = 1024;

pub(crate) fn outgoing(message: Message) -> Result<JmsMessage> {
    let subject = message.subject;
    let properties = [
        ("tableName", subject.table.map(ToString::to_string)),
        ("operation", subject.operation.map(|operation| name_of(operation).to_owned())),
        ("transactionId", subject.transaction_id.map(str::to_owned)),
    ];
    let properties = properties.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let body = message.body.to_vec();
    if message.is_binary {
        return Ok(persistent(Body::Data(vec![Data(Binary::from(body))].into()), properties));
    }
    let body = String::from_utf8(body).map_err(|_| Error::new("a text message is not UTF-8"))?;
    Ok(text(body, properties))
}

pub(crate) fn text<'a>(
    body: String,
    properties: impl IntoIterator<Item = (&'a str, String)>,
) -> JmsMessage {
    persistent(Body::Value(AmqpValue(Value::String(body))), properties)
}

/// For the side queues. A broker's default expiry applies only to messages that name none.
pub(crate) fn lasting<'a>(
    body: String,
    properties: impl IntoIterator<Item = (&'a str, String)>,
) -> JmsMessage {
    let mut message = text(body, properties);
    message.properties.get_or_insert_default().absolute_expiry_time =
        Some(Timestamp::from_milliseconds(NEVER));
    message
}

/// Whether the broker has given a [`lasting`] message an expiry all the same.
pub(crate) fn will_expire(message: &JmsMessage) -> bool {
    let expiry = message.properties.as_ref().and_then(|it| it.absolute_expiry_time.as_ref());
    expiry.is_some_and(|time| (1..NEVER / 2).contains(&time.milliseconds()))
}

/// About how many bytes of the broker's memory it takes.
pub(crate) fn footprint(message: &JmsMessage) -> u64 {
    let length = match &message.body {
        Body::Value(AmqpValue(Value::String(text))) => text.len(),
        Body::Value(AmqpValue(Value::Binary(bytes))) => bytes.len(),
        Body::Data(parts) => parts.iter().map(|part| part.0.len()).sum(),
        _ => 0,
    };
    length as u64 + OVERHEAD
}

fn persistent<'a>(
    body: Content,
    properties: impl IntoIterator<Item = (&'a str, String)>,
) -> JmsMessage {
    let properties = properties
        .into_iter()
        .fold(ApplicationProperties::builder(), |all, (name, value)| all.insert(name, value));
    JmsMessage {
        header: Some(Header { durable: true, ..Header::default() }),
        delivery_annotations: None,
        message_annotations: None,
        properties: Some(
            Properties::builder().message_id(format!("ID:{}", Uuid::new_v4())).build(),
        ),
        application_properties: Some(properties.build()),
        body,
        footer: None,
    }
}

fn name_of(operation: Operation) -> &'static str {
    match operation {
        Operation::Insert => "insert",
        Operation::Update => "update",
        Operation::Merge => "merge",
        Operation::Delete => "delete",
        Operation::Clear => "clear",
    }
}

pub(crate) fn id_of(message: &JmsMessage) -> Option<String> {
    Some(match message.properties.as_ref()?.message_id.as_ref()? {
        MessageId::String(id) => id.clone(),
        other => format!("{other:?}"),
    })
}

/// Its `JMSTimestamp`, which is 0 where the producer has turned that off.
pub(crate) fn timestamp_of(message: &JmsMessage) -> Option<jiff::Timestamp> {
    let milliseconds = message.properties.as_ref()?.creation_time.as_ref()?.milliseconds();
    jiff::Timestamp::from_millisecond(milliseconds).ok().filter(|_| milliseconds != 0)
}

pub(crate) fn property<'a>(message: &'a JmsMessage, name: &str) -> Option<&'a str> {
    match message.application_properties.as_ref()?.get(name)? {
        SimpleValue::String(value) => Some(value),
        _ => None,
    }
}

/// The bytes of a `TextMessage` or a `BytesMessage`, and whether it was the second.
pub(crate) fn body_of(message: JmsMessage) -> Result<(Vec<u8>, bool)> {
    match message.body {
        // The broker has decoded the text. A byte order mark overrules the encoding that it declares.
        Body::Value(AmqpValue(Value::String(text))) if text.trim_start().starts_with("<?xml") => {
            Ok((format!("\u{feff}{}", text.trim_start()).into_bytes(), false))
        }
        Body::Value(AmqpValue(Value::String(text))) => Ok((text.into_bytes(), false)),
        Body::Value(AmqpValue(Value::Binary(bytes))) => Ok((bytes.into_vec(), true)),
        Body::Data(parts) => {
            Ok((parts.into_iter().flat_map(|part| part.0.into_vec()).collect(), true))
        }
        _ => Err(Error::new("it holds neither text nor bytes")
            .fix("move that message off the queue with the broker's console")),
    }
}
