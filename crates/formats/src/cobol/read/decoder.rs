//! Reads a broker's messages, each of which holds whole records, and records that were parked.

use std::sync::Arc;

use afterimage_model::extract::Reading;
use afterimage_model::message::{Decoder, Message};
use afterimage_model::{Change, Error, Event, Operation, Result, Transaction};
use afterimage_settings::Settings;

use super::record::{Context, RecordReader};
use crate::Schemas;
use crate::cobol::keys;
use crate::cobol::layout::Layouts;
use crate::cobol::records::{RecordFormat, RecordStream};
use crate::cobol::settings::{RECORD_LENGTH, RECORDS, Records};
use crate::nested::{Array, ArrayChange, Node, row_changes};

pub struct CobolDecoder {
    layouts: Arc<Layouts>,
    format: RecordFormat,
    reader: RecordReader,
    /// For each of the plan's tables, the most rows that one record gives it.
    most_rows: Vec<usize>,
}

impl CobolDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let layouts = Arc::new(Layouts::new(settings, schemas)?);
        let format = RecordFormat::new(settings, &layouts)?;
        let reader = RecordReader::new(&layouts, format.length, schemas.cleaning.as_deref(), None)?;
        let mut most_rows = vec![1; layouts.plan.tables.len()];
        layouts.plan.records.iter().for_each(|it| count_rows(&it.root, 1, &mut most_rows));
        Ok(Self { layouts, format, reader, most_rows })
    }

    /// An insert for each row of each record.
    fn rows(&mut self, message: Message) -> Result<Vec<Change>> {
        let (body, leading_keys) = (message.body, keys::leading_keys(message)?);
        let context = Context { number: keys::record_number(message)?, keys: Some(&leading_keys) };
        let (is_parked, is_fixed) = (context.number.is_some(), self.format.kind == Records::Fixed);
        let mut rows = Vec::new();
        self.reader.forget_ancestors();
        // A message has a length of its own, so one record needs no padding after its last field.
        if is_parked || (is_fixed && body.len() < self.format.length) {
            let read = self.reader.read(body, context, &mut rows);
            if !is_parked && self.reader.end.is_some_and(|end| end > body.len()) {
                self.reader.tally.discard();
                return Err(self.misfit(body));
            }
            read.map_err(|it| it.error.at(format_args!("byte offset {}", it.offset)))?;
        } else if is_fixed && !body.len().is_multiple_of(self.format.length) {
            return Err(self.misfit(body));
        } else {
            let mut stream = RecordStream::new(body, 0..body.len() as u64, self.format);
            let mut context = context;
            while self.reader.read_next(&mut stream, context, &mut rows)? == Reading::Record {
                // A header speaks of the first record alone.
                context.keys = None;
            }
        }
        Ok(rows)
    }

    fn misfit(&self, body: &[u8]) -> Error {
        let (length, record) = (body.len(), self.format.length);
        Error::new(format!(
            "its length does not fit the copybook: it has {length} bytes, and a record has {record}"
        ))
        .fix(format!("check the copybook, {} and {}", RECORDS.key, RECORD_LENGTH.key))
    }

    /// The changes that make a record's tables hold these rows, and no other occurrences.
    fn merge(&self, record: usize, mut own: Change, rows: &[Change]) -> Result<Vec<Change>> {
        if !own.table.key.is_empty() {
            own.operation = Operation::Merge;
        }
        let arrays = self.layouts.plan.tables_of(record).skip(1).map(|position| {
            let table = self.reader.table(position).clone();
            let rows = rows.iter().filter(|row| Arc::ptr_eq(&row.table, &table));
            let after = Vec::from_iter(rows.map(|row| row.after.clone()));
            let is_full = after.len() == self.most_rows[position];
            ArrayChange { table, before: None, after: Some(after), is_full }
        });
        row_changes(own, arrays.collect(), &[])
    }

    /// The type of record whose own table the row is of, if it is no occurrence.
    fn record_of(&self, row: &Change) -> Option<usize> {
        let mut records = self.layouts.plan.records.iter();
        records.position(|record| Arc::ptr_eq(self.reader.table(record.table), &row.table))
    }
}

fn count_rows(node: &Node, outer: usize, most_rows: &mut [usize]) {
    let count = outer.saturating_mul(node.item.occurs.as_ref().map_or(1, |occurs| occurs.max));
    if let Some(Array::Table(table)) = node.array {
        most_rows[table] = count;
    }
    node.members.iter().for_each(|member| count_rows(member, count, most_rows));
}

impl Decoder for CobolDecoder {
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let rows = self.rows(message)?;
        self.reader.tally.report_growth();
        if rows.is_empty() {
            return Ok(());
        }
        events.push(Event::Begin(Transaction::default()));
        for family in rows.chunk_by(|_, next| self.record_of(next).is_none()) {
            if let [own, occurrences @ ..] = family
                && let Some(record) = self.record_of(own)
            {
                let changes = self.merge(record, own.clone(), occurrences)?;
                events.extend(changes.into_iter().map(Event::Change));
            }
        }
        events.push(Event::End);
        Ok(())
    }
}
