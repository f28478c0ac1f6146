//! Takes a message, with its key and headers, out of what Kafka's tools print.

use std::borrow::Cow;

use afterimage_model::message::{Header, Message, RecordMetadata};
use afterimage_model::{Error, Result};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::json_extent::{self, Extent};
use crate::json;

/// The members of a `kcat -J` object. Another tool may have sorted or thinned them.
const KCAT_MEMBERS: &[&str] =
    &["topic", "partition", "offset", "tstype", "ts", "broker", "headers", "key", "payload"];

/// What `kafka-console-consumer` can print before the headers and the key.
const CONSOLE_LABELS: &[&str] =
    &["CreateTime:", "LogAppendTime:", "NO_TIMESTAMP", "Partition:", "Offset:", "Epoch:"];

const MAX_HEADERS: usize = 4096;

/// The parts of the latest message that are not in the file as they stand.
#[derive(Default)]
pub struct Dump {
    key: Option<Vec<u8>>,
    headers: Vec<Header>,
    body: Vec<u8>,
    metadata: RecordMetadata,
}

#[derive(Deserialize)]
struct Kcat<'a> {
    topic: Option<String>,
    #[serde(borrow)]
    partition: Option<&'a RawValue>,
    #[serde(borrow)]
    offset: Option<&'a RawValue>,
    #[serde(borrow)]
    ts: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    key: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    payload: Option<&'a RawValue>,
    payload_error: Option<String>,
    #[serde(borrow)]
    headers: Option<&'a RawValue>,
}

/// A JSON string's content, which need not be UTF-8.
#[derive(Deserialize)]
struct Bytes<'a>(#[serde(borrow)] Cow<'a, [u8]>);

impl Dump {
    /// `fields` is what came before `body` on its line.
    pub fn open<'a>(&'a mut self, fields: &[u8], body: Cow<'a, [u8]>) -> Result<Message<'a>> {
        self.read_console_fields(fields);
        let payload = if starts_like_kcat(&body) { self.read_kcat(&body)? } else { None };
        if self.headers.len() > MAX_HEADERS {
            return Err(Error::new(format!("the message has more than {MAX_HEADERS} headers"))
                .fix("check its producer"));
        }
        let body = match payload.map_or(body, Cow::Owned) {
            Cow::Borrowed(body) => body,
            Cow::Owned(body) => {
                self.body = body;
                &self.body
            }
        };
        let body = if body == b"null" { &[] } else { body };
        let metadata = Some(&self.metadata).filter(|it| **it != RecordMetadata::default());
        Ok(Message { key: self.key.as_deref(), headers: &self.headers, metadata, ..body.into() })
    }

    fn read_console_fields(&mut self, fields: &[u8]) {
        let labelled = |label: &str| {
            let mut fields = fields.split(|&byte| byte == b'\t');
            str::from_utf8(fields.find_map(|it| it.strip_prefix(label.as_bytes()))?).ok()
        };
        let time = labelled("CreateTime:").or_else(|| labelled("LogAppendTime:"));
        self.metadata = metadata(None, [labelled("Partition:"), labelled("Offset:"), time]);
        let is_label =
            |field: &&[u8]| CONSOLE_LABELS.iter().any(|l| field.starts_with(l.as_bytes()));
        let mut fields = fields.rsplit(|&byte| byte == b'\t').skip(1).filter(|f| !is_label(f));
        self.key =
            fields.next().filter(|key| !matches!(*key, b"null" | b"NO_HEADERS")).map(Vec::from);
        self.headers.clear();
        let mut rest = fields.next().unwrap_or_default();
        while let Some(colon) = memchr::memchr(b':', rest)
            && self.headers.len() <= MAX_HEADERS
        {
            let (name, value) = (&rest[..colon], &rest[colon + 1..]);
            let object = value.starts_with(b"{").then(|| json_extent::measure(value, true));
            let length = match object.flatten() {
                Some(Extent::Whole(length)) => length,
                _ => memchr::memchr(b',', value).unwrap_or(value.len()),
            };
            self.headers.push((String::from_utf8_lossy(name).into(), value[..length].into()));
            rest = value.get(length + 1..).unwrap_or_default();
        }
    }

