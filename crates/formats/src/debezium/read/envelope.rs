//! A message taken apart, with its images still as text.

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_model::message::Message;
use afterimage_model::{Error, Result};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::connect::ConnectField;
use crate::debezium::settings::READ_FLATTENED;
use crate::debezium::{NEW_KEY_HEADER, OLD_KEY_HEADER};
use crate::encoding::not_utf8;
use crate::json::{self, Members, members};
use crate::names::excerpt;

/// A message in JSON. One that came in Avro has its schemas beside it.
#[derive(Clone, Default)]
pub struct Input<'a> {
    pub message: Message<'a>,
    pub key_schema: Option<Arc<ConnectField>>,
    pub value_schema: Option<Arc<ConnectField>>,
}

/// A key or a value, with or without the `schema` and `payload` wrapping.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub schema: Option<&'a str>,
    pub payload: &'a str,
}

pub enum Content<'a> {
    /// A heartbeat, or another message that holds no row.
    Nothing,
    Tombstone,
    Begin(String, Option<Timestamp>),
    End,
    Row(Box<Envelope<'a>>),
    /// An object that is none of those, with the reason why it is no envelope.
    Other(Document<'a>, serde_json::Error),
}

#[derive(Default, Deserialize)]
pub struct Envelope<'a> {
    #[serde(skip)]
    pub schema: Option<&'a str>,
    /// It was made of a flattened row, whose image also holds the transform's own fields.
    #[serde(skip)]
    pub is_flattened: bool,
    #[serde(borrow)]
    pub before: Option<Raw<'a>>,
    #[serde(borrow)]
    pub after: Option<Raw<'a>>,
    #[serde(borrow)]
    pub source: Source<'a>,
    /// Empty for a flattened row that does not say.
    #[serde(borrow)]
    pub op: Cow<'a, str>,
}

/// A value as it was written.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "&'a RawValue", bound(deserialize = "'de: 'a"))]
pub struct Raw<'a>(pub &'a str);

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Source<'a> {
    pub connector: Option<json::Text<'a>>,
    /// The server, as the connector's `topic.prefix` names it.
    pub name: Option<Raw<'a>>,
    pub db: Option<json::Text<'a>>,
    pub schema: Option<json::Text<'a>>,
    pub table: Option<json::Text<'a>>,
    pub ts_ms: Option<Raw<'a>>,
    pub snapshot: Option<Raw<'a>>,
    #[serde(rename = "txId")]
    pub tx_id: Option<Raw<'a>>,
    // PostgreSQL's place in its log.
    pub lsn: Option<Raw<'a>>,
    // MySQL's.
    pub gtid: Option<Raw<'a>>,
    pub file: Option<Raw<'a>>,
    pub pos: Option<Raw<'a>>,
    pub row: Option<Raw<'a>>,
    // SQL Server's and Db2's.
    pub commit_lsn: Option<Raw<'a>>,
    pub change_lsn: Option<Raw<'a>>,
    pub event_serial_no: Option<Raw<'a>>,
    // Oracle's.
    pub scn: Option<Raw<'a>>,
    pub rs_id: Option<Raw<'a>>,
    pub ssn: Option<Raw<'a>>,
    pub lcr_position: Option<Raw<'a>>,
    // Our own writer's.
    pub old_key: Option<String>,
    pub partial: Option<bool>,
}

