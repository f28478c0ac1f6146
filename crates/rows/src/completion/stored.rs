//! Completes a feed's changes from the row store, which holds its rows as they were before the rules.
//!
//! Each change is restated as what takes the stored row to the new one. So an insert of a row that is
//! there becomes an update, and a whole update of one that is not becomes an insert.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use afterimage_engine::{MismatchKind, OnMissingRow};
use afterimage_model::{
    Cell, Change, Envelope, Error, Event, LoadStage, Operation, Result, Row, Table, TableName,
};

use super::feed_table::FeedTable;
use super::read_back::{self, Outcome};
use super::{Completion, Mismatches};
use crate::layout::encode;
use crate::output::{Manner, Output};
use crate::store::{Space, Store};

pub struct StoredRows {
    store: Store,
    policy: Policy,
    tables: HashMap<TableName, FeedTable>,
}

struct Policy {
    missing_row: OnMissingRow,
    rules_fingerprint: String,
    /// A database may have rows and defaults that the feed knows nothing of.
    is_for_database: bool,
}

/// A key, and what the store has under it.
struct Found {
    key: Vec<u8>,
    stored: Option<Vec<u8>>,
    row: Option<Row>,
}

/// The keys that are longer than `prefix` and start with it, but for those in `except`.
#[derive(Default)]
struct KeyRange {
    prefix: Vec<u8>,
    except: Option<Space>,
}

impl StoredRows {
    pub fn new(store: Store, completion: &Completion, is_for_database: bool) -> Self {
        let Completion { missing_row, rules_fingerprint, .. } = completion.clone();
        let policy = Policy { missing_row, rules_fingerprint, is_for_database };
        Self { store, policy, tables: HashMap::new() }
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
        let mut changes = self.changes(&change.table, output, mismatches)?;
        if change.operation == Operation::Clear {
            if !changes.delete_instead_of_clearing(&change.envelope)? {
                changes.output.change(change, Manner::AsItCame)?;
            }
            return changes.forget_rows();
        }
        changes.note_other_rules()?;
        match change.operation {
            _ if change.table.key.is_empty() => changes.pass_keyless(change),
            Operation::Delete if change.deletes_by_part_of_key() => changes.delete_matching(change),
            Operation::Delete => changes.delete(change),
            _ => changes.write(change),
        }
    }

    /// Only an extract announces a load, and it ends that in the same commit. The target is not
    /// told, since it would take the rows that are not sent, as unchanged, to be gone.
    pub fn load(
        &mut self,
        table: &Arc<Table>,
        stage: &LoadStage,
        output: &mut Output,
        mismatches: &mut Mismatches,
    ) -> Result<()> {
        let mut changes = self.changes(table, output, mismatches)?;
        let seen = changes.table.seen.take();
        match (stage, seen) {
            (LoadStage::Reconcile, _) => changes.begin_reload()?,
            (LoadStage::Done, Some(seen)) => {
                let unseen = KeyRange { except: Some(seen), ..KeyRange::default() };
                changes.delete_each(unseen, |_| true, &Envelope::default())?;
            }
            _ => {}
        }
        changes.output.end_own();
        seen.map_or(Ok(()), |seen| changes.store.discard(seen))
    }

    pub fn drop_table(
        &mut self,
        table: Arc<Table>,
        output: &mut Output,
        mismatches: &mut Mismatches,
    ) -> Result<()> {
        let mut changes = self.changes(&table, output, mismatches)?;
        if changes.delete_instead_of_clearing(&Envelope::default())? {
            changes.output.end_own();
        } else {
            changes.output.push(Event::Drop(table))?;
        }
        changes.forget_rows()
    }

    fn changes<'a, 'o>(
        &'a mut self,
        definition: &Arc<Table>,
        output: &'a mut Output<'o>,
        mismatches: &'a mut Mismatches,
    ) -> Result<RowChanges<'a, 'o>> {
        let Self { store, policy, tables } = self;
        let table = match tables.entry(definition.name.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(FeedTable::read(store, definition, &policy.rules_fingerprint)?)
            }
        };
        if !Arc::ptr_eq(&table.definition, definition) {
            table.redefine(store, definition)?;
        }
        Ok(RowChanges { table, store, output, mismatches, policy })
    }
}

