//! Reads messages into events.
//!
//! `avro` turns a message in Avro into JSON. `envelope` takes that apart, and `flattened` gives an
//! envelope to a row that has none. `row` makes a change of it, whose `image`s are read `value` by
//! value: as the message's `connect` schema says, or else by `assumptions` about the producer.

mod assumptions;
mod avro;
mod columns;
mod connect;
mod connector;
mod envelope;
mod flattened;
mod history;
mod image;
mod key_change;
mod position;
mod row;
mod tombstones;
mod value;

use std::collections::HashSet;

use afterimage_model::message::{Decoder, DecoderState, Message, Part, Role, Stage};
use afterimage_model::{Error, Event, Result, TableName, Transaction};
use afterimage_settings::Settings;
use memchr::memmem;
use tracing::warn;

use crate::Schemas;
use crate::names::excerpt;
use avro::AvroReader;
pub use avro::{is_avro, is_framed};
use connect::SchemaCache;
use envelope::{Content, Document, Input};
use flattened::Flattening;
use key_change::KeyChanges;
use row::{ChangeDecoder, Decoded};
use tombstones::Tombstones;

pub struct DebeziumDecoder {
    avro: Option<AvroReader>,
    json: JsonDecoder,
}

struct JsonDecoder {
    rows: ChangeDecoder,
    flattening: Flattening,
    key_changes: KeyChanges,
    tombstones: Tombstones,
    schemas: Schemas,
    /// The topics that the user has been told have a tombstone before any row.
    unknown_topics: HashSet<String>,
    /// Between a BEGIN and its END. Any other row is a transaction by itself.
    in_transaction: bool,
}

pub fn recognises(message: Message) -> bool {
    let names = ["\"op\"", "\"ts_ms\"", "\"event_count\"", "\"__", ".Value\""];
    if message.headers.is_empty() && !names.iter().any(|name| mentions(message, name)) {
        return false;
    }
    match Content::parse(message.body) {
        Ok(Content::Other(document, _)) => {
            let schema = SchemaCache::default().get(document.schema).ok().flatten();
            flattened::is_marked(
                document,
                schema.as_ref().and_then(|it| it.name.as_deref()),
                &message,
            )
        }
        Ok(_) => true,
        // The decoder can say what is wrong with its envelope.
        Err(_) => {
            let names = ["\"op\"", "\"source\"", "\"after\""];
            let is_object = || crate::json::members_of_bytes(message.body).is_ok();
            names.iter().all(|name| mentions(message, name)) && is_object()
        }
    }
}

/// Whether the settings say that the feed is Debezium's JSON, whose rows may not show it.
pub fn is_implied(settings: &Settings, schemas: &Schemas) -> bool {
    Flattening::new(settings).is_given() && schemas.registry.is_none()
}

fn mentions(message: Message, text: &str) -> bool {
    memmem::find(message.body, text.as_bytes()).is_some()
}

impl DebeziumDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let json = JsonDecoder {
            rows: ChangeDecoder::new(settings, schemas)?,
            flattening: Flattening::new(settings),
            key_changes: KeyChanges::default(),
            tombstones: Tombstones::default(),
            schemas: schemas.clone(),
            unknown_topics: HashSet::new(),
            in_transaction: false,
        };
        Ok(Self { avro: None, json })
    }

    pub fn of_avro(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        Ok(Self { avro: Some(AvroReader::new(settings, schemas)), ..Self::new(settings, schemas)? })
    }
}

impl Decoder for DebeziumDecoder {
    fn part(&mut self, message: Message) -> Result<Part> {
        let may_be_ordinary = self.json.key_changes.is_idle() && !key_change::has_headers(&message);
        let input = match &mut self.avro {
            Some(avro) => match may_be_ordinary && avro.is_envelope(message.body)? {
                true => return Ok(Part::Unmarked(Role::Ordinary)),
                false => avro.read(message)?,
            },
            None if may_be_ordinary
                && mentions(message, "\"op\":")
                && !mentions(message, "\"old_key\":") =>
            {
                return Ok(Part::Unmarked(Role::Ordinary));
            }
            None => Input { message, ..Input::default() },
        };
        self.json.part(&input)
    }

    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let input = match &mut self.avro {
            Some(avro) => avro.read(message)?,
            None => Input { message, ..Input::default() },
        };
        self.json.decode(&input, events)
    }

    fn resume(&mut self, state: &DecoderState) -> Result<()> {
        self.json.tombstones.resume(state);
        self.json.rows.history.resume(state)
    }

    fn take_state_changes(&mut self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.json.rows.state_changes)
    }
}

