//! Which tables a record fills, and which of its items goes to which column.

use std::sync::{Arc, Once};

use afterimage_copybook::Item;
use afterimage_model::{Error, Result, Table};
use tracing::warn;

use super::guard::{FieldReader, Guard};
use super::names::{Naming, same_name};
use super::settings::LAYOUT;

/// The tables of every copybook, under the settings of one run.
#[derive(Debug)]
pub struct Plan {
    /// Each parent comes before its children.
    pub tables: Vec<TablePlan>,
    /// Each parent comes before its children.
    pub records: Vec<RecordPlan>,
    /// The records that `SKIP WHEN` leaves out.
    pub(super) skip: Guard,
    /// What is left out of an extract because no setting chooses among the 01 levels.
    pub(super) notice: Notices,
}

/// A table's columns are its parent's key, in that key's order, then its counter, then its items in
/// the record's order.
#[derive(Debug)]
pub struct TablePlan {
    pub table: Arc<Table>,
    /// A position in [`Plan::tables`]: the table of the enclosing record or array, or of the parent
    /// segment.
    pub parent: Option<usize>,
    /// How many columns it takes from its parent's key.
    pub inherited: usize,
    pub counter: Option<Counter>,
    /// A position in [`Plan::records`].
    pub record: usize,
}

/// A key column that no item holds. Each counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// The record's place in its file.
    RecordNumber,
    /// The occurrence's place in its array.
    Occurrence,
    /// The segment's place among those that agree with it in the rest of their key.
    Twin,
}

/// One type of record: an 01 level, or an 01 level with a layout that has a table of its own.
#[derive(Debug)]
pub struct RecordPlan {
    /// Its guard says which of an extract's records are of this type.
    pub root: Node,
    /// A position in [`Plan::tables`]. The tables of its arrays follow it.
    pub table: usize,
    /// A position in [`Plan::records`].
    pub parent: Option<usize>,
    pub segment: Option<SegmentName>,
    /// Its name in the DBD.
    pub sequence_field: Option<String>,
    /// Of the script's description.
    pub alias: Option<String>,
    /// The name of the copybook or the description's file.
    pub file: String,
    pub(super) notices: Notices,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentName {
    pub database: String,
    pub segment: String,
}

/// An item, and where its values go.
#[derive(Clone, Debug)]
pub struct Node {
    pub item: Item,
    /// As a member of a JSON object: in upper case, with `_` for `-`. A filler has none, and its
    /// members count as its group's. A filler that repeats is named after its first field.
    pub name: Option<String>,
    /// Whether it is read. The columns of an item that is not are null, and its arrays have no rows.
    pub guard: Guard,
    /// For an item with `OCCURS`, unless it is never read.
    pub array: Option<Array>,
    /// A field's column, in the table of the nearest [`Array::Table`] around it or else the record's.
    /// `None` for a group, for a field that is never read, and within a JSON column.
    pub column: Option<usize>,
    /// One for each of the item's members, in the same positions.
    pub members: Vec<Node>,
}

/// Where an array's occurrences go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Array {
    /// Each is a row of this one of [`Plan::tables`].
    Table(usize),
    /// The columns of each lie this far after those of the one before. Those of occurrences past
    /// the count are null.
    Columns { stride: usize },
    /// All are one JSON array in this column, as [`push_json_value`](super::push_json_value) says.
    Json { column: usize },
    /// It is a part of an enclosing array's JSON.
    WithinJson,
}

/// Warnings that are given once, however many readers there are.
#[derive(Debug)]
pub(super) struct Notices {
    texts: Vec<String>,
    given: Once,
}