impl<'a> From<&'a RawValue> for Raw<'a> {
    fn from(value: &'a RawValue) -> Self {
        Self(value.get())
    }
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
                .fix("check the source and --from-format")
        })
    }

    fn from_json(json: &'a str) -> serde_json::Result<Self> {
        if matches!(json, "" | "null") {
            return Ok(Self::Tombstone);
        }
        // The commonest shape needs only this one pass.
        if json.starts_with(r#"{"before""#)
            && let Ok(envelope) = serde_json::from_str(json)
        {
            return Ok(Self::Row(envelope));
        }
        let document @ Document { schema, payload } = Document::unwrap(json)?;
        if payload == "null" {
            return Ok(Self::Tombstone);
        }
        let error = match serde_json::from_str(payload) {
            Ok(envelope) => return Ok(Self::Row(Envelope { schema, ..envelope }.into())),
            Err(error) => error,
        };
        let members = members(payload)?;
        let has = |name| member(&members, name).is_some();
        let has_source = member(&members, "source").is_some_and(|it| it.starts_with('{'));
        let is_heartbeat = members.len() == 1 && has("ts_ms");
        if is_heartbeat || (has("ddl") && has_source && !has("op")) {
            Ok(Self::Nothing)
        } else if has("op") && has_source && (has("before") || has("after")) {
            Err(error)
        } else {
            Ok(Self::boundary(&members).unwrap_or(Self::Other(document, error)))
        }
    }

    /// A flattened row may have a `status` and an `id` too, so the other members count as well.
    fn boundary(members: &Members) -> Option<Self> {
        const OWN: [&str; 7] =
            ["status", "id", "ts_ms", "ts_us", "ts_ns", "event_count", "data_collections"];
        let has = |name| member(members, name).is_some();
        let has_no_others =
            members.len() > 2 && members.iter().all(|(name, _)| OWN.contains(&&**name));
        let id = json::string(member(members, "id")?)?;
        match member(members, "status")? {
            _ if !(has_no_others || has("event_count") && has("data_collections")) => None,
            "\"BEGIN\"" => Some(Self::Begin(id.into(), member(members, "ts_ms").and_then(instant))),
            "\"END\"" => Some(Self::End),
            _ => None,
        }
    }
}

/// The error for an object that is not known to be a flattened row.
pub fn no_envelope(document: Document, reason: serde_json::Error) -> Error {
    Error::new(format!("{} is not a Debezium message: {reason}", excerpt(document.payload)))
        .with_cause(reason)
        .fix(format!(
            "check the source and --from-format; messages need their whole envelope, or else {}=true",
            READ_FLATTENED.key
        ))
}

pub fn member<'a>(members: &Members<'a>, wanted: &str) -> Option<&'a str> {
    members.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value)
}

pub fn header<'m>(message: &Message<'m>, wanted: &str) -> Option<&'m [u8]> {
    message.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| &value[..])
}

impl Envelope<'_> {
    /// The key that the row had, if this is either half of a key change.
    pub fn old_key<'m>(&'m self, message: &Message<'m>) -> Option<Document<'m>> {
        let from_headers = || match &*self.op {
            "d" => header(message, NEW_KEY_HEADER).and(message.key),
            "c" | "" => header(message, OLD_KEY_HEADER),
            _ => None,
        };
        Document::key(self.source.old_key.as_deref().map(str::as_bytes).or_else(from_headers)?)
    }

    /// The members of an image, which has none if it is null.
    pub fn row<'a>(&self, image: Option<Raw<'a>>) -> Result<Members<'a>> {
        let mut row = image.map_or(Ok(Vec::new()), |Raw(json)| parse_row(json))?;
        if self.is_flattened {
            row.retain(|(name, _)| !super::flattened::is_added(name));
        }
        Ok(row)
    }
}

pub fn parse_row(json: &str) -> Result<Members<'_>> {
    members(json).map_err(|error| {
        Error::new(format!("{} is no row: {error}", excerpt(json)))
            .with_cause(error)
            .fix("check what wrote the message")
    })
}

impl Source<'_> {
    /// The table's schema or, for a connector such as MySQL's that has none, its database.
    pub fn schema(&self) -> &str {
        self.schema.as_ref().or(self.db.as_ref()).map_or("", |it| &it.0)
    }

    /// The database, if the table has a schema within it.
    pub fn database(&self) -> Option<&str> {
        self.schema.as_ref().and(self.db.as_ref()).map(|it| &*it.0)
    }

    /// Whether our own writer says that the change lacks values.
    pub fn is_partial(&self) -> bool {
        self.old_key.is_some() || self.partial == Some(true)
    }

    pub fn committed_at(&self) -> Option<Timestamp> {
        instant(self.ts_ms?.0)
    }
}

/// Some producers put the number in a string.
fn instant(milliseconds: &str) -> Option<Timestamp> {
    let count = milliseconds.trim_matches('"').parse().ok();
    Timestamp::from_millisecond(count.filter(|&count| count != 0)?).ok()
}
