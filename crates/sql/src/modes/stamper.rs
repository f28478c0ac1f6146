//! Adds a mode's stamps to tables and changes.
//!
//! A change to a history has the stamps of the new version in its after image. Its before image has
//! those that differ in the record of a delete. It also has `_valid_from` if the open transaction is
//! thought to have written the row already. That only decides what a batch expects to find.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use afterimage_engine::{Checkpoint, Update};
use afterimage_model::{
    Alteration, Cell, Change, ChangeLog, Error, Mode, Operation, Result, Row, Stamp, Table,
    TableName, Transaction, Type, time_cell,
};
use foldhash::HashSet;
use foldhash::fast::FixedState;
use jiff::Timestamp;

use super::clock::{Clock, Microseconds};
use crate::binding::Binding;
use crate::condition::Condition;
use crate::{Database, Dialect};

/// Past this, a row that a transaction writes twice only makes its batch fail.
const MOST_WRITTEN_KEYS: usize = 250_000;
/// A version that is dated this much later than its commit is worth a warning.
const NOTABLE_DELAY: Microseconds = 60_000_000;
/// The cells and bytes that a row's stamps take, about.
const ROOM: (usize, usize) = (5, 64);

#[derive(Default)]
pub(crate) struct Stamper {
    /// The latest version of each table, as it came and with its stamps.
    tables: HashMap<TableName, (Arc<Table>, Arc<Table>)>,
    transaction: Transaction,
    is_repair: bool,
    clock: Clock,
    log: ChangeLog,
    log_has_begun: bool,
    /// Hashes of the keys that have been written since the clock had `written_since` ticks.
    written: HashSet<u64>,
    written_since: u64,
    spelled: (Microseconds, String),
    /// When the latest rows of a reload were read.
    read_at: Option<Timestamp>,
    has_warned: bool,
}

impl Stamper {
    pub fn resume(&mut self, entries: &Checkpoint) -> Result<()> {
        (self.clock, self.log.sequence) = Clock::read(entries)?;
        Ok(())
    }

    pub fn unsaved(&mut self) -> Option<Update> {
        self.clock.unsaved(self.log.sequence)
    }

    /// Keeps the times and numbers of a table's new rows above those that it has.
    pub fn continue_after<D: Database>(&mut self, database: &mut D, table: &Binding) -> Result<()> {
        let rows = Condition::of_tenant::<D::Dialect>(table)?;
        for stamp in [Stamp::ValidFrom, Stamp::ValidTo, Stamp::Sequence] {
            let Some(field) = table.stamp(stamp) else { continue };
            let (column, relation) = (&table.column(field).name, &table.stored.relation);
            let quoted = D::Dialect::quote(column);
            let select = format!("SELECT MAX({quoted}) FROM {relation} WHERE {}", rows.sql);
            let found = database.first_row(&rows.statement(select), &rows.parameters)?;
            let Some(text) = found.into_iter().flatten().find(|it| !it.is_empty()) else {
                continue;
            };
            let unreadable = || {
                Error::new(format!(
                    "its column {column} holds {text}, which this mode never writes"
                ))
                .fix("correct that row, or name a new table with to_table")
            };
            if stamp == Stamp::Sequence {
                self.log.sequence = self.log.sequence.max(text.parse().map_err(|_| unreadable())?);
            } else {
                let time =
                    Type::TimestampTz(6).canonical(&text).ok().and_then(|it| it.parse().ok());
                self.clock.keep_after(&table.source.name, time.ok_or_else(unreadable)?);
            }
        }
        Ok(())
    }

    /// A mirror is returned as it is.
    pub fn table(&mut self, table: &Arc<Table>) -> Arc<Table> {
        if table.storage.mode == Mode::Mirror {
            return table.clone();
        }
        match self.tables.get(&table.name) {
            Some((plain, stamped)) if Arc::ptr_eq(plain, table) => stamped.clone(),
            _ => {
                let stamped = Arc::new(table.with_stamps());
                self.tables.insert(table.name.clone(), (table.clone(), stamped.clone()));
                stamped
            }
        }
    }

    pub fn alteration(&mut self, Alteration { old, new, filling }: &Alteration) -> Alteration {
        Alteration { old: self.table(old), new: self.table(new), filling: filling.clone() }
    }

    pub fn rename(&mut self, old: &TableName, new: &TableName) {
        self.clock.rename(old, new);
    }

    pub fn begin(&mut self, transaction: &Transaction) {
        self.transaction.clone_from(transaction);
        self.log_has_begun = false;
        self.clock.begin();
        if transaction.bulk {
            self.read_at = transaction.committed_at;
        }
    }

    /// A repair says what the rows were at the last commit that was delivered. Dated any later, it
    /// could overlap a change that is still on its way.
    pub fn begin_repair(&mut self, entries: &Checkpoint) -> Result<()> {
        let continued = std::mem::take(&mut self.clock);
        self.resume(entries)?;
        self.clock.keep_after_all(continued);
        self.is_repair = true;
        Ok(())
    }

    pub fn begin_reload(&mut self, table: &Table) {
        self.read_at = None;
        self.clock.end_load(&table.name);
    }

    pub fn end_load(&mut self, table: &Table) {
        self.clock.end_load(&table.name);
    }

