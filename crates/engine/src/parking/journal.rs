//! All that was taken since the last commit, so that it can be applied again without what was
//! refused. It moves to a temporary file when it grows large.

use std::io::{BufRead, BufReader, Seek, Write};
use std::sync::Arc;

use afterimage_model::{Cell, Change, Envelope, Event, Operation, Result, Row, Table, Transaction};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::{Line, scratch_failure};
use crate::queue::Chunk;

const MEMORY_BYTES: usize = 8 * 1024 * 1024;

pub(super) struct Journal {
    file: SpooledTempFile,
    /// Definitions stay in memory, where targets know them by their addresses.
    tables: Vec<Arc<Table>>,
    definitions: Vec<Event>,
    length: u64,
}

pub(super) enum Item {
    Event(Event),
    Unreadable(Line),
}

#[derive(Serialize, Deserialize)]
enum Stored<Text> {
    Definition(usize),
    Begin(Transaction),
    Change(usize, Operation, Vec<StoredCell<Text>>, Vec<StoredCell<Text>>, bool, Option<Envelope>),
    End,
    Unreadable(Box<Line>),
}

#[derive(Serialize, Deserialize)]
enum StoredCell<Text> {
    Absent,
    Null,
    #[serde(rename = "")]
    Value(Text),
}

impl Journal {
    pub fn new() -> Self {
        let file = SpooledTempFile::new(MEMORY_BYTES);
        Self { file, tables: Vec::new(), definitions: Vec::new(), length: 0 }
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        let unreadable =
            chunk.unreadable.iter().map(|line| Stored::Unreadable(line.clone().into()));
        let items: Vec<_> =
            chunk.events.iter().map(|it| self.store(it)).chain(unreadable).collect();
        let mut text = Vec::with_capacity(chunk.bytes);
        for item in &items {
            serde_json::to_writer(&mut text, item).map_err(scratch_failure)?;
            text.push(b'\n');
        }
        self.length += items.len() as u64;
        self.file.seek(std::io::SeekFrom::End(0)).map_err(scratch_failure)?;
        self.file.write_all(&text).map_err(scratch_failure)
    }

    fn store<'e>(&mut self, event: &'e Event) -> Stored<&'e str> {
        match event {
            Event::Begin(transaction) => Stored::Begin(transaction.clone()),
            Event::End => Stored::End,
            Event::Change(Change { table, operation, before, after, whole_row, envelope }) => {
                let known = self.tables.iter().rposition(|known| Arc::ptr_eq(known, table));
                let position = known.unwrap_or_else(|| {
                    self.tables.push(table.clone());
                    self.tables.len() - 1
                });
                Stored::Change(
                    position,
                    *operation,
                    store_row(before),
                    store_row(after),
                    *whole_row,
                    Some(envelope).filter(|it| !it.is_blank()).cloned(),
                )
            }
            Event::Create(..) | Event::Alter(_) | Event::Drop(_) => {
                self.definitions.push(event.clone());
                Stored::Definition(self.definitions.len() - 1)
            }
        }
    }

    /// Each item with its position.
    pub fn items(&mut self) -> Result<impl Iterator<Item = Result<(u64, Item)>>> {
        self.file.rewind().map_err(scratch_failure)?;
        let Self { file, tables, definitions, .. } = self;
        let restore = |stored| match stored {
            Stored::Definition(position) => Item::Event(Event::clone(&definitions[position])),
            Stored::Begin(transaction) => Item::Event(Event::Begin(transaction)),
            Stored::End => Item::Event(Event::End),
            Stored::Change(table, operation, before, after, whole_row, envelope) => {
                let (table, before, after) = (Arc::clone(&tables[table]), row(before), row(after));
                let mut change = Change::new(table, operation, before, after, whole_row);
                change.envelope = envelope.unwrap_or_default();
                Item::Event(Event::Change(change))
            }
            Stored::Unreadable(line) => Item::Unreadable(*line),
        };
        Ok((0..).zip(BufReader::new(file).lines()).map(move |(position, text)| {
            let stored = serde_json::from_str(&text.map_err(scratch_failure)?);
            Ok((position, restore(stored.map_err(scratch_failure)?)))
        }))
    }
}

fn store_row(row: &Row) -> Vec<StoredCell<&str>> {
    let cells = row.cells().map(|cell| match cell {
        Cell::Absent => StoredCell::Absent,
        Cell::Null => StoredCell::Null,
        Cell::Value(text) => StoredCell::Value(text),
    });
    cells.collect()
}

fn row(cells: Vec<StoredCell<String>>) -> Row {
    let cells = cells.iter().map(|cell| match cell {
        StoredCell::Absent => Cell::Absent,
        StoredCell::Null => Cell::Null,
        StoredCell::Value(text) => Cell::Value(text),
    });
    cells.collect()
}
