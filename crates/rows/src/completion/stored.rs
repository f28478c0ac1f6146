//! Completes a feed's changes from the row store, which holds its rows as they were before the rules.
//!
//! Each change is restated as what takes the stored row to the new one. So an insert of a row that is
//! there becomes an update, and a whole update of one that is not becomes an insert.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use afterimage_engine::{MismatchKind, OnMissingRow, to_json};
use afterimage_model::{
    Cell, Change, Envelope, Error, Operation, Result, Row, Table, TableName, Type,
};
use serde::{Deserialize, Serialize};

use super::Mismatches;
use crate::layout::{decode_cells, encode, encode_cells, is_inferred_anew};
use crate::output::{Manner, Output};
use crate::store::{Content, Space, Store, TABLES};

pub struct StoredRows {
    store: Store,
    missing_row: OnMissingRow,
    tables: HashMap<TableName, FeedTable>,
}

#[derive(Serialize, Deserialize)]
struct FeedTable {
    definition: Arc<Table>,
    rows: Space,
    /// It goes up when a column changes its type. A row of an earlier one is spelled anew when read.
    generation: u64,
    /// The store has had every row that the consumers hold.
    is_complete: bool,
}

/// A key, and what the store has under it.
struct Found {
    key: Vec<u8>,
    stored: Option<Vec<u8>>,
    row: Option<Row>,
}

impl StoredRows {
    pub fn new(store: Store, missing_row: OnMissingRow) -> Self {
        Self { store, missing_row, tables: HashMap::new() }
    }

    pub fn commit(&mut self) -> Result<Option<String>> {
        self.store.commit()
    }

    pub fn apply(
        &mut self,
        change: Change,
        output: &mut Output,
        mismatches: &mut Mismatches,
    ) -> Result<()> {
        let (missing_row, definition) = (self.missing_row, change.table.clone());
        let (table, store) = self.table(&definition)?;
        let mut changes = RowChanges { table, store, output, mismatches, missing_row };
        match change.operation {
            Operation::Clear => changes.clear(change).and_then(|()| self.forget_rows(&definition)),
            _ if definition.key.is_empty() => changes.pass_keyless(change),
            Operation::Delete if change.deletes_by_part_of_key() => changes.delete_matching(change),
            Operation::Delete => changes.delete(change),
            Operation::Insert | Operation::Update | Operation::Merge => changes.write(change),
        }
    }

    /// The consumers have none of the table's rows any more.
    pub fn forget_rows(&mut self, definition: &Arc<Table>) -> Result<()> {
        let (table, store) = self.table(definition)?;
        table.forget_rows(store, true)?;
        table.save(store)
    }

    fn table(&mut self, definition: &Arc<Table>) -> Result<(&mut FeedTable, &mut Store)> {
        let store = &mut self.store;
        let table = match self.tables.entry(definition.name.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(FeedTable::read(store, definition)?),
        };
        if !Arc::ptr_eq(&table.definition, definition) {
            table.redefine(store, definition)?;
        }
        Ok((table, store))
    }
}

impl FeedTable {
    fn read(store: &mut Store, definition: &Arc<Table>) -> Result<Self> {
        if let Some(stored) = store.get(TABLES, &encode(&definition.name))? {
            return serde_json::from_slice(&stored).map_err(|error| store.damaged(error));
        }
        let is_complete = store.content() == Content::Feed { is_from_start: true };
        let (definition, rows) = (definition.clone(), store.new_space()?);
        let table = Self { definition, rows, generation: 0, is_complete };
        table.save(store).map(|()| table)
    }

    fn save(&self, store: &Store) -> Result<()> {
        store.set(TABLES, &encode(&self.definition.name), Some(to_json(self).as_bytes()))
    }

    fn redefine(&mut self, store: &mut Store, new: &Arc<Table>) -> Result<()> {
        let old = std::mem::replace(&mut self.definition, new.clone());
        let spells_alike = |at: &usize| match (old.columns[*at].ty, new.columns[*at].ty) {
            (Type::Text(_) | Type::Char(_), Type::Text(_) | Type::Char(_)) => true,
            (old, new) => {
                old == new || (old.is_integer() && new.is_integer()) || is_inferred_anew(old, new)
            }
        };
        let is_retyped = old.columns.iter().zip(&new.columns).any(|(old, new)| old.ty != new.ty);
        self.generation += u64::from(is_retyped);
        if old.key != new.key || !old.key.iter().all(spells_alike) {
            let is_empty = store.page(self.rows, &[], None, false)?.is_empty();
            if !is_empty {
                let name = &new.name;
                tracing::warn!(
                    "the key of {name} has changed, so the row store starts afresh; --reload {name} \
                     fills it"
                );
            }
            self.forget_rows(store, self.is_complete && is_empty && !old.key.is_empty())?;
        }
        self.save(store)
    }

