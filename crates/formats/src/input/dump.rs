//! Takes a message, with its key and headers, out of what Kafka's tools print.

use std::borrow::Cow;

use afterimage_model::message::{Header, Message};
use afterimage_model::{Error, Result};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::json_extent::{self, Extent};

/// The members of a `kcat -J` object. Another tool may have sorted or thinned them.
const KCAT_MEMBERS: &[&str] =
    &["topic", "partition", "offset", "tstype", "ts", "broker", "headers", "key", "payload"];

/// What `kafka-console-consumer` can print before the headers and the key.
const CONSOLE_LABELS: &[&str] =
    &["CreateTime:", "LogAppendTime:", "NO_TIMESTAMP", "Partition:", "Offset:", "Epoch:"];

/// The parts of the latest message that are not in the file as they stand.
#[derive(Default)]
pub struct Saved {
    key: Option<Vec<u8>>,
    headers: Vec<Header>,
    body: Vec<u8>,
}

#[derive(Deserialize)]
struct Kcat<'a> {
    topic: Option<String>,
    #[serde(borrow, default, deserialize_with = "present")]
    key: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    payload: Option<&'a RawValue>,
    payload_error: Option<String>,
    #[serde(default)]
    headers: Value,
}

impl Saved {
    /// `fields` is what came before `body` on its line.
    pub fn open<'a>(&'a mut self, fields: &[u8], body: Cow<'a, [u8]>) -> Result<Message<'a>> {
        self.read_console_fields(fields);
        let body = match body {
            _ if starts_like_kcat(&body) && self.read_kcat(&body)? => &self.body,
            Cow::Borrowed(body) => body,
            Cow::Owned(body) => {
                self.body = body;
                &self.body
            }
        };
        let body = if body == b"null" { &[] } else { body };
        Ok(Message { key: self.key.as_deref(), headers: &self.headers, ..body.into() })
    }

    fn read_console_fields(&mut self, fields: &[u8]) {
        let is_label =
            |field: &&[u8]| CONSOLE_LABELS.iter().any(|l| field.starts_with(l.as_bytes()));
        let mut fields = fields.rsplit(|&byte| byte == b'\t').skip(1).filter(|f| !is_label(f));
        self.key =
            fields.next().filter(|key| !matches!(*key, b"null" | b"NO_HEADERS")).map(Vec::from);
        self.headers.clear();
        let mut rest = fields.next().unwrap_or_default();
        while let Some(colon) = memchr::memchr(b':', rest) {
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

    /// `false` if the object is not kcat's after all.
    fn read_kcat(&mut self, object: &[u8]) -> Result<bool> {
        // kcat copies bytes that are not UTF-8. As Latin-1, each passes through the parser intact.
        let utf8 = str::from_utf8(object);
        let text = utf8.map_or_else(|_| encoding_rs::mem::decode_latin1(object), Cow::Borrowed);
        let bytes = |text: String| match utf8 {
            Ok(_) => Ok(text.into_bytes()),
            Err(fault) => (text.chars().map(u8::try_from).collect::<Result<_, _>>())
                .map_err(|_| super::encoding::not_utf8(fault)),
        };
        let content = |value: Option<&RawValue>| match value.map(RawValue::get) {
            None | Some("null") => Ok(None),
            Some(json) if json.starts_with('"') => {
                bytes(serde_json::from_str(json).map_err(bad_json)?).map(Some)
            }
            Some(json) => bytes(json.into()).map(Some),
        };
        let kcat: Kcat = serde_json::from_str(&text).map_err(bad_json)?;
        if kcat.payload.is_none() || (kcat.topic.is_none() && kcat.key.is_none()) {
            return Ok(false);
        }
        if let Some(fault) = kcat.payload_error {
            return Err(Error::new(format!("kcat could not save this message: {fault:?}"))
                .fix("save the topic again, without kcat's -s"));
        }
        self.key = content(kcat.key)?;
        self.body = content(kcat.payload)?.unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let headers: Vec<_> = match &kcat.headers {
            Value::Array(list) => {
                list.as_chunks().0.iter().map(|[name, value]| (text(name), text(value))).collect()
            }
            Value::Object(map) => map.iter().map(|(name, v)| (name.clone(), text(v))).collect(),
            _ => Vec::new(),
        };
        for (name, value) in headers {
            self.headers.push((name, bytes(value)?));
        }
        Ok(true)
    }
}

/// Spares other messages a second parsing.
fn starts_like_kcat(body: &[u8]) -> bool {
    let first_name = body.strip_prefix(b"{").and_then(|rest| rest.split(|&b| b == b'"').nth(1));
    KCAT_MEMBERS.iter().any(|name| first_name == Some(name.as_bytes()))
}

/// Tells a member that is null from one that is missing.
fn present<'a, D: Deserializer<'a>>(member: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(member).map(Some)
}

fn bad_json(fault: serde_json::Error) -> Error {
    Error::new(format!("bad JSON in the saved message: {fault}")).fix(crate::xml::REPAIR)
}
