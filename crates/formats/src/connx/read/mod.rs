//! Reads documents as events. The format marks no transactions, so each change is one.

mod criteria;
mod document;
mod rows;

use std::collections::HashMap;

use afterimage_model::message::{Decoder, Message};
use afterimage_model::{Event, Occupancy, Result, Transaction};
use afterimage_settings::Settings;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use tracing::warn;

use super::COMMITTED;
use crate::Schemas;
use crate::catalog::Catalog;
use crate::names::excerpt;
use document::{Document, Method};
use rows::{ChangeBuilder, Inserted};

pub struct ConnxDecoder {
    catalog: Catalog,
    inserted: HashMap<String, Inserted>,
    warned_about_time: bool,
}

impl ConnxDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let catalog = Catalog::new(settings, schemas)?;
        Ok(Self { catalog, inserted: HashMap::new(), warned_about_time: false })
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
        let document = Document::parse(message.body)?;
        let committed_at = document.committed.and_then(|text| self.time(&text));
        let table = self.catalog.table("", &document.table)?;
        let inserted = match self.inserted.get_mut(&*document.table) {
            Some(inserted) => inserted,
            None => self.inserted.entry(document.table.into_owned()).or_default(),
        };
        let mut rows = ChangeBuilder { table, inserted, committed_at };
        let change = match document.method {
            Method::Insert(fields) => rows.insert(fields)?,
            Method::Update(criteria, fields) => rows.update(&criteria, fields)?,
            Method::Delete(criteria) => rows.delete(&criteria)?,
            Method::Drop => rows.clear()?,
            Method::Create(fields) => {
                events.push(Event::Create(rows.define(fields)?, Occupancy::Any));
                return Ok(());
            }
        };
        let begin = Event::Begin(Transaction { committed_at, ..Transaction::default() });
        events.extend([begin, Event::Change(change), Event::End]);
        Ok(())
    }
}