    /// The end stamp for rows that a reload has found to be gone, if the table has one.
    pub fn time_of_sweep(&mut self, table: &Table) -> Option<String> {
        let wanted = self.read_at.unwrap_or_else(Timestamp::now);
        match table.storage.mode {
            Mode::SoftDelete => Some(time_cell(wanted)),
            Mode::History => {
                let time = self.clock.time_of_load(&table.name, None, wanted);
                Some(self.spell(time))
            }
            Mode::Mirror | Mode::Log => None,
        }
    }

    /// The same, for rows that go outside any transaction. No source says when that was.
    pub fn time_of_drop(&mut self, table: &Table) -> Option<String> {
        self.begin_reload(table);
        let time = self.time_of_sweep(table);
        self.clock.end_load(&table.name);
        time
    }

    /// The same, for a change of the open transaction.
    pub fn time_of(&mut self, change: &Change) -> Option<String> {
        let (name, written_at) = (&change.table.name, change.envelope.written_at);
        let committed_at = written_at.or(self.transaction.committed_at);
        let time = match change.table.storage.mode {
            Mode::Mirror | Mode::Log => return None,
            Mode::SoftDelete => committed_at.unwrap_or_else(Timestamp::now).as_microsecond(),
            Mode::History if self.is_repair => {
                self.clock.just_after(name).unwrap_or_else(|| Timestamp::now().as_microsecond())
            }
            Mode::History => self.clock.time_in(&self.transaction, written_at, name),
        };
        if committed_at.is_some_and(|it| time - it.as_microsecond() > NOTABLE_DELAY)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!(
                "{}: this change was committed before the history's latest version began, so its own \
                 version is dated just after that one; any like it are too",
                change.describe()
            );
        }
        Some(self.spell(time))
    }

    fn spell(&mut self, time: Microseconds) -> String {
        if self.spelled.0 != time || self.spelled.1.is_empty() {
            let cell = time_cell(Timestamp::from_microsecond(time).unwrap_or(Timestamp::MAX));
            self.spelled = (time, cell);
        }
        self.spelled.1.clone()
    }

    /// Gives `send` what stands for the change in `table`, which is its own with the stamps.
    pub fn stamp(&mut self, change: &Change, table: &Arc<Table>, send: &mut dyn FnMut(Change)) {
        if table.storage.mode == Mode::Log {
            if !std::mem::replace(&mut self.log_has_begun, true) {
                self.log.begin(&self.transaction);
            }
            self.log.rows(change).for_each(|row| send(Change::insert(table.clone(), row)));
            return self.log.take_warning().into_iter().for_each(|it| tracing::warn!("{it}"));
        }
        let (width, operation) = (change.table.columns.len(), change.operation);
        let is_delete = operation == Operation::Delete;
        let mut before = match operation {
            Operation::Delete => (0..width).map(|field| change.old_cell(field)).collect(),
            Operation::Insert => Row::default(),
            _ => change.before.widened(width, ROOM),
        };
        let none = Row::default();
        let mut after = if is_delete { &none } else { &change.after }.widened(width, ROOM);
        let time = self.time_of(change).unwrap_or_default();
        if table.storage.mode == Mode::SoftDelete {
            after.push(Cell::Null);
            if operation != Operation::Insert {
                before.push(Cell::Value(&time));
            }
        } else {
            let is_rewritten = self.note_written(change);
            let word = if self.is_repair { "repair" } else { operation.word(&self.transaction) };
            let Transaction { id, .. } = &self.transaction;
            let stamps = [Some(&*time), None, Some(word), id.as_deref(), self.transaction.user()];
            stamps.into_iter().for_each(|text| after.push(text.into()));
            if is_rewritten {
                before.set(width, Cell::Value(&time));
            }
            if operation != Operation::Insert {
                before.set(width + 1, Cell::Value(&time));
                before.push(Cell::Value(if self.is_repair { word } else { "delete" }));
            }
        }
        let (whole_row, envelope) = (change.whole_row, change.envelope.clone());
        send(Change { table: table.clone(), operation, before, after, whole_row, envelope });
    }

    /// The row by which a log says, outside any transaction, that a table is dropped or reloaded.
    pub fn stamp_clear(
        &mut self,
        table: &Arc<Table>,
        stamped: &Arc<Table>,
        is_reload: bool,
    ) -> Vec<Change> {
        self.log.begin(&Transaction::now(is_reload));
        self.log_has_begun = false;
        let clear = Change::clear(table.clone());
        self.log.rows(&clear).map(|row| Change::insert(stamped.clone(), row)).collect()
    }

    /// Returns whether the change's row has been written at this time already.
    fn note_written(&mut self, change: &Change) -> bool {
        if self.written_since != self.clock.ticks || self.written.len() > MOST_WRITTEN_KEYS {
            self.written.clear();
            self.written_since = self.clock.ticks;
        }
        if self.transaction.bulk || change.table.key.is_empty() {
            return false;
        }
        let hash = |cell: for<'a> fn(&'a Change, usize) -> Cell<'a>| {
            let mut hasher = FixedState::default().build_hasher();
            Arc::as_ptr(&change.table).hash(&mut hasher);
            change.table.key.iter().for_each(|&at| cell(change, at).value().hash(&mut hasher));
            hasher.finish()
        };
        let is_rewritten = !self.written.insert(hash(Change::old_cell));
        self.written.insert(hash(Change::new_cell));
        is_rewritten
    }
}
