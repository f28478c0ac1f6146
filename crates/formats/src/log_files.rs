//! Writes each table's changes to files of its own, as the rows of a [`ChangeLog`].
//!
//! A file has one version of one table. A format may hold its rows back, as Parquet does until it has
//! a row group. With many tables, those that hold most are made to write once all hold too much.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use afterimage_model::message::{Encoder, Message, MessageSink, Route};
use afterimage_model::{
    Alteration, Change, ChangeLog, Error, Event, LoadStage, Mode, OutOfStep, Result, Row, Storage,
    Table, TableName, Transaction,
};
use serde::{Deserialize, Serialize};

/// What the files may hold back in all.
const MOST_HELD_BYTES: usize = 40 << 20;
/// What they may have to remember until they end. All are then ended.
const MOST_FOOTER_BYTES: usize = 32 << 20;
/// What one file may hold back.
const LARGEST_PART: usize = 24 << 20;

pub trait LogFormat: Send {
    const NAME: &str;
    type File: Send;

    /// Lets it name the log's own columns, where no rule has.
    fn name_stamps(&self, _storage: &mut Storage) {}

    /// Each method appends to `out` whatever is ready to be written.
    fn open(&mut self, table: &Table, out: &mut Vec<u8>) -> Result<Self::File>;

    /// Returns how many bytes the file now holds back. After an error the file is not used again.
    fn write(&mut self, file: &mut Self::File, row: &Row, out: &mut Vec<u8>) -> Result<usize>;

    /// Writes what is held back. Returns how many bytes more it must remember for the file's footer.
    fn spill(&mut self, _file: &mut Self::File, _out: &mut Vec<u8>) -> Result<usize> {
        Ok(0)
    }

    fn finish(&mut self, file: Self::File, out: &mut Vec<u8>) -> Result<()>;
}

pub struct LogEncoder<F: LogFormat> {
    format: F,
    log: ChangeLog,
    dropped: DroppedColumns,
    files: Vec<OpenFile<F::File>>,
    positions: HashMap<TableName, usize>,
    last_used: usize,
    held_bytes: usize,
    footer_bytes: usize,
    out: Vec<u8>,
}

/// Those of a database's tables, in lower case, which may have values in earlier files.
type DroppedColumns = BTreeSet<(TableName, String)>;

#[derive(Serialize, Deserialize)]
struct State {
    log: String,
    sequence: u64,
    dropped: DroppedColumns,
}

struct OpenFile<F> {
    table: Arc<Table>,
    route: Route,
    file: F,
    held_bytes: usize,
}

impl<F: LogFormat> LogEncoder<F> {
    pub fn new(format: F) -> Self {
        let (log, dropped, files, positions, out) = Default::default();
        Self {
            format,
            log,
            dropped,
            files,
            positions,
            last_used: 0,
            held_bytes: 0,
            footer_bytes: 0,
            out,
        }
    }

    fn change(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        let position = self.file_for(&change.table, sink)?;
        let open = &mut self.files[position];
        for row in self.log.rows(change) {
            let written = self.format.write(&mut open.file, &row, &mut self.out);
            let held_bytes = written.map_err(|error| error.at(change.describe()))?;
            self.held_bytes = self.held_bytes - open.held_bytes + held_bytes;
            open.held_bytes = held_bytes;
        }
        self.log.take_warning().into_iter().for_each(|warning| tracing::warn!("{warning}"));
        send(&mut self.out, open.route, sink)?;
        if open.held_bytes >= LARGEST_PART.min(sink.file_bytes()) {
            self.spill(position, sink)?;
        }
        if self.held_bytes > MOST_HELD_BYTES {
            self.spill_largest(sink)?;
        }
        if self.footer_bytes > MOST_FOOTER_BYTES { self.flush(sink) } else { Ok(()) }
    }

    /// A reader takes a column's values from every file that has its name. So a new column with the name
    /// of a dropped one needs a reload, or the older rows would show the dropped one's values.
    fn alter(&mut self, Alteration { old, new, .. }: &Alteration) -> Result<()> {
        let names = |table: &Table| {
            let columns = table.columns.iter().filter(|column| column.id.is_some());
            BTreeSet::from_iter(columns.map(|it| (new.name.clone(), it.name.to_lowercase())))
        };
        let (was, is) = (names(old), names(new));
        if let Some((table, column)) = is.intersection(&self.dropped).next() {
            return Err(Error::new(format!(
                "{table} has a new column {column}, and its files have an earlier one"
            ))
            .with_cause(OutOfStep::Certain(table.clone()))
            .fix(format!("write its rows again with --reload {table}")));
        }
        self.dropped.extend(was.difference(&is).cloned());
        Ok(())
    }

