//! A message taken apart, with its images still as text.

use std::borrow::Cow;

use afterimage_model::message::Message;
use afterimage_model::{Error, Result};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::debezium::{NEW_KEY_HEADER, OLD_KEY_HEADER};
use crate::encoding::not_utf8;
use crate::json::members;
use crate::names::excerpt;

/// A key or a value, with or without the `schema` and `payload` wrapping.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub schema: Option<&'a str>,
    pub payload: &'a str,
}

pub enum Content<'a> {
    /// A tombstone, or a message that holds no row.
    Nothing,
    Begin(String, Option<Timestamp>),
    End,
    Row(Envelope<'a>),
}

#[derive(Deserialize)]
pub struct Envelope<'a> {
    #[serde(skip)]
    pub schema: Option<&'a str>,
    #[serde(borrow)]
    pub before: Option<&'a RawValue>,
    #[serde(borrow)]
    pub after: Option<&'a RawValue>,
    #[serde(borrow)]
    pub source: Source<'a>,
    #[serde(borrow)]
    pub op: Cow<'a, str>,
}

#[derive(Deserialize)]
pub struct Source<'a> {
    #[serde(borrow, default)]
    pub connector: Cow<'a, str>,
    db: Option<String>,
    schema: Option<String>,
    pub table: Option<String>,
    ts_ms: Option<i64>,
    old_key: Option<String>,
    partial: Option<bool>,
}

#[derive(Deserialize)]
struct Boundary {
    status: String,
    id: String,
    ts_ms: Option<i64>,
}

impl<'a> Document<'a> {
    pub fn unwrap(json: &'a str) -> serde_json::Result<Self> {
        let (schema, payload) = match &members(json)?[..] {
            [(a, schema), (b, payload)] | [(b, payload), (a, schema)]
                if a == "schema" && b == "payload" =>
            {
                (Some(*schema).filter(|schema| *schema != "null"), *payload)
            }
            [(name, payload)] if name == "payload" => (None, *payload),
            _ => (None, json),
        };
        // If the payload is not an object or null, this is a key with columns of those names.
        let is_wrapped = payload.starts_with('{') || payload == "null";
        Ok(if is_wrapped { Self { schema, payload } } else { Self { schema: None, payload: json } })
    }

    /// `None` for a key that another converter wrote, such as `Struct{id=1}`.
    pub fn key(bytes: &'a [u8]) -> Option<Self> {
        Self::unwrap(str::from_utf8(bytes).ok()?).ok().filter(|key| key.payload != "null")
    }
}

impl<'a> Content<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(body).map_err(not_utf8)?;
        Self::from_json(text.trim_ascii()).map_err(|error| {
            Error::new(format!("{} is not a Debezium message: {error}", excerpt(text)))
                .with_cause(error)
                .fix(
                    "check the source and --from-format; messages need their whole envelope, \
                 as Kafka Connect's JsonConverter writes it",
                )
        })
    }

    fn from_json(json: &'a str) -> serde_json::Result<Self> {
        if matches!(json, "" | "null") {
            return Ok(Self::Nothing);
        }
        // The commonest shape needs only this one pass.
        if json.starts_with(r#"{"before""#) {
            return serde_json::from_str(json).map(Self::Row);
        }
        let Document { schema, payload } = Document::unwrap(json)?;
        if payload == "null" {
            return Ok(Self::Nothing);
        }
        let error = match serde_json::from_str(payload) {
            Ok(envelope) => return Ok(Self::Row(Envelope { schema, ..envelope })),
            Err(error) => error,
        };
        match serde_json::from_str(payload) {
            Ok(Boundary { status, id, ts_ms }) if status == "BEGIN" => {
                return Ok(Self::Begin(id, instant(ts_ms)));
            }
            Ok(Boundary { status, .. }) if status == "END" => return Ok(Self::End),
            _ => {}
        }
        let members = members(payload)?;
        let has = |wanted| members.iter().any(|(name, _)| name == wanted);
        let is_heartbeat = members.len() == 1 && has("ts_ms");
        let is_schema_change = has("ddl") && has("source") && !has("op");
        if is_heartbeat || is_schema_change { Ok(Self::Nothing) } else { Err(error) }
    }
}

impl Envelope<'_> {
    /// The key that the row had, if this is either half of a key change.
    pub fn old_key<'m>(&'m self, message: &Message<'m>) -> Option<Document<'m>> {
        let header = |wanted| message.headers.iter().find(|(name, _)| name == wanted);
        let from_headers = || match &*self.op {
            "d" => header(NEW_KEY_HEADER).and(message.key),
            "c" => header(OLD_KEY_HEADER).map(|(_, key)| &key[..]),
            _ => None,
        };
        Document::key(self.source.old_key.as_deref().map(str::as_bytes).or_else(from_headers)?)
    }
}

impl Source<'_> {
    /// The table's schema or, for a connector such as MySQL's that has none, its database.
    pub fn schema(&self) -> &str {
        self.schema.as_deref().or(self.db.as_deref()).unwrap_or_default()
    }

    /// Whether our own writer says that the change lacks values.
    pub fn is_partial(&self) -> bool {
        self.old_key.is_some() || self.partial == Some(true)
    }

    pub fn committed_at(&self) -> Option<Timestamp> {
        instant(self.ts_ms)
    }
}

fn instant(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds.filter(|&count| count != 0)?).ok()
}