impl JsonDecoder {
    /// Never [`Content::Other`]: that is a flattened row, or an error.
    fn parse<'a>(&mut self, input: &Input<'a>) -> Result<Content<'a>> {
        let message = &input.message;
        let (document, reason) = match Content::parse(message.body)? {
            Content::Other(document, reason) => (document, reason),
            // A row may have just a `status`, an `id` and a time. Debezium's own markers have a count.
            Content::Begin(..) | Content::End
                if self.flattening.is_given() && !mentions(*message, "\"event_count\"") =>
            {
                let document =
                    str::from_utf8(message.body).ok().and_then(|it| Document::unwrap(it).ok());
                let row =
                    document.map(|it| self.flattening.envelope(it, None, message)).transpose()?;
                return Ok(row.map_or(Content::Nothing, |row| Content::Row(row.into())));
            }
            content => return Ok(content),
        };
        let schema = self.rows.schemas.get(document.schema)?.or(input.value_schema.clone());
        let name = schema.as_ref().and_then(|schema| schema.name.as_deref());
        if !self.flattening.is_given() && !flattened::is_marked(document, name, message) {
            return Err(envelope::no_envelope(document, reason));
        }
        Ok(Content::Row(self.flattening.envelope(document, name, message)?.into()))
    }

    fn part(&mut self, input: &Input) -> Result<Part> {
        Ok(Part::Unmarked(match self.parse(input)? {
            Content::Begin(batch, _) => {
                let (thread, stage) = (String::new(), Stage::First);
                return Ok(Part::Split { thread, id: None, batch, number: None, stage });
            }
            Content::End => Role::Last,
            Content::Nothing | Content::Other(..) => Role::Empty,
            Content::Tombstone => self.key_changes.role_of_tombstone(&input.message),
            Content::Row(envelope) => {
                let is_partial = self.rows.lacks_values(&envelope, &envelope.row(envelope.after)?);
                self.key_changes.role_of_row(&envelope, &input.message, is_partial)
            }
        }))
    }

    fn decode(&mut self, input: &Input, events: &mut Vec<Event>) -> Result<()> {
        let message = &input.message;
        match self.parse(input)? {
            Content::Nothing | Content::Other(..) => {}
            // PostgreSQL's logical messages belong to no table.
            Content::Row(envelope) if envelope.op == "m" => {}
            Content::Begin(id, committed_at) => {
                self.end(events);
                self.in_transaction = true;
                let id = Some(id);
                events.push(Event::Begin(Transaction {
                    id,
                    committed_at,
                    ..Transaction::default()
                }));
            }
            Content::End => self.end(events),
            Content::Row(envelope) => {
                let decoded = self.rows.change(&envelope, input)?;
                self.tombstones.note_row(message, envelope.op == "d", &mut self.rows.state_changes);
                let (committed_at, bulk) = (envelope.source.committed_at(), envelope.op == "r");
                self.push(
                    decoded,
                    Transaction { committed_at, bulk, ..Transaction::default() },
                    events,
                );
            }
            Content::Tombstone => {
                if self.tombstones.note_tombstone(message, &mut self.rows.state_changes)
                    && let Some(table) = self.table_of_tombstone(input)?
                {
                    let decoded = self.rows.delete(&table, input)?;
                    self.push(decoded, Transaction::default(), events);
                }
            }
        }
        Ok(())
    }

    /// `alone` is the change's transaction if none is open.
    fn push(&self, (alteration, change): Decoded, alone: Transaction, events: &mut Vec<Event>) {
        events.extend(alteration.map(|it| Event::Alter(it.into())));
        if self.in_transaction {
            events.push(Event::Change(change));
        } else {
            events.extend([Event::Begin(alone), Event::Change(change), Event::End]);
        }
    }

    fn end(&mut self, events: &mut Vec<Event>) {
        if std::mem::take(&mut self.in_transaction) {
            events.push(Event::End);
        }
    }

    /// A tombstone names no table, so it is that of the earlier messages on its topic. `None` if
    /// there were none, and so there is no row to delete.
    fn table_of_tombstone(&mut self, input: &Input) -> Result<Option<TableName>> {
        let (topic, bytes) =
            (tombstones::topic(&input.message), input.message.key.unwrap_or_default());
        let shown = || excerpt(&String::from_utf8_lossy(bytes));
        let document = Document::key(bytes);
        let key = document.map_or(Ok(Vec::new()), |key| envelope::parse_row(key.payload))?;
        let schema = self.rows.schemas.get(document.and_then(|key| key.schema))?;
        let schema = schema.or(input.key_schema.clone());
        let stated = schema.as_ref().and_then(|it| it.name.as_deref()?.strip_suffix(".Key"));
        let stated = stated.map(flattened::table_in);
        let mut tables = self.rows.history.tables_on(topic, &key);
        if tables.len() > 1 {
            let routed = envelope::member(&key, row::ROUTER_FIELD).and_then(crate::json::string);
            let named = routed.map(|it| flattened::table_in(&it)).or(stated.clone());
            if let Some(table) = tables.iter().find(|it| Some(**it) == named.as_ref()) {
                tables = vec![table];
            }
        }
        let fix = "read the topic before compaction takes its deletes";
        match tables[..] {
            [table] if key.is_empty() => {
                return Err(Error::new(format!(
                    "{table}: a tombstone has no delete before it, and its key {} is not an object",
                    shown()
                ))
                .fix(format!("have the producer write keys as it writes values, or {fix}")));
            }
            [table] => return Ok(Some(table.clone())),
            [first, second, ..] => {
                return Err(Error::new(format!(
                    "the tombstone for {} has no delete before it, and could be of {first} or {second}",
                    shown()
                ))
                .fix(format!("give each table a topic of its own, or {fix}")));
            }
            [] => {}
        }
        // A name is only a guess, which must not make a new table at the target.
        let guess = stated.unwrap_or_else(|| flattened::table_in(topic));
        let guess = self.schemas.find(&guess)?.map(|_| guess);
        let table = self.flattening.table.clone().or(guess).filter(|_| !key.is_empty());
        if table.is_none()
            && self.unknown_topics.len() < 100
            && self.unknown_topics.insert(topic.to_owned())
        {
            warn!(
                "the tombstone for {} comes before any row of its table, so it deletes nothing; if \
                 the target was filled in another way, name the table in --schema",
                shown()
            );
        }
        Ok(table)
    }
}