    fn forget_rows(&mut self, store: &mut Store, is_complete: bool) -> Result<()> {
        store.discard(self.rows)?;
        (self.rows, self.is_complete) = (store.new_space()?, is_complete);
        Ok(())
    }

    fn decode(&self, store: &Store, bytes: &[u8]) -> Result<Row> {
        let (generation, row) =
            decode_cells(bytes).ok_or_else(|| store.damaged("a row cannot be read"))?;
        let mut cells = Row::with_capacity(self.definition.columns.len(), row.text().len());
        for (at, column) in self.definition.columns.iter().enumerate() {
            match row.get(at) {
                Cell::Value(text) if generation != self.generation => {
                    let respelled = column.ty.canonical(text).map_err(|why| {
                        let name = &self.definition.name;
                        let why = why.explain(text, column.ty);
                        Error::rejected(format!(
                            "{name}: column {} has a new type, and in the row store {why}",
                            column.name
                        ))
                        .fix(format!("fill the store again with --reload {name}"))
                    })?;
                    cells.push(Cell::Value(&respelled));
                }
                // The feed had not shown the column when the row was written.
                Cell::Absent if at >= row.cells().len() => cells.push(Cell::Null),
                cell => cells.push(cell),
            }
        }
        Ok(cells)
    }
}

struct RowChanges<'a, 'o> {
    table: &'a FeedTable,
    store: &'a Store,
    output: &'a mut Output<'o>,
    mismatches: &'a mut Mismatches,
    missing_row: OnMissingRow,
}