struct RowChanges<'a, 'o> {
    table: &'a mut FeedTable,
    store: &'a mut Store,
    output: &'a mut Output<'o>,
    mismatches: &'a mut Mismatches,
    policy: &'a Policy,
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

    fn find(&mut self, key: Vec<u8>) -> Result<Found> {
        let stored = self.store.get(self.table.rows, &key)?;
        let row = stored.as_deref().map(|bytes| self.decode(bytes)).transpose()?;
        Ok(Found { key, stored, row })
    }

    /// A cell that is absent within the stored row is unknown, unless the target is a database.
    fn decode(&mut self, bytes: &[u8]) -> Result<Row> {
        let row = self.table.decode(self.store, bytes)?;
        self.pad(&row, row.cells().len())
    }

    /// Puts NULL in the absent cells from `first` on. A database may have a default for them, so there
    /// they stay absent, but for those that the rules read.
    fn pad(&mut self, row: &Row, first: usize) -> Result<Row> {
        let definition = &self.table.definition;
        let read = match self.policy.is_for_database {
            true => Some(self.output.rule_inputs(definition)?.all),
            false => None,
        };
        let is_null = |at| read.as_ref().map_or(at >= first, |read| read.contains(&at));
        let cell = |at| row.get(at).or(if is_null(at) { Cell::Null } else { Cell::Absent });
        Ok((0..definition.columns.len()).map(cell).collect())
    }

    fn put(&self, found: &Found, row: Option<&Row>) -> Result<()> {
        let new = row.map(|row| self.table.encode(row));
        self.store.replace(self.table.rows, &found.key, found.stored.as_deref(), new.as_deref())
    }

    /// The consumers have none of the table's rows any more.
    fn forget_rows(&mut self) -> Result<()> {
        self.table.sent_under = Some(self.policy.rules_fingerprint.clone());
        self.table.forget_rows(self.store, true)?;
        self.table.save(self.store)
    }

    /// Where the store cannot tell what the target holds, the table is cleared instead.
    fn begin_reload(&mut self) -> Result<()> {
        let has_rows = !self.store.page(self.table.rows, &[], None, false)?.is_empty();
        if self.table.is_complete && has_rows && self.can_delete_what_was_sent()? {
            self.table.seen = Some(self.store.new_space()?);
            return Ok(());
        }
        if has_rows || !self.knows_all_rows() || self.table.definition.key.is_empty() {
            self.output.change(Change::clear(self.table.definition.clone()), Manner::AsItCame)?;
        }
        self.forget_rows()
    }

    fn note_other_rules(&mut self) -> Result<()> {
        let has_other_rules = |it: &mut String| *it != self.policy.rules_fingerprint;
        if self.table.sent_under.take_if(has_other_rules).is_none() {
            return Ok(());
        }
        let name = &self.table.definition.name;
        tracing::warn!(
            "the row store has {name} as earlier rules cleaned and sent it; --reload {name} brings it \
             and the target up to date"
        );
        self.table.save(self.store)
    }

    fn count(&mut self, kind: MismatchKind, count: u64) {
        *self.mismatches.entry((self.table.definition.name.clone(), kind)).or_default() += count;
    }

