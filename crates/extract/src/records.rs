//! Reads one extract, and sends its rows in bulk transactions.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_engine::inspection::{LoadPhase, TableStatus};
use afterimage_engine::transport::{FoundExtract, Location};
use afterimage_engine::{Outlet, Start, TableFilter};
use afterimage_model::extract::{ExtractReader, Reading};
use afterimage_model::{
    Change, Error, ErrorKind, Event, Fingerprint, Occupancy, Operation, Result, Table, TableName,
};
use jiff::Timestamp;

use crate::history::{FileEntry, History, Prefix};
use crate::keys::Keys;
use crate::settings::Mode;
use crate::source::Readers;

/// The memory that a transaction's rows take. A load may commit after each.
const TRANSACTION_BYTES: usize = 1024 * 1024;

const SAMPLE_RECORDS: u64 = 1000;

/// What the files of one attempt share.
pub(crate) struct Attempt<'a, 'o> {
    pub start: &'a Start,
    pub outlet: &'a mut Outlet<'o>,
    pub readers: &'a Readers,
    pub mode: Mode,
    pub history: History,
    pub filter: TableFilter,
    /// The places of `--skip` that have not come.
    pub unskipped: BTreeSet<&'a str>,
}

impl Attempt<'_, '_> {
    /// Lets the target commit.
    pub fn mark(&mut self) {
        self.outlet.mark(std::mem::take(&mut self.history.updates));
    }

    /// Says that rows of the table are to come, and warns of what may be lost by that.
    pub fn announce(&mut self, table: &Arc<Table>, occupancy: Occupancy) -> Result<()> {
        let (name, checkpoint) = (&table.name, &self.start.checkpoint);
        if self.history.table(name).is_some() && afterimage_feed::is_of_feed(checkpoint)? {
            tracing::warn!(
                "{name}: this pipeline has also read a feed, and will not read again any of its \
                 changes that this extract undoes"
            );
        }
        let is_first = table.key.is_empty() && self.history.table(name).is_none();
        if is_first && self.outlet.lineage(table)?.iter().any(|it| !it.table.key.is_empty()) {
            tracing::warn!(
                "{name} has a key only after the rules, where rows that share one overwrite each \
                 other; with --key {name}=COLUMN they are refused"
            );
        }
        self.outlet.push(Event::Create(table.clone(), occupancy));
        Ok(())
    }

    pub fn open<'f>(&mut self, found: &'f FoundExtract) -> Result<Records<'f>> {
        let reader = (self.readers)(found.file.clone())?;
        let tables = reader.tables();
        let names = tables.iter().flat_map(|it| &it.columns).map(|it| it.name.to_lowercase());
        let start = Prefix { records: 0, hash_of_rows: Fingerprint::of(names).0.get() };
        let tables = tables.into_iter().map(|table| TableRows {
            is_selected: self.filter.includes(&table.name, &mut self.history.updates),
            table,
            rows: 0,
        });
        let prefix = format!("{}, {}", found.file.name(), reader.place().0).into();
        Ok(Records {
            found,
            tables: tables.collect(),
            reader,
            location: Location { prefix, number: 0 },
            rows: Vec::new(),
            records_before: 0,
            prefix: start,
            sample: start,
            has_left_out_records: false,
            began_at: Timestamp::now(),
        })
    }
}

pub(crate) struct TableRows {
    pub table: Arc<Table>,
    pub is_selected: bool,
    /// How many have been read.
    pub rows: u64,
}

pub(crate) struct Records<'f> {
    pub found: &'f FoundExtract,
    pub tables: Vec<TableRows>,
    reader: Box<dyn ExtractReader>,
    pub location: Location,
    /// Those of the last record.
    pub rows: Vec<Change>,
    pub records_before: u64,
    /// All that has been read.
    pub prefix: Prefix,
    sample: Prefix,
    /// Whether any was parked or skipped, so that the file's rows are not all known.
    pub has_left_out_records: bool,
    began_at: Timestamp,
}

enum Step {
    Rows,
    Unreadable(Error),
    End,
}

impl<'f> Records<'f> {
    pub fn table_names(&self) -> Vec<TableName> {
        self.tables.iter().map(|it| it.table.name.clone()).collect()
    }

    pub fn selected(&self) -> impl DoubleEndedIterator<Item = &TableRows> {
        self.tables.iter().filter(|it| it.is_selected)
    }

    /// Says that the file is a later part of an extract, before any of it is read.
    pub fn number_after(&mut self, records: u64) {
        self.records_before = records;
        self.reader.number_after(records);
    }

