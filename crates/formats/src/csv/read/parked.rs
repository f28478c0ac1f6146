//! A parked row: its line of the file, and a header with all that the rest of the file said of it.

use std::io::Cursor;

use afterimage_model::message::{Decoder, Header, Message};
use afterimage_model::{Error, Event, Result, TableName, Transaction};
use afterimage_settings::Settings;
use serde::{Deserialize, Serialize};

use super::columns::ColumnIndex;
use super::record::Record;
use super::records::{Dialect, Records};
use super::rows::RowMaker;
use super::table::FileTable;
use super::text::Text;
use super::value::Conventions;
use crate::Schemas;

const CONTEXT_HEADER: &str = "afterimage.csv";

/// It has no types, so that a row can be replayed once its column's type has been corrected.
#[derive(Serialize, Deserialize)]
pub struct Context {
    pub table: TableName,
    pub dialect: Dialect,
    /// The column of each of the header's fields.
    pub names: Vec<String>,
    /// One for each field that a row must have.
    pub conventions: Vec<Conventions>,
}

impl Context {
    pub fn to_header(&self) -> Header {
        (CONTEXT_HEADER.to_owned(), serde_json::to_vec(self).expect("it holds only plain values"))
    }
}

pub fn is_parked_row(message: Message) -> bool {
    context_of(message).is_some()
}

fn context_of(message: Message<'_>) -> Option<&[u8]> {
    message.headers.iter().find(|(name, _)| name == CONTEXT_HEADER).map(|(_, value)| &**value)
}

pub struct ParkedRowDecoder {
    settings: Settings,
    schemas: Schemas,
    /// The latest context, as it came and as it was prepared.
    latest: Option<(Vec<u8>, Context, RowMaker)>,
}

impl ParkedRowDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Self {
        Self { settings: settings.clone(), schemas: schemas.clone(), latest: None }
    }

    fn prepare(&self, stored: &[u8]) -> Result<(Vec<u8>, Context, RowMaker)> {
        let context: Context = serde_json::from_slice(stored).map_err(|error| {
            Error::new(format!("the header {CONTEXT_HEADER} is damaged: {error}"))
                .fix("discard the message, and load its row from a file")
        })?;
        let table = FileTable::named(context.table.clone(), &self.schemas)?;
        let columns = ColumnIndex::new(&table.columns);
        let current = |name: &String| columns.find(name).unwrap_or(name).to_owned();
        let names: Vec<_> = context.names.iter().map(current).collect();
        let rows = RowMaker::new(&self.settings, &table, &names, context.dialect.delimiter)?;
        Ok((stored.to_vec(), context, rows))
    }
}

impl Decoder for ParkedRowDecoder {
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let stored = context_of(message).ok_or_else(|| {
            Error::usage("CSV is read from files, and not from messages")
                .fix("name a CSV file, a folder of them, or - as the source")
        })?;
        let latest = self.latest.take().filter(|(latest, ..)| latest == stored);
        let latest = latest.map_or_else(|| self.prepare(stored), Ok)?;
        let (_, context, rows) = self.latest.insert(latest);

        let decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let text = Text::new(Box::new(Cursor::new(message.body.to_vec())), decoder);
        let mut records = Records::new(text, context.dialect, usize::MAX);
        events.push(Event::Begin(Transaction::default()));
        while let Some(record) = records.read(Record::default())? {
            record.check_quoting()?;
            events.push(Event::Change(rows.insert(&record, &context.conventions)?));
        }
        events.push(Event::End);
        Ok(())
    }
}
