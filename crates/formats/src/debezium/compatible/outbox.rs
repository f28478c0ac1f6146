//! Debezium's transform `EventRouter`: a new row of an outbox table is an event, whose columns give
//! its topic, its key, its value and its `id` header.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use afterimage_model::message::{Header, MessageSink, Subject};
use afterimage_model::{Error, Result, TableName, TableSelection};
use afterimage_settings::Settings;

use super::connect::{Datum, Schema};
use super::converter::{self, Converter, Serializer};
use super::expansion::{Expanded, expand};
use super::loss::Loss;
use super::output::{Converters, Destination, Output, Record};
use super::settings::{self, OUTBOX, OUTBOX_COLUMNS, OUTBOX_HEADERS, OUTBOX_TOPIC, Payload};

const ROUNDED: Loss = Loss::new(
    "rounds a number in an expanded payload to a double",
    "debezium.outbox_payload=converted keeps the text",
);
const ROLES: [&str; 4] = ["id", "route", "key", "payload"];
/// How many schemas of expanded payloads are kept, so that each is registered once.
const MOST_SHAPES: usize = 64;

pub struct OutboxOptions {
    pub tables: TableSelection,
    topic: String,
    /// By [`ROLES`].
    columns: [String; 4],
    headers: Vec<String>,
    pub payload: Payload,
}

/// The transform, for one table. Its positions are those of fields in a row.
pub struct Outbox {
    row: Schema,
    topic: String,
    route: usize,
    key: (usize, Serializer),
    payload: (usize, Serializer),
    headers: Vec<(String, usize)>,
    /// The converter of payloads that are expanded.
    expanding: Option<Converter>,
    shapes: Vec<Serializer>,
    destinations: HashMap<String, Destination>,
}

impl OutboxOptions {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut columns = ROLES.map(str::to_owned);
        for item in OUTBOX_COLUMNS.default.split(',').chain(settings.list(&OUTBOX_COLUMNS)) {
            let (role, column) = item.split_once('=').unwrap_or_default();
            let at = ROLES.iter().position(|it| *it == role).ok_or_else(|| {
                Error::usage(format!("{} cannot hold {item:?}", OUTBOX_COLUMNS.key))
                    .fix(format!("write ROLE=COLUMN, for some of {}", ROLES.join(", ")))
            })?;
            column.clone_into(&mut columns[at]);
        }
        Ok(Self {
            tables: TableSelection::new(settings.list(&OUTBOX)),
            topic: settings.text(&OUTBOX_TOPIC).to_owned(),
            columns,
            headers: settings::owned_list(settings, &OUTBOX_HEADERS),
            payload: settings.choice(&settings::OUTBOX_PAYLOAD),
        })
    }

    pub fn covers(&self, table: &TableName) -> bool {
        self.tables.includes(table)
    }

    pub fn bind(&self, row: &Schema, converters: &Converters) -> Result<Outbox> {
        let find = |column: &str, setting: &str| {
            row.position_of(column).ok_or_else(|| {
                Error::usage(format!("this outbox has no column {column}"))
                    .fix(format!("name its columns in {setting}"))
            })
        };
        let [id, route, key, payload] =
            self.columns.each_ref().map(|it| find(it, OUTBOX_COLUMNS.key));
        let mut headers = vec![("id".to_owned(), id?)];
        for item in &self.headers {
            let (column, name) = item.split_once(':').unwrap_or((item, item));
            headers.push((name.to_owned(), find(column, OUTBOX_HEADERS.key)?));
        }
        let with = |at: usize, it: &Converter| (at, it.serializer(row.fields()[at].1.clone()));
        let values =
            if self.payload == Payload::Raw { &Converter::Plain } else { &converters.values };
        Ok(Outbox {
            row: row.clone(),
            topic: self.topic.clone(),
            route: route?,
            key: with(key?, &converters.keys),
            payload: with(payload?, values),
            headers,
            expanding: (self.payload == Payload::Expanded).then(|| values.clone()),
            shapes: Vec::new(),
            destinations: HashMap::new(),
        })
    }
}

impl Outbox {
    pub fn send(
        &mut self,
        row: &Datum,
        (table, subject): (&TableName, Subject),
        headers: &mut Vec<Header>,
        (output, sink): (&mut Output, &mut dyn MessageSink),
        lose: &mut dyn FnMut(&str, Loss) -> Result<()>,
    ) -> Result<()> {
        let text_of = |at: usize| converter::header(&self.row.fields()[at].1, row.member(at));
        if *row.member(self.route) == Datum::Null {
            let column = &self.row.fields()[self.route].0;
            return Err(Error::rejected(format!(
                "its {column} is NULL, so the event has no topic"
            ))
            .fix("make the column NOT NULL; --on-error park sets this event aside"));
        }
        let topic = self.topic.replace('*', &String::from_utf8_lossy(&text_of(self.route)));
        let destination = match self.destinations.entry(topic) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let destination = Destination::named(new.key(), table, sink)?;
                new.insert(destination)
            }
        };
        headers.extend(self.headers.iter().map(|(name, at)| (name.clone(), text_of(*at))));

        let payload = row.member(self.payload.0);
        let expanded = match (&self.expanding, payload) {
            (Some(converter), Datum::Text(text)) => expand(text).map(|it| (converter, it)),
            _ => None,
        };
        let value = match &expanded {
            Some((converter, Expanded { schema, datum, is_rounded })) => {
                if *is_rounded {
                    lose(&self.row.fields()[self.payload.0].0, ROUNDED)?;
                }
                let known = self.shapes.iter().position(|it| it.schema == *schema);
                let at = known.unwrap_or_else(|| {
                    self.shapes.truncate(MOST_SHAPES - 1);
                    self.shapes.push(converter.serializer(schema.clone()));
                    self.shapes.len() - 1
                });
                (&mut self.shapes[at], datum)
            }
            None => (&mut self.payload.1, payload),
        };
        let key = Some((&mut self.key.1, row.member(self.key.0)));
        output.send(Record { key, value: Some(value), headers, subject }, destination, sink)
    }
}