    pub fn entry(&self, is_finished: bool) -> FileEntry {
        let (hash, tables) = (self.found.hash.clone(), self.table_names());
        FileEntry {
            hash,
            tables,
            records_before: self.records_before,
            prefix: self.prefix,
            sample: self.sample,
            is_finished,
        }
    }

    fn step(&mut self) -> Result<Step> {
        self.rows.clear();
        let step = match self.reader.read(&mut self.rows) {
            Ok(Reading::End) => return Ok(Step::End),
            Ok(Reading::Record) => Step::Rows,
            Err(error) if error.kind() == ErrorKind::Rejected => Step::Unreadable(error),
            Err(error) => return Err(error),
        };
        self.prefix.records += 1;
        self.location.number = self.reader.place().1;
        self.rows.retain(|row| {
            self.prefix.hash_of_rows = row.after.hash_after(self.prefix.hash_of_rows);
            let is_its = |it: &&mut TableRows| {
                Arc::ptr_eq(&it.table, &row.table) || it.table.name == row.table.name
            };
            self.tables.iter_mut().find(is_its).is_none_or(|table| {
                table.rows += 1;
                table.is_selected
            })
        });
        if self.prefix.records <= SAMPLE_RECORDS {
            self.sample = self.prefix;
        }
        Ok(step)
    }

    /// Reads on to the record of this number, or to the end, and sends nothing.
    pub fn advance_to(&mut self, record: u64) -> Result<Prefix> {
        while self.prefix.records < record && !matches!(self.step()?, Step::End) {}
        Ok(self.prefix)
    }

    /// Reads as many records as were sent before, and says whether they are the same.
    pub fn pass_over(
        &mut self,
        sent: Prefix,
        keys: &mut Keys,
        attempt: &mut Attempt,
    ) -> Result<bool> {
        while self.prefix.records < sent.records && !matches!(self.step()?, Step::End) {
            self.drop_if_skipped(attempt);
            keys.note_record(&self.rows)?;
        }
        Ok(self.prefix == sent)
    }

    /// Sends the next records as one transaction. It returns `End` if they were the last.
    pub fn send(
        &mut self,
        operation: Operation,
        keys: &mut Keys,
        attempt: &mut Attempt,
    ) -> Result<Reading> {
        let mut bytes = 0;
        let ending = loop {
            let step = if bytes < TRANSACTION_BYTES { self.step()? } else { break Step::Rows };
            if let Step::End = step {
                break step;
            }
            let is_skipped = self.drop_if_skipped(attempt);
            keys.note_record(&self.rows)?;
            if matches!(step, Step::Unreadable(_)) && !is_skipped {
                break step;
            }
            attempt.outlet.note_location(&self.location);
            for mut row in self.rows.drain(..) {
                if bytes == 0 {
                    attempt.outlet.push(Event::begin_bulk(self.began_at));
                }
                row.operation = operation;
                let event = Event::Change(row);
                bytes += event.bytes();
                attempt.outlet.push(event);
            }
            attempt.outlet.check_rules().map_err(|error| self.stop(error.at(&self.location)))?;
            attempt.outlet.wait_for_room()?;
        };
        if bytes > 0 {
            attempt.outlet.push(Event::End);
        }
        let phase = if let Step::End = ending { LoadPhase::Copied } else { LoadPhase::Loading };
        for TableRows { table, rows, .. } in self.selected() {
            let (name, rows_read) = (table.name.clone(), Some(*rows));
            let status = TableStatus { name, phase, rows_read, rows_expected: None };
            attempt.outlet.report().record_load(status);
        }
        match ending {
            Step::Rows => Ok(Reading::Record),
            Step::Unreadable(error) => self.park(error, attempt).map(|()| Reading::Record),
            Step::End => (self.found.check_unchanged)().map(|()| Reading::End),
        }
    }

    fn drop_if_skipped(&mut self, attempt: &mut Attempt) -> bool {
        let (places, location) = (&mut attempt.unskipped, &self.location);
        let is_skipped = !places.is_empty() && places.remove(&*location.to_string());
        if is_skipped {
            tracing::warn!("{location}: dropping this record, as --skip asks");
            self.rows.clear();
            self.has_left_out_records = true;
        }
        is_skipped
    }

    fn park(&mut self, error: Error, attempt: &mut Attempt) -> Result<()> {
        if !attempt.start.options.parks_messages {
            return Err(self.stop(error));
        }
        self.has_left_out_records = true;
        let message = self.reader.message();
        let parked = attempt.outlet.park(Some(&error), message, &self.location, Vec::new());
        parked.map_err(|error| self.stop(error))?;
        attempt.outlet.wait_for_room()
    }

    fn stop(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Rejected => error.offering_skip(&self.location),
            _ => error,
        }
    }
}
