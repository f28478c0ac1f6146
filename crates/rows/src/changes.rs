//! What an insert, update, merge or delete does to the stored row, and what is sent for it.
//!
//! Outside a load the consumers are in step with the source, so each change goes on as it came,
//! with the cells that it lacks filled in. During a load they are not: they may lack a row, or hold
//! one that is out of date. A change is then restated as what takes *their* row to the source's.

use afterimage_model::{Change, Operation, Result, Row};

use crate::layout::SentRow;
use crate::output::{Manner, Output};
use crate::store::Store;
use crate::table::{Entry, TableState};

pub struct Changes<'a, 'o> {
    pub table: &'a mut TableState,
    pub store: &'a mut Store,
    pub output: &'a mut Output<'o>,
}

impl Changes<'_, '_> {
    pub fn apply(&mut self, change: &Change) -> Result<()> {
        let layout = &self.table.layout;
        let old_key = layout.key(change, |column| change.old_cell(column));
        let new_key = layout.key(change, |column| change.new_cell(column));
        let Some((old_key, new_key)) = old_key.zip(new_key) else {
            return self.lose_track(change);
        };
        let old = self.table.find(self.store, old_key)?;
        match (self.table.layout.is_keyed(), change.operation) {
            (false, _) => self.change_copies(change, &old, new_key),
            (true, Operation::Delete) => self.delete(change, &old),
            (true, _) if old.has_key_of(&new_key) => self.write(change, &old, None),
            (true, _) => {
                let new = self.table.find(self.store, new_key)?;
                self.write(change, &old, Some(&new))
            }
        }
    }

    /// The change does not say which stored row it is about, so none can be trusted any more.
    fn lose_track(&mut self, change: &Change) -> Result<()> {
        self.table.forget_rows(self.store, false)?;
        self.output.change(change.clone(), Manner::AsItCame)
    }

    /// Whether a row that the store lacks is one that the load has yet to send.
    fn awaits_missing_rows(&self) -> bool {
        self.table.load.is_some() && self.table.is_complete
    }

    fn delete(&mut self, change: &Change, entry: &Entry) -> Result<()> {
        self.table.write(self.store, entry, None)?;
        let before = match &entry.row {
            Some(row) => self.before_image(change, row),
            None if self.awaits_missing_rows() => return Ok(()),
            None => change.before.clone(),
        };
        let sent = Change { before, ..change.clone() };
        self.output.change(sent, self.manner(Operation::Delete))
    }

    /// `moved` is the entry of the new key, if the key changes.
    fn write(&mut self, change: &Change, old: &Entry, moved: Option<&Entry>) -> Result<()> {
        let (layout, is_loading) = (&self.table.layout, self.table.load.is_some());
        let entry = moved.unwrap_or(old);
        let base = old.row.as_ref().filter(|_| change.operation != Operation::Insert);
        let filling = base.map(|row| layout.columns_of(row)).unwrap_or_default();
        let columns = 0..change.table.columns.len();
        let after: Row = columns.map(|at| change.new_cell(at).or(filling.get(at))).collect();
        let row = layout.sent_row(change, &after, base);
        // Only a database is loaded, and its definitions name every column.
        let whole_row =
            change.whole_row || ((row.is_whole || is_loading) && layout.has_every_column(&after));
        let row = SentRow { is_whole: row.is_whole || whole_row, ..row };
        let (table, envelope) = (change.table.clone(), change.envelope.clone());
        let before = match &old.row {
            Some(known) if is_loading || base.is_some() => self.before_image(change, known),
            _ => change.before.clone(),
        };
        let sent =
            Change { table, operation: change.operation, before, after, whole_row, envelope };

        if !is_loading {
            self.output.change(sent, Manner::AsItCame)?;
        } else if old.row.is_none() && !whole_row {
            return self.await_row(change, moved.is_some());
        } else {
            self.restate(sent, old, moved)?;
            self.table.count_seen(self.store, entry, |_| 1)?;
        }
        if moved.is_some() {
            self.table.write(self.store, old, None)?;
        }
        self.table.write(self.store, entry, Some(&row))
    }

    /// A part of a row is of no use to consumers who may lack the rest, and the load sends it later.
    fn await_row(&mut self, change: &Change, has_moved: bool) -> Result<()> {
        if has_moved && !self.table.is_complete {
            let deletion = Change { operation: Operation::Delete, ..change.clone() };
            let deletion = Change { after: Row::default(), whole_row: false, ..deletion };
            self.output.change(deletion, Manner::AsDifference)?;
        }
        Ok(())
    }

    /// Sends a change during a load. If the consumers hold its row, that is its before image.
    fn restate(&mut self, mut change: Change, old: &Entry, moved: Option<&Entry>) -> Result<()> {
        if let Some(displaced) = moved.and_then(|entry| entry.row.as_ref()) {
            self.output.change(self.table.deletion(displaced), Manner::AsDifference)?;
        }
        match &old.row {
            Some(_) if self.output.is_bulk() && change.before == change.after => return Ok(()),
            Some(_) => change.operation = Operation::Update,
            None if self.table.is_complete => {
                (change.operation, change.before) = (Operation::Insert, Row::default());
            }
            None => {}
        }
        let manner = self.manner(change.operation);
        self.output.change(change, manner)
    }

    fn before_image(&self, change: &Change, row: &SentRow) -> Row {
        let sent = self.table.layout.columns_of(row);
        if self.table.load.is_some() {
            return sent;
        }
        (0..change.table.columns.len()).map(|at| change.before.get(at).or(sent.get(at))).collect()
    }

    fn manner(&self, operation: Operation) -> Manner {
        let is_new_row = matches!(operation, Operation::Insert | Operation::Merge);
        match &self.table.load {
            Some(load) if load.sends_differences || !is_new_row => Manner::AsDifference,
            _ => Manner::AsItCame,
        }
    }

    /// A table with no key is a multiset: each distinct row has an entry, with a count of copies.
    fn change_copies(&mut self, change: &Change, old: &Entry, new_key: Vec<u8>) -> Result<()> {
        let is_loaded_row = self.table.load.is_some() && change.before.is_empty();
        let operation = match change.operation {
            Operation::Merge if is_loaded_row => Operation::Insert,
            operation => operation,
        };
        if operation != Operation::Insert {
            let has_old_row = self.table.layout.has_every_column(&change.before);
            let Some(row) = old.row.as_ref().filter(|_| has_old_row) else {
                return self.lose_track(change);
            };
            let rest = (row.copies > 1).then(|| row.with_copies(row.copies - 1));
            self.table.write(self.store, old, rest.as_ref())?;
            self.table.count_seen(self.store, old, |count| count.saturating_sub(1))?;
        }
        if operation != Operation::Delete {
            let new = self.table.find(self.store, new_key)?;
            let copies = new.row.as_ref().map_or(0, |row| row.copies);
            let seen = self.table.count_seen(self.store, &new, |count| count + 1)?;
            if operation == Operation::Insert && seen.is_some_and(|seen| seen <= copies) {
                return Ok(());
            }
            let after = (0..change.table.columns.len()).map(|at| change.new_cell(at)).collect();
            let row = self.table.layout.sent_row(change, &after, None).with_copies(copies + 1);
            self.table.write(self.store, &new, Some(&row))?;
        }
        self.output.change(Change { operation, ..change.clone() }, self.manner(operation))
    }
}
