//! Everything that was taken since the last commit, so that it can be applied again without the
//! transactions that the target rejected.

use std::sync::Arc;

use afterimage_model::message::RecordMetadata;
use afterimage_model::place::SourcePlace;
use afterimage_model::{Cell, Change, Envelope, Event, Operation, Result, Row, Table, Transaction};
use serde::{Deserialize, Serialize};

use super::line::{Line, damaged};
use crate::spool::Spool;
use crate::to_json;

#[derive(Default)]
pub(crate) struct Journal {
    spool: Spool,
    /// Definitions stay in memory, because targets recognise one by the address of its `Arc`.
    tables: Vec<Arc<Table>>,
    definitions: Vec<Event>,
    length: u64,
}

pub(super) enum JournalItem {
    Event(Event),
    /// Part of a record that the reading thread has made, of what it could not decode or transform.
    Line(Line),
}

/// The heading of an item in the spool. A `usize` is a position in one of the journal's lists.
#[derive(Serialize, Deserialize)]
enum Spooled<'a> {
    Definition(usize),
    Begin(Transaction),
    Change(usize, Operation, #[serde(borrow)] [SpooledRow<'a>; 2], bool, SpooledEnvelope),
    End,
    /// The body is the line's JSON.
    Line,
}

/// An absent cell is `None`, and a null is `Some(None)`.
type SpooledRow<'a> = Vec<Option<Option<&'a str>>>;
type SpooledEnvelope =
    (Envelope, Option<Arc<RecordMetadata>>, Option<Arc<str>>, Option<Box<SourcePlace>>);

impl Journal {
    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn memory_bytes(&self) -> usize {
        self.spool.memory_bytes()
    }

    pub fn add(&mut self, event: &Event) -> Result<()> {
        let heading = self.heading(event);
        self.length += 1;
        self.spool.push(&heading, &[])
    }

    pub fn add_line(&mut self, line: &Line) -> Result<()> {
        self.length += 1;
        self.spool.push(&Spooled::Line, to_json(line).as_bytes())
    }

    pub fn clear(&mut self) {
        self.spool.truncate(0);
        self.tables.clear();
        self.definitions.clear();
        self.length = 0;
    }

    fn heading<'e>(&mut self, event: &'e Event) -> Spooled<'e> {
        match event {
            Event::Begin(transaction) => Spooled::Begin(transaction.clone()),
            Event::End => Spooled::End,
            Event::Change(Change { table, operation, before, after, whole_row, envelope }) => {
                let known = self.tables.iter().rposition(|known| Arc::ptr_eq(known, table));
                let table = known.unwrap_or_else(|| {
                    self.tables.push(table.clone());
                    self.tables.len() - 1
                });
                let rows = [before, after].map(spooled_row);
                let Envelope { metadata, place, source, .. } = envelope.clone();
                let envelope = (envelope.clone(), metadata, place, source);
                Spooled::Change(table, *operation, rows, *whole_row, envelope)
            }
            Event::Create(..)
            | Event::Alter(_)
            | Event::Drop(_)
            | Event::Load(..)
            | Event::Cascade(_) => {
                self.definitions.push(event.clone());
                Spooled::Definition(self.definitions.len() - 1)
            }
        }
    }

    /// Each item with its position.
    pub(super) fn items(&mut self) -> Result<impl Iterator<Item = Result<(u64, JournalItem)>>> {
        let Self { spool, tables, definitions, .. } = self;
        let restore = |(heading, body): (Spooled, &[u8])| {
            Ok(JournalItem::Event(match heading {
                Spooled::Definition(position) => definitions[position].clone(),
                Spooled::Begin(transaction) => Event::Begin(transaction),
                Spooled::End => Event::End,
                Spooled::Change(table, operation, rows, whole_row, spooled) => {
                    let (envelope, metadata, place, source) = spooled;
                    let envelope = Envelope { metadata, place, source, ..envelope };
                    let (table, [before, after]) = (tables[table].clone(), rows.map(restored_row));
                    Event::Change(Change { table, operation, before, after, whole_row, envelope })
                }
                Spooled::Line => {
                    return serde_json::from_slice(body).map(JournalItem::Line).map_err(damaged);
                }
            }))
        };
        let mut reader = spool.reader()?;
        let items =
            std::iter::from_fn(move || Some(reader.next_record().transpose()?.and_then(restore)));
        Ok((0..).zip(items).map(|(position, item)| Ok((position, item?))))
    }
}

fn spooled_row(row: &Row) -> SpooledRow<'_> {
    row.cells().map(|cell| (!cell.is_absent()).then(|| cell.value())).collect()
}

fn restored_row(cells: SpooledRow) -> Row {
    let cell =
        |it: Option<Option<_>>| it.map_or(Cell::Absent, |it| it.map_or(Cell::Null, Cell::Value));
    cells.into_iter().map(cell).collect()
}

#[cfg(test)]
mod tests {
    use afterimage_model::{Address, Column, MessageKey, Origin, TableName, Topic, Type};
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn events_come_back_as_they_were_added() {
        let table = Arc::new(Table::new(
            TableName::new("", "part"),
            Vec::from(["a", "b", "c", "d"].map(|it| Column::new(it, Type::Text(None)))),
            vec![0],
            Timestamp::UNIX_EPOCH,
        ));
        let row = Row::from_iter([Cell::Value("é"), Cell::Absent, Cell::Null, Cell::Value("")]);
        let address = Address {
            source: Some(table.name.clone().into()),
            topic: Some(Topic { name: "parts".into(), partition: Some(2) }.into()),
            key: MessageKey::Given("k".into()),
            ..Address::default()
        };
        let metadata = Some(RecordMetadata { offset: Some(9), ..Default::default() }.into());
        let envelope = Envelope {
            position: 3,
            address: Some(address.into()),
            metadata,
            ..Envelope::default()
        };
        let transaction = Transaction {
            id: Some("7".into()),
            committed_at: Some(Timestamp::now()),
            bulk: false,
            origin: Some(Origin { user: "ada".into(), ..Origin::default() }.into()),
        };
        let events = vec![
            Event::Begin(transaction),
            Event::Change(Change { envelope, ..Change::insert(table.clone(), row) }),
            Event::End,
            Event::Drop(table),
        ];
        let mut journal = Journal::default();
        events.iter().for_each(|event| journal.add(event).unwrap());
        let read = journal.items().unwrap().map(|item| match item.unwrap() {
            (position, JournalItem::Event(event)) => (position, event),
            (_, JournalItem::Line(_)) => panic!("only events were added"),
        });
        assert_eq!(Vec::from_iter(read), Vec::from_iter((0..).zip(events)));
    }
}