    /// Keeps the key and headers of an object that kcat printed, and returns its payload. Returns
    /// `None` if the object is not kcat's after all.
    ///
    /// kcat copies binary data into its strings as it is, and the parser refuses such JSON. So the
    /// members are located in a copy whose invalid bytes are masked, and cut from the original.
    fn read_kcat(&mut self, object: &[u8]) -> Result<Option<Vec<u8>>> {
        let mask = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
        let masked =
            str::from_utf8(object).map_or_else(|_| object.iter().map(mask).collect(), Cow::from);
        let content = |json: &str| {
            let original = &object[json.as_ptr().addr() - masked.as_ptr().addr()..][..json.len()];
            match original {
                b"null" => Ok(None),
                [b'"', ..] => serde_json::from_slice(original)
                    .map(|Bytes(it)| Some(it.into()))
                    .map_err(bad_json),
                _ => Ok(Some(original.to_vec())),
            }
        };
        let kcat: Kcat = serde_json::from_str(&masked).map_err(bad_json)?;
        let Some(payload) = kcat.payload.filter(|_| kcat.topic.is_some() || kcat.key.is_some())
        else {
            return Ok(None);
        };
        if let Some(error) = kcat.payload_error {
            return Err(Error::new(format!("kcat could not save this message: {error:?}"))
                .fix("save the topic again, without kcat's -s"));
        }
        let numbers = [kcat.partition, kcat.offset, kcat.ts].map(|it| it.map(RawValue::get));
        self.metadata = metadata(kcat.topic, numbers);
        self.key = kcat.key.map_or(Ok(None), |key| content(key.get()))?;
        for (name, value) in kcat.headers.map(|it| kcat_headers(it.get())).unwrap_or_default() {
            let value = if value.starts_with('"') { content(value)? } else { None };
            self.headers.push((name.into(), value.unwrap_or_default()));
        }
        Ok(Some(content(payload.get())?.unwrap_or_default()))
    }
}

/// The tools print -1 for a number that they do not know.
fn metadata(topic: Option<String>, numbers: [Option<&str>; 3]) -> RecordMetadata {
    let [partition, offset, milliseconds] =
        numbers.map(|text| text?.parse::<i64>().ok().filter(|&number| number >= 0));
    RecordMetadata {
        topic: topic.map(Into::into),
        partition: partition.and_then(|it| it.try_into().ok()),
        offset,
        timestamp: milliseconds.and_then(|it| Timestamp::from_millisecond(it).ok()),
    }
}

/// kcat prints a list of names and values in turn, which another tool may have made an object.
fn kcat_headers(json: &str) -> json::Members<'_> {
    if !json.starts_with('[') {
        return json::members(json).unwrap_or_default();
    }
    let (mut headers, mut name) = (Vec::new(), None);
    json::try_each_item(json, |item| {
        match name.take() {
            Some(name) => headers.push((name, item)),
            None => name = Some(json::string(item).unwrap_or_default()),
        }
        (headers.len() <= MAX_HEADERS).then_some(())
    });
    headers
}

/// A quick test, so that a message that is not in a dump is not parsed twice.
fn starts_like_kcat(body: &[u8]) -> bool {
    let first_name = body.strip_prefix(b"{").and_then(|rest| rest.split(|&b| b == b'"').nth(1));
    KCAT_MEMBERS.iter().any(|name| first_name == Some(name.as_bytes()))
}

/// Tells a member that is null from one that is missing.
fn present<'a, D: Deserializer<'a>>(member: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(member).map(Some)
}

fn bad_json(error: serde_json::Error) -> Error {
    Error::new(format!("bad JSON in the saved message: {error}"))
        .with_cause(error)
        .fix(crate::xml::REPAIR)
}