    /// Whether a row that the store lacks is one that the consumers lack too.
    fn knows_all_rows(&self) -> bool {
        self.table.is_complete && !self.policy.is_for_database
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
        let is_whole_update = change.operation == Operation::Update && change.whole_row;
        if old.row.is_none() && !is_insert && !change.whole_row {
            if self.policy.is_for_database
                && read_back::complete(&mut change, self.output)? == Outcome::Ready
            {
                return self.output.change(change, Manner::AsItCame);
            }
            let is_new_row = change.operation == Operation::Merge && self.table.is_complete;
            match self.policy.missing_row {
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
        let cell = |at| change.new_cell(at).or(kept.map_or(Cell::Absent, |row| row.get(at)));
        let after: Row = (0..change.table.columns.len()).map(cell).collect();
        if old.row.is_none() && is_whole_update && after.cells().any(Cell::is_absent) {
            self.count(MismatchKind::PartialRowInserted, 1);
        }
        change.after = if change.whole_row { self.pad(&after, 0)? } else { after };
        change.whole_row |= (self.policy.is_for_database && kept.is_some())
            || !change.after.cells().any(Cell::is_absent);

        if let Some(moved) = &moved {
            self.put(&old, None)?;
            if let Some(displaced) = &moved.row {
                self.send_deletion(displaced.clone(), &change.envelope)?;
            }
        }
        self.put(moved.as_ref().unwrap_or(&old), Some(&change.after))?;
        if let Some(seen) = self.table.seen {
            self.store.set(seen, &old.key, Some(&[1]))?;
        }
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
            envelope: Envelope { criteria: 0, is_cascade: false, ..envelope.clone() },
            ..Change::new(table, Operation::Delete, row, Row::default(), false)
        };
        self.output.change(deletion, Manner::AsDifference)
    }

    fn delete_matching(&mut self, change: Change) -> Result<()> {
        let passes = |row: &Row, at: usize| change.before.get(at).or(row.get(at)) == row.get(at);
        let matches = |row: &Row| change.table.key.iter().all(|&at| passes(row, at));
        // A key is stored as its length and then its values, so rows that share the first lie together.
        let values = change.table.key.iter().map(|&at| change.before.get(at));
        let mut prefix = encode(&change.table.key.len());
        prefix.extend(values.take_while(|it| !it.is_absent()).flat_map(|it| encode(&it.value())));
        let range = KeyRange { prefix, ..KeyRange::default() };
        let count = self.delete_each(range, matches, &change.envelope)?;
        if count > 1 && !change.envelope.is_cascade {
            self.count(MismatchKind::DeletedByCriteria, count);
        }
        if self.table.is_complete { Ok(()) } else { self.output.change(change, Manner::AsItCame) }
    }

    fn delete_each(
        &mut self,
        range: KeyRange,
        matches: impl Fn(&Row) -> bool,
        envelope: &Envelope,
    ) -> Result<u64> {
        let (mut after, mut count) = (range.prefix.clone(), 0);
        loop {
            let page =
                self.store.page_within(self.table.rows, &range.prefix, &after, range.except)?;
            let Some(last) = page.last() else { return Ok(count) };
            after.clone_from(&last.key);
            for entry in page {
                let row = self.decode(&entry.value)?;
                if matches(&row) {
                    self.store.replace(self.table.rows, &entry.key, Some(&entry.value), None)?;
                    self.send_deletion(row, envelope)?;
                    count += 1;
                }
            }
        }
    }

    /// Readers that need whole rows, such as Flink's, take no clear. So it becomes a delete of each
    /// row, where the rules would make of those just what they once sent. Returns whether it did.
    fn delete_instead_of_clearing(&mut self, envelope: &Envelope) -> Result<bool> {
        let can_delete = self.knows_all_rows() && self.can_delete_what_was_sent()?;
        if can_delete {
            self.delete_each(KeyRange::default(), |_| true, envelope)?;
        }
        Ok(can_delete)
    }

    fn can_delete_what_was_sent(&mut self) -> Result<bool> {
        let lineage = self.output.lineage(&self.table.definition)?;
        Ok(!self.table.definition.key.is_empty()
            && self.table.sent_under.as_ref() == Some(&self.policy.rules_fingerprint)
            && !lineage.iter().any(|it| it.is_historical))
    }
}

fn missing(change: &Change) -> Error {
    Error::rejected("there is no earlier row to complete the update from")
        .at(change.describe())
        .fix(
            "read the feed from its load, with --reload if the pipeline has run; or \
             --on-missing-row skip passes over such updates, and --on-missing-row insert makes rows \
             of what they carry",
        )
}
