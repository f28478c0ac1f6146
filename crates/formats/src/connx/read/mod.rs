//! Reads documents as events. The format marks no transactions, so each change is one.

mod adabas;
mod criteria;
mod definition;
mod document;
mod rows;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use afterimage_model::message::{Decoder, DecoderState, Message};
use afterimage_model::{Event, Occupancy, Result, Transaction};
use afterimage_settings::Settings;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use tracing::warn;

use super::COMMITTED;
use crate::Schemas;
use crate::input::limits::check_tables;
use crate::names::excerpt;
use definition::Definition;
use document::{Document, Method};
use rows::{ConnxTable, Context};

/// In the decoder's state, this comes before a table's name.
const STATE_PREFIX: &str = "connx/";

pub struct ConnxDecoder {
    settings: Settings,
    schemas: Schemas,
    tables: HashMap<String, ConnxTable>,
    /// The definitions from earlier runs of the tables that this one has not met.
    stored: HashMap<String, Definition>,
    state_changes: Vec<(String, Option<String>)>,
    warned_about_time: bool,
}

impl ConnxDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Self {
        Self {
            settings: settings.clone(),
            schemas: schemas.clone(),
            tables: HashMap::new(),
            stored: HashMap::new(),
            state_changes: Vec::new(),
            warned_about_time: false,
        }
    }

    /// No row depends on the time, so an odd one does not stop the feed.
    fn time(&mut self, text: &str) -> Option<Timestamp> {
        let time = DateTime::strptime(COMMITTED, text).and_then(|it| Offset::UTC.to_timestamp(it));
        if time.is_err() && !std::mem::replace(&mut self.warned_about_time, true) {
            warn!("committed={} is not like 2026/03/09-17:04:55, so it is not kept", excerpt(text));
        }
        time.ok()
    }
}

impl Decoder for ConnxDecoder {
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let Document { committed, table: name, method } = Document::parse(message.body)?;
        let committed_at = committed.and_then(|text| self.time(&text));
        let at = Context { settings: &self.settings, schemas: &self.schemas, committed_at };
        let count = self.tables.len();
        let table = match self.tables.entry(name.to_string()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                check_tables(count + 1)?;
                let definition = self.stored.remove(&*name).unwrap_or_default();
                new.insert(ConnxTable::new(&name, definition, at)?)
            }
        };
        let change = match method {
            Method::Insert(fields) => Some(table.insert(fields, at)?),
            Method::Update(criteria, fields) => Some(table.update(&criteria, fields, at)?),
            Method::Delete(criteria) => Some(table.delete(&criteria, at)?),
            Method::Create(columns) => {
                events.push(Event::Create(table.create(columns, at)?, Occupancy::Any));
                None
            }
            Method::Drop => {
                events.push(Event::Drop(table.current(at)?));
                self.tables.remove(&*name);
                self.state_changes.push((format!("{STATE_PREFIX}{name}"), None));
                return Ok(());
            }
        };
        if std::mem::take(&mut table.definition.has_changed) {
            let stored = table.definition.stored();
            self.state_changes.push((format!("{STATE_PREFIX}{name}"), Some(stored)));
        }
        if let Some(change) = change {
            events.extend(table.take_widening(&change).map(|it| Event::Alter(it.into())));
            let begin = Event::Begin(Transaction { committed_at, ..Transaction::default() });
            events.extend([begin, Event::Change(change), Event::End]);
        }
        Ok(())
    }

    fn resume(&mut self, state: &DecoderState) -> Result<()> {
        for (key, stored) in state {
            if let Some(name) = key.strip_prefix(STATE_PREFIX) {
                self.stored.insert(name.to_owned(), Definition::parse(stored)?);
            }
        }
        Ok(())
    }

    fn take_state_changes(&mut self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.state_changes)
    }
}