    /// The position of the table's open file. Other columns begin another.
    fn file_for(&mut self, table: &Arc<Table>, sink: &mut dyn MessageSink) -> Result<usize> {
        if self.files.get(self.last_used).is_some_and(|it| Arc::ptr_eq(&it.table, table)) {
            return Ok(self.last_used);
        }
        if let Some(&position) = self.positions.get(&table.name) {
            let open = &mut self.files[position];
            if Arc::ptr_eq(&open.table, table) || open.table.columns == table.columns {
                (open.table, self.last_used) = (table.clone(), position);
                return Ok(position);
            }
            let outdated = self.files.swap_remove(position);
            self.positions
                .extend(self.files.get(position).map(|it| (it.table.name.clone(), position)));
            self.finish(outdated, sink)?;
        }
        let route = sink.route(&table.name)?;
        let file = self.format.open(&self.stamped(table)?, &mut self.out)?;
        self.last_used = self.files.len();
        self.positions.insert(table.name.clone(), self.last_used);
        self.files.push(OpenFile { table: table.clone(), route, file, held_bytes: 0 });
        Ok(self.last_used)
    }

    fn stamped(&self, table: &Table) -> Result<Table> {
        let mut table = table.clone();
        if table.storage.mode != Mode::Log {
            table.storage = Storage::new(Mode::Log);
            self.format.name_stamps(&mut table.storage);
        }
        table.check_stamp_names().map(|()| table.with_stamps())
    }

    fn spill(&mut self, position: usize, sink: &mut dyn MessageSink) -> Result<()> {
        let open = &mut self.files[position];
        self.footer_bytes += self.format.spill(&mut open.file, &mut self.out)?;
        self.held_bytes -= std::mem::take(&mut open.held_bytes);
        send(&mut self.out, open.route, sink)
    }

    fn spill_largest(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        let mut positions = Vec::from_iter(0..self.files.len());
        positions.sort_by_key(|&position| self.files[position].held_bytes);
        while let Some(largest) =
            positions.pop().filter(|_| self.held_bytes > MOST_HELD_BYTES / 8 * 7)
        {
            self.spill(largest, sink)?;
        }
        Ok(())
    }

    fn finish(&mut self, open: OpenFile<F::File>, sink: &mut dyn MessageSink) -> Result<()> {
        self.held_bytes -= open.held_bytes;
        self.format.finish(open.file, &mut self.out)?;
        send(&mut self.out, open.route, sink)?;
        sink.end_file(open.route)
    }
}

fn send(out: &mut Vec<u8>, route: Route, sink: &mut dyn MessageSink) -> Result<()> {
    if !out.is_empty() {
        sink.send(route, Message { is_binary: true, ..out[..].into() })?;
        out.clear();
    }
    Ok(())
}

impl<F: LogFormat> Encoder for LogEncoder<F> {
    fn needs_whole_rows(&self) -> Option<&'static str> {
        None
    }

    fn is_log(&self) -> bool {
        true
    }

    fn resume(&mut self, _pipeline_id: &str, state: Option<&str>) -> Result<()> {
        let Some(state) = state else { return Ok(()) };
        let state = serde_json::from_str(state).ok().filter(|it: &State| it.log == F::NAME);
        let State { sequence, dropped, .. } = state.ok_or_else(|| {
            Error::new("the checkpoint was written for another format")
                .fix("go back to that --format, or write to another folder")
        })?;
        (self.log.sequence, self.dropped) = (sequence, dropped);
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            Event::Begin(transaction) => self.log.begin(transaction),
            Event::Change(change) => self.change(change, sink)?,
            Event::Create(table, _) => {
                self.stamped(table)?;
                let is_loaded =
                    |name: &str| table.columns.iter().any(|it| it.name.to_lowercase() == name);
                self.dropped.retain(|(of, column)| *of != table.name || !is_loaded(column));
            }
            Event::Alter(alteration) => self.alter(alteration)?,
            Event::Drop(table) | Event::Load(table, LoadStage::Reconcile) => {
                self.log.begin(&Transaction::now(matches!(event, Event::Load(..))));
                self.change(&Change::clear(table.clone()), sink)?;
            }
            Event::Load(..) | Event::Cascade(_) | Event::End => {}
        }
        Ok(())
    }

    /// Ends every file.
    fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        self.positions.clear();
        self.footer_bytes = 0;
        std::mem::take(&mut self.files).into_iter().try_for_each(|open| self.finish(open, sink))
    }

    fn state(&self) -> String {
        let (log, dropped) = (F::NAME.to_owned(), self.dropped.clone());
        serde_json::json!(State { log, sequence: self.log.sequence, dropped }).to_string()
    }
}