impl RowChanges<'_, '_> {
    fn key<'c>(&self, change: &Change, cell: impl Fn(usize) -> Cell<'c>) -> Result<Vec<u8>> {
        let value = |&at: &usize| match cell(at) {
            Cell::Absent => {
                let name = &change.table.columns[at].name;
                Err(Error::rejected(format!(
                    "the change identifies no row, as it lacks the key {name}"
                ))
                .at(change.describe())
                .fix("have the source send every key column, or name another key with --key"))
            }
            cell => Ok(cell.value()),
        };
        Ok(encode(&change.table.key.iter().map(value).collect::<Result<Vec<_>>>()?))
    }

    fn find(&self, key: Vec<u8>) -> Result<Found> {
        let stored = self.store.get(self.table.rows, &key)?;
        let row =
            stored.as_deref().map(|bytes| self.table.decode(self.store, bytes)).transpose()?;
        Ok(Found { key, stored, row })
    }

    fn put(&self, found: &Found, row: Option<&Row>) -> Result<()> {
        let new = row.map(|row| encode_cells(self.table.generation, row));
        self.store.replace(self.table.rows, &found.key, found.stored.as_deref(), new.as_deref())
    }

    fn count(&mut self, kind: MismatchKind, count: u64) {
        *self.mismatches.entry((self.table.definition.name.clone(), kind)).or_default() += count;
    }

    /// Whether a row that the store lacks is one that the consumers lack too. A database may have
    /// been loaded in another way.
    fn knows_all_rows(&self) -> bool {
        self.table.is_complete && !self.output.target.describe().is_database
    }

    fn pass_keyless(&mut self, change: Change) -> Result<()> {
        let name = &change.table.name;
        if matches!(change.operation, Operation::Update | Operation::Merge) && !change.whole_row {
            return Err(Error::usage(format!("{name} has no key to complete its updates by"))
                .fix(format!("name it with --key {name}=COLUMN, and add --reload {name}")));
        }
        self.output.change(change, Manner::AsItCame)
    }

    fn write(&mut self, mut change: Change) -> Result<()> {
        let old = self.find(self.key(&change, |at| change.old_cell(at))?)?;
        let new_key = self.key(&change, |at| change.new_cell(at))?;
        let moved = (new_key != old.key).then(|| self.find(new_key)).transpose()?;
        let is_insert = change.operation == Operation::Insert;
        if old.row.is_none() && !is_insert && !change.whole_row {
            let is_new_row = change.operation == Operation::Merge && self.table.is_complete;
            match self.missing_row {
                OnMissingRow::Stop if !is_new_row => return Err(missing(&change)),
                OnMissingRow::Skip if !is_new_row => {
                    self.count(MismatchKind::UpdateSkipped, 1);
                    return Ok(());
                }
                _ => self.count(MismatchKind::PartialRowInserted, 1),
            }
            (change.operation, change.whole_row) = (Operation::Merge, true);
        }
        let kept = old.row.as_ref().filter(|_| !is_insert);
        let unsent = if change.whole_row { Cell::Null } else { Cell::Absent };
        let cell =
            |at| change.new_cell(at).or(kept.map_or(Cell::Absent, |row| row.get(at))).or(unsent);
        change.after = (0..change.table.columns.len()).map(cell).collect();
        change.whole_row = !change.after.cells().any(Cell::is_absent);

        if let Some(moved) = &moved {
            self.put(&old, None)?;
            if let Some(displaced) = &moved.row {
                self.send_deletion(displaced.clone(), &change.envelope)?;
            }
        }
        self.put(moved.as_ref().unwrap_or(&old), Some(&change.after))?;
        match old.row {
            Some(row) if self.output.is_bulk() && row == change.after => Ok(()),
            Some(before) => {
                let update = Change { operation: Operation::Update, before, ..change };
                self.output.change(update, Manner::AsDifference)
            }
            None if self.knows_all_rows() => {
                let insert =
                    Change { operation: Operation::Insert, before: Row::default(), ..change };
                self.output.change(insert, Manner::AsItCame)
            }
            None => self.output.change(change, Manner::AsItCame),
        }
    }

    fn delete(&mut self, change: Change) -> Result<()> {
        let found = self.find(self.key(&change, |at| change.old_cell(at))?)?;
        self.put(&found, None)?;
        match found.row {
            Some(row) => self.send_deletion(row, &change.envelope),
            None if self.knows_all_rows() => {
                self.count(MismatchKind::DeleteOfMissingRow, 1);
                Ok(())
            }
            None => self.output.change(change, Manner::AsItCame),
        }
    }

    fn send_deletion(&mut self, row: Row, envelope: &Envelope) -> Result<()> {
        let table = self.table.definition.clone();
        let deletion = Change {
            envelope: Envelope { criteria: 0, ..envelope.clone() },
            ..Change::new(table, Operation::Delete, row, Row::default(), false)
        };
        self.output.change(deletion, Manner::AsDifference)
    }

    fn delete_matching(&mut self, change: Change) -> Result<()> {
        let passes = |row: &Row, at: usize| change.before.get(at).or(row.get(at)) == row.get(at);
        let matches = |row: &Row| change.table.key.iter().all(|&at| passes(row, at));
        let count = self.delete_each(matches, &change.envelope)?;
        if count > 1 {
            self.count(MismatchKind::DeletedByCriteria, count);
        }
        if self.table.is_complete { Ok(()) } else { self.output.change(change, Manner::AsItCame) }
    }

    fn delete_each(&mut self, matches: impl Fn(&Row) -> bool, envelope: &Envelope) -> Result<u64> {
        let (mut after, mut count) = (Vec::new(), 0);
        loop {
            let page = self.store.page(self.table.rows, &after, None, false)?;
            let Some(last) = page.last() else { return Ok(count) };
            after.clone_from(&last.key);
            for entry in page {
                let row = self.table.decode(self.store, &entry.value)?;
                if matches(&row) {
                    self.store.replace(self.table.rows, &entry.key, Some(&entry.value), None)?;
                    self.send_deletion(row, envelope)?;
                    count += 1;
                }
            }
        }
    }

    /// Readers that need whole rows, such as Flink's, take no clear. So it becomes a delete of each
    /// row, unless a rule tells the two apart.
    fn clear(&mut self, change: Change) -> Result<()> {
        let is_historical = self.output.lineage(&change.table)?.iter().any(|it| it.is_historical);
        if self.knows_all_rows() && !is_historical && !change.table.key.is_empty() {
            return self.delete_each(|_| true, &change.envelope).map(drop);
        }
        self.output.change(change, Manner::AsItCame)
    }
}

fn missing(change: &Change) -> Error {
    Error::rejected("the row store has no such row to complete the update from")
        .at(change.describe())
        .fix(
            "read the feed from its load, with --reload if the pipeline has run; or \
             --on-missing-row skip passes over such updates, and --on-missing-row insert makes rows \
             of what they carry",
        )
}
