//! The lines of a parked record, as stored and as exported.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use afterimage_model::message::{Header, Message, RecordMetadata};
use afterimage_model::{
    Cell, Change, Envelope, Error, Operation, Result, Row, Table, TableName, Transaction,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::transport::Location;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    /// The first of each record.
    Parked(Heading),
    Transaction(Transaction),
    /// The definition that this table's later changes follow.
    Table(Arc<Table>),
    Change(NamedChange),
    Message(RawMessage),
    /// Where a message lies at the source, in place of a content that rules would have hidden.
    Place(String),
}

/// Makes the lines of one record's changes.
#[derive(Default)]
pub(super) struct ChangeLines {
    /// The definitions that the record already holds.
    tables: HashMap<TableName, Arc<Table>>,
}

impl ChangeLines {
    pub fn of(&mut self, change: &Change) -> impl Iterator<Item = Line> + use<> {
        let known = self.tables.insert(change.table.name.clone(), change.table.clone());
        let is_new = !known.is_some_and(|known| Arc::ptr_eq(&known, &change.table));
        let definition = is_new.then(|| Line::Table(change.table.clone()));
        definition.into_iter().chain([Line::Change(NamedChange::new(change))])
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heading {
    pub number: u64,
    pub parked_at: Timestamp,
    pub subject: Subject,
    pub transaction_id: Option<String>,
    pub reason: String,
    pub fix: Option<String>,
    /// Its changes are as the source gave them, so a replay takes them through the rules.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub before_rules: bool,
    /// A reload of these tables met the message, so a replay applies it to no other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_tables: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Transaction,
    /// One row of a bulk load.
    Row,
    /// A message, or the parts of a split batch.
    Message,
}

impl Heading {
    /// Its number is filled in when it is stored.
    pub(crate) fn new(subject: Subject, error: &Error) -> Self {
        Self {
            number: 0,
            parked_at: Timestamp::now(),
            subject,
            transaction_id: None,
            reason: error.message().to_owned(),
            fix: error.remedy().map(ToString::to_string),
            before_rules: false,
            only_tables: Vec::new(),
        }
    }

    /// For a record that holds only a [`Line::Place`]. The error may quote a hidden value too, so it
    /// goes to the log alone.
    pub(crate) fn without_content(subject: Subject, error: &Error, place: &Location) -> Self {
        tracing::warn!("{}", error.on_one_line());
        let what = if subject == Subject::Message { "cannot be read" } else { "fails a rule" };
        let reason =
            format!("{place}: it {what}; only its place is kept, as the rules hide values");
        Self::new(subject, &Error::new(reason).fix("the pipeline's log has the cause"))
    }
}

/// A change with its cells under their column names, so that a person can read it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NamedChange {
    #[serde(flatten)]
    pub name: TableName,
    operation: Operation,
    before: Image,
    after: Image,
    whole_row: bool,
    #[serde(default, skip_serializing_if = "Envelope::is_blank")]
    envelope: Envelope,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    metadata: Option<Arc<RecordMetadata>>,
}

/// An absent cell has no entry.
type Image = BTreeMap<String, Option<String>>;

impl NamedChange {
    pub fn new(change: &Change) -> Self {
        let image = |row: &Row| {
            let cells = change.table.columns.iter().zip(row.cells());
            let sent = cells.filter(|(_, cell)| !cell.is_absent());
            sent.map(|(column, cell)| (column.name.clone(), cell.value().map(String::from)))
                .collect()
        };
        Self {
            name: change.table.name.clone(),
            operation: change.operation,
            before: image(&change.before),
            after: image(&change.after),
            whole_row: change.whole_row,
            envelope: change.envelope.clone(),
            metadata: change.envelope.metadata.clone(),
        }
    }

    pub fn to_change(&self, table: &Arc<Table>) -> Change {
        let row = |image: &Image| {
            let cells = table.columns.iter().map(|column| match image.get(&column.name) {
                None => Cell::Absent,
                Some(value) => value.as_deref().map_or(Cell::Null, Cell::Value),
            });
            cells.collect()
        };
        let Self { operation, whole_row, .. } = *self;
        let (before, after) = (row(&self.before), row(&self.after));
        let mut change = Change::new(table.clone(), operation, before, after, whole_row);
        change.envelope = Envelope { metadata: self.metadata.clone(), ..self.envelope.clone() };
        change
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RawMessage {
    pub place: String,
    key: Option<Bytes>,
    headers: Vec<(String, Bytes)>,
    body: Bytes,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    metadata: Option<RecordMetadata>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Bytes {
    Text(String),
    Binary { base64: String },
}

impl RawMessage {
    pub fn new(message: Message, place: &Location) -> Self {
        let headers = message.headers.iter().map(|(name, value)| (name.clone(), Bytes::new(value)));
        Self {
            place: place.to_string(),
            key: message.key.map(Bytes::new),
            headers: headers.collect(),
            body: Bytes::new(message.body),
            metadata: message.metadata.cloned(),
        }
    }

    pub fn open<T>(&self, read: impl FnOnce(Message) -> Result<T>) -> Result<T> {
        let (key, body) = (self.key.as_ref().map(Bytes::decode).transpose()?, self.body.decode()?);
        let headers = self.headers.iter().map(|(name, value)| Ok((name.clone(), value.decode()?)));
        let headers: Vec<Header> = headers.collect::<Result<_>>()?;
        let metadata = self.metadata.as_ref();
        read(Message { key: key.as_deref(), headers: &headers, metadata, ..body[..].into() })
    }
}

impl Bytes {
    fn new(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::Binary { base64: BASE64_STANDARD.encode(bytes) },
        }
    }

    fn decode(&self) -> Result<Vec<u8>> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Binary { base64 } => BASE64_STANDARD.decode(base64).map_err(damaged),
        }
    }
}

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::new(format!("what is parked is damaged: {why}"))
        .fix("save it with `afterimage parked export`, then discard it")
}

/// Explains a stop under `--on-error park`, where neither the content nor its place can be kept.
pub(crate) fn unparkable(error: Error) -> Error {
    error.at("not parked, since that would keep values which the rules hide")
}