impl Plan {
    /// The types that an extract's records may have. It warns of the layouts that are not read.
    pub fn records_of_extract(&self) -> Result<Vec<usize>> {
        let is_read = |record: &usize| !self.records[*record].root.guard.is_never();
        let read = Vec::from_iter((0..self.records.len()).filter(is_read));
        let is_told_apart = |record: usize| !self.records[record].root.guard.is_always();
        for (position, record) in self.records.iter().enumerate() {
            let Some(parent) = record.parent else { continue };
            let lacks_parent = is_read(&position) && !is_read(&parent);
            let is_mistaken_for_parent = is_read(&parent) && !is_told_apart(parent);
            if lacks_parent || is_mistaken_for_parent {
                let [child, parent] = [position, parent].map(|it| &self.table_of(it).name);
                let item = record.root.item.name.as_deref().unwrap_or("ITEM");
                return Err(Error::usage(format!(
                    "nothing says which records are of {parent} and which of its child {child}"
                ))
                .fix(format!(
                    "give each a condition, as in {}=\"{item} WHEN FIELD = 'value'\"",
                    LAYOUT.key
                )));
            }
        }
        self.notice.give();
        read.iter().for_each(|&record| self.records[record].give_notices());
        Ok(read)
    }

    /// Sets `chosen` to the types of one record of an extract. It is empty only if a setting skips the
    /// record. A record that is of no type is an error of the kind `Rejected`.
    pub fn choose(&self, read: FieldReader, chosen: &mut Vec<usize>) -> Result<()> {
        self.choose_among(0..self.records.len(), read, chosen)
    }

    /// Whether `SKIP WHEN` leaves a record out.
    pub fn skips(&self, read: FieldReader) -> Result<bool> {
        self.skip.holds(read)
    }

    /// As [`Plan::choose`], where only some types are possible.
    pub fn choose_among(
        &self,
        records: impl Iterator<Item = usize> + Clone,
        read: FieldReader,
        chosen: &mut Vec<usize>,
    ) -> Result<()> {
        chosen.clear();
        if self.skip.holds(read)? {
            return Ok(());
        }
        for record in records.clone() {
            if self.records[record].root.guard.holds(read)? {
                chosen.push(record);
            }
        }
        if chosen.is_empty() {
            return Err(Guard::unmatched(records.map(|it| &self.records[it].root.guard), read));
        }
        Ok(())
    }

    /// The types that a name stands for: a description's alias, else a segment's name, else that of
    /// a table or an 01 level. Letter case does not matter, and `-` is `_`.
    pub fn records_named(&self, name: &str) -> Vec<usize> {
        let namings: [Naming<RecordPlan>; 4] = [
            &|record| record.alias.clone(),
            &|record| record.segment.as_ref().map(|it| it.segment.clone()),
            &|record| Some(self.tables[record.table].table.name.table.clone()),
            &|record| record.root.name.clone(),
        ];
        let found = namings.into_iter().map(|naming| {
            let is_named =
                |it: &usize| naming(&self.records[*it]).is_some_and(|it| same_name(&it, name));
            Vec::from_iter((0..self.records.len()).filter(is_named))
        });
        found.into_iter().find(|records| !records.is_empty()).unwrap_or_default()
    }

    pub fn table_of(&self, record: usize) -> &Arc<Table> {
        &self.tables[self.records[record].table].table
    }

    /// The types of its children, of their children and so on, each parent before its children.
    pub fn descendants(&self, record: usize) -> Vec<usize> {
        let mut family = vec![record];
        for (position, other) in self.records.iter().enumerate().skip(record) {
            if other.parent.is_some_and(|parent| family.contains(&parent)) {
                family.push(position);
            }
        }
        family.split_off(1)
    }

    /// The positions of a record's own table and of its arrays' tables.
    pub fn tables_of(&self, record: usize) -> std::ops::Range<usize> {
        let end = self.records.get(record + 1).map_or(self.tables.len(), |next| next.table);
        self.records[record].table..end
    }
}

impl TablePlan {
    /// The position of the first column that an item fills.
    pub fn first_item_column(&self) -> usize {
        self.inherited + usize::from(self.counter.is_some())
    }
}

impl RecordPlan {
    /// Warns, once, of the layouts that are not read.
    pub fn give_notices(&self) {
        self.notices.give();
    }
}

impl Notices {
    pub fn new(texts: Vec<String>) -> Self {
        Self { texts, given: Once::new() }
    }

    fn give(&self) {
        self.given.call_once(|| self.texts.iter().for_each(|text| warn!("{text}")));
    }
}
