//! Reads messages into events.
//!
//! A key change comes as a delete and a create. If the create lacks large values, only the row
//! that the delete would destroy has them. So such a delete is provisional, and the create takes
//! its place as an update. Nothing is remembered here between the two, so a restart loses nothing.

mod connect;
mod envelope;
mod row;
mod value;

use afterimage_model::message::{Decoder, Message, Part, Role, Stage};
use afterimage_model::{Event, Result, Transaction};
use afterimage_settings::Settings;
use memchr::memmem;

use crate::Schemas;
use envelope::{Content, Envelope};
use row::ChangeDecoder;

pub struct DebeziumDecoder {
    rows: ChangeDecoder,
    /// Between a BEGIN and its END. Any other row is a transaction by itself.
    in_transaction: bool,
}

pub fn recognises(message: Message) -> bool {
    let names = ["\"op\"", "\"ts_ms\"", "\"event_count\""];
    names.iter().any(|name| mentions(message, name)) && Content::parse(message.body).is_ok()
}

fn mentions(message: Message, text: &str) -> bool {
    memmem::find(message.body, text.as_bytes()).is_some()
}

impl DebeziumDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        Ok(Self { rows: ChangeDecoder::new(settings, schemas)?, in_transaction: false })
    }

    fn end(&mut self, events: &mut Vec<Event>) {
        if std::mem::take(&mut self.in_transaction) {
            events.push(Event::End);
        }
    }
}

impl Decoder for DebeziumDecoder {
    fn part(&mut self, message: Message) -> Result<Part> {
        let is_ordinary = message.headers.is_empty()
            && mentions(message, "\"op\":")
            && !mentions(message, "\"old_key\":");
        if is_ordinary {
            return Ok(Part::Unmarked(Role::Ordinary));
        }
        Ok(match Content::parse(message.body)? {
            Content::Begin(batch, _) => Part::Split {
                thread: String::new(),
                id: None,
                batch,
                number: None,
                stage: Stage::First,
            },
            Content::End => Part::Unmarked(Role::Last),
            Content::Nothing => Part::Unmarked(Role::Empty),
            Content::Row(envelope) => Part::Unmarked(role(&envelope, &message)?),
        })
    }

    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        match Content::parse(message.body)? {
            Content::Nothing => {}
            // PostgreSQL's logical messages belong to no table.
            Content::Row(envelope) if envelope.op == "m" => {}
            Content::Begin(id, committed_at) => {
                self.end(events);
                self.in_transaction = true;
                events.push(Event::Begin(Transaction {
                    id: Some(id),
                    committed_at,
                    ..Transaction::default()
                }));
            }
            Content::End => self.end(events),
            Content::Row(envelope) => {
                let change = Event::Change(self.rows.change(&envelope, &message)?);
                if self.in_transaction {
                    events.push(change);
                } else {
                    let (committed_at, bulk) = (envelope.source.committed_at(), envelope.op == "r");
                    let begin =
                        Event::Begin(Transaction { committed_at, bulk, ..Transaction::default() });
                    events.extend([begin, change, Event::End]);
                }
            }
        }
        Ok(())
    }
}

fn role(envelope: &Envelope, message: &Message) -> Result<Role> {
    let Some(old_key) = envelope.old_key(message) else { return Ok(Role::Ordinary) };
    let source = &envelope.source;
    // A header's JSON may be spaced otherwise than a key's.
    let row = format!(
        "{:?}",
        (source.schema(), &source.table, crate::json::members(old_key.payload).ok())
    );
    let is_partial = row::lacks_values(envelope, &row::object(envelope.after)?);
    Ok(match &*envelope.op {
        "d" => Role::Provisional { row, needs_successor: source.is_partial() },
        "c" if is_partial => Role::Superseding(row),
        _ => Role::Ordinary,
    })
}
