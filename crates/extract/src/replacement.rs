//! Makes the rows of some files their tables' whole content, in one commit.
//!
//! So a file that turns out to be damaged or cut short changes nothing, and readers of a database
//! go from one state to the next.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::extract::Reading;
use afterimage_model::{Change, Event, LoadStage, Occupancy, Operation, Result, Table, TableName};
use jiff::Timestamp;
use tracing::warn;

use crate::history::TableEntry;
use crate::keys::Keys;
use crate::loss::LossLimit;
use crate::records::{Attempt, Records, TableRows};
use crate::settings::Mode;

pub(crate) struct Replacement<'f> {
    keys: Keys<'f>,
    /// Each parent before its children.
    tables: Vec<ReplacedTable<'f>>,
    positions: HashMap<TableName, usize>,
}

struct ReplacedTable<'f> {
    table: Arc<Table>,
    last_file: &'f str,
    entry: TableEntry,
    /// A record was parked or skipped, and may have been of this table.
    lacks_rows: bool,
}

impl<'f> Replacement<'f> {
    pub fn new(mode: Mode) -> Self {
        Self { keys: Keys::new(mode), tables: Vec::new(), positions: HashMap::new() }
    }

    pub fn table_names(&self) -> impl Iterator<Item = &TableName> + Clone {
        self.tables.iter().map(|it| &it.table.name)
    }

    /// If the run is asked to stop, it returns early, and the replacement must not be finished.
    pub fn add(&mut self, mut records: Records<'f>, attempt: &mut Attempt) -> Result<()> {
        self.begin_tables(&records, attempt)?;
        let entries = records.selected().map(|it| &self.tables[self.positions[&it.table.name]]);
        records.number_after(entries.map(|it| it.entry.records).max().unwrap_or(0));
        self.keys.begin_file(&records);
        let operation =
            if attempt.start.target.reconciles { Operation::Merge } else { Operation::Insert };
        while records.send(operation, &mut self.keys, attempt)? == Reading::Record {
            if attempt.outlet.stopping() {
                return Ok(());
            }
        }
        for TableRows { table, rows, .. } in records.selected() {
            let replaced = &mut self.tables[self.positions[&table.name]];
            replaced.last_file = records.found.file.name();
            replaced.lacks_rows |= records.has_left_out_records;
            replaced.entry.hash.clone_from(&records.found.hash);
            replaced.entry.is_of_one_file = records.records_before == 0;
            replaced.entry.rows += rows;
            replaced.entry.records += records.prefix.records;
        }
        attempt.history.record_file(records.found, records.entry(true));
        Ok(())
    }

    fn begin_tables(&mut self, records: &Records<'f>, attempt: &mut Attempt) -> Result<()> {
        let first = self.tables.len();
        for TableRows { table, .. } in records.selected() {
            if !self.positions.contains_key(&table.name) {
                let name = table.name.clone();
                self.positions.insert(name.clone(), self.tables.len());
                self.tables.push(ReplacedTable {
                    table: table.clone(),
                    last_file: records.found.file.name(),
                    entry: TableEntry {
                        name,
                        hash: String::new(),
                        rows: 0,
                        records: 0,
                        is_of_one_file: true,
                    },
                    lacks_rows: false,
                });
            }
        }
        let begun = self.tables[first..].iter().map(|it| &it.table);
        let names = Vec::from_iter(begun.clone().map(|table| table.name.clone()));
        // Earlier snapshots stay known, so that a folder's old files are not taken for new ones.
        let is_snapshot = attempt.mode == Mode::Snapshot;
        attempt
            .history
            .forget_files(|it| !(is_snapshot && it.is_finished) && it.shares_any(&names));
        begun.clone().try_for_each(|table| attempt.announce(table, Occupancy::Any))?;
        let outlet = &mut attempt.outlet;
        if attempt.start.target.reconciles {
            begun.for_each(|table| outlet.push(Event::Load(table.clone(), LoadStage::Reconcile)));
        } else if !names.is_empty() {
            outlet.push(Event::begin_bulk(Timestamp::now()));
            begun.rev().for_each(|table| outlet.push(Event::Change(Change::clear(table.clone()))));
            outlet.push(Event::End);
        }
        Ok(())
    }

    /// With no `limit`, the tables may lose any number of rows.
    pub fn finish(self, limit: Option<&LossLimit>, attempt: &mut Attempt) -> Result<()> {
        self.keys.check(attempt)?;
        if let Some(limit) = limit {
            for ReplacedTable { last_file, entry, .. } in &self.tables {
                limit.check(last_file, attempt.history.table(&entry.name), entry)?;
            }
        }
        for ReplacedTable { table, last_file, entry, lacks_rows } in self.tables.into_iter().rev() {
            if attempt.start.target.reconciles {
                if lacks_rows {
                    let outputs = attempt.outlet.lineage(&table)?;
                    let has_log = attempt.start.target.is_log
                        || outputs
                            .iter()
                            .any(|it| it.table.storage.mode == afterimage_model::Mode::Log);
                    let outcome = match has_log {
                        true => "has a log whose latest load lacks that row",
                        false => "keeps the rows that the file lacks",
                    };
                    warn!(
                        "{last_file}: a record was left out, so {} {outcome}, until a whole file replaces it",
                        table.name
                    );
                    attempt.outlet.push(Event::Load(table.clone(), LoadStage::Fill));
                }
                attempt.outlet.push(Event::Load(table, LoadStage::Done));
            }
            attempt.history.record_table(entry);
        }
        attempt.mark();
        // A target ends a reload with its commit, so the next may not begin in the same one.
        attempt.outlet.wait_until_committed()
    }
}
