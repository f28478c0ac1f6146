//! Remembers which rows have changed since each record was parked, so that a replay undoes nothing.
//!
//! Time is told by the records' numbers: a change that is applied *after n* is newer than record n
//! and all before it. The checkpoint has an entry for each such row for as long as anything is
//! parked, up to a limit. Past that, a table only notes that some of its rows are not listed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use afterimage_model::{
    Cell, Change, Event, Fingerprint, LoadStage, Operation, Result, Table, TableName,
};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{ENGINE, LAST_PARKED};
use crate::queue::Chunk;
use crate::schema::Urgency;
use crate::sink::{CountingSink, Sink};
use crate::{Checkpoint, Key, KeyFamily, Options, TargetInfo, Updates, to_json};

/// The first record whose later changes are known.
const FIRST_TRACKED: Key<u64> = Key::new(ENGINE, "later");
const ROWS: KeyFamily<RowHistory> = KeyFamily::new(ENGINE, "later_row/");
const TABLES: KeyFamily<TableHistory> = KeyFamily::new(ENGINE, "later_table/");
/// As many again are listed of the rows that parked changes name.
const MOST_ROWS: usize = 10_000;

#[derive(Default)]
pub(crate) struct LaterChanges {
    first_tracked: Option<u64>,
    /// The events have keys that the rules are yet to hide, and a hash of a short key gives it away.
    has_secret_keys: bool,
    is_first_unwritten: bool,
    rows: Histories<RowHistory>,
    tables: Histories<TableHistory>,
}

#[derive(Default)]
struct Histories<T> {
    by_id: HashMap<String, T>,
    unwritten: BTreeSet<String>,
}

/// Each number is the last record that such a change came after, or 0.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct RowHistory {
    /// The entry has missed nothing that came after this record.
    listed_since: u64,
    /// See [`RowId::spelling`]. It is 0 once the entry has had two.
    spelling: u64,
    /// Written whole, or deleted.
    replaced: u64,
    /// Given another key by a partial update, which took the row's other values with it.
    #[serde(default)]
    moved: u64,
    /// Set by a partial update since then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    columns: BTreeMap<String, u64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct TableHistory {
    /// Any row changed.
    changed: u64,
    /// A row changed that has no entry.
    unlisted: u64,
    /// A change could not say which row it was about.
    unidentified: u64,
    /// Emptied, loaded again or dropped, or given another name or key.
    replaced: u64,
}

/// A mended rule may trim or convert a key, and the row is then the same one under another spelling.
/// So a row is filed by the letters and digits of its key alone.
#[derive(Clone, PartialEq)]
struct RowId {
    entry: String,
    /// A hash of the key as it is.
    spelling: u64,
}

/// What to do with a parked change.
pub(super) enum Verdict {
    /// Apply this, which lacks any column that a later change has set.
    Apply(Change),
    Superseded,
    /// With what has happened since, as a clause.
    Conflict(&'static str),
}

impl<T: Clone + Default + PartialEq> Histories<T> {
    fn new(stored: Vec<(&str, T)>) -> Self {
        let by_id = stored.into_iter().map(|(id, history)| (id.to_owned(), history)).collect();
        Self { by_id, unwritten: BTreeSet::new() }
    }

    fn change(&mut self, id: String, change: impl FnOnce(&mut T)) {
        let history = self.by_id.entry(id.clone()).or_default();
        let old = history.clone();
        change(history);
        if *history != old {
            self.unwritten.insert(id);
        }
    }

    fn take_unwritten(&mut self) -> impl Iterator<Item = (String, &T)> {
        let ids = std::mem::take(&mut self.unwritten).into_iter();
        ids.filter_map(|id| self.by_id.get(&id).map(|history| (id, history)))
    }
}

impl LaterChanges {
    pub fn resume(checkpoint: &Checkpoint, target: &TargetInfo, options: &Options) -> Result<Self> {
        Ok(Self {
            has_secret_keys: target.applies_rules && !options.parks_content,
            first_tracked: checkpoint.read(&FIRST_TRACKED)?,
            is_first_unwritten: false,
            rows: Histories::new(checkpoint.read_all(&ROWS)?),
            tables: Histories::new(checkpoint.read_all(&TABLES)?),
        })
    }

    pub fn is_tracking(&self) -> bool {
        self.first_tracked.is_some()
    }

    pub(super) fn knows_of(&self, record: u64) -> bool {
        self.first_tracked.is_some_and(|first| first <= record)
    }

    pub(super) fn begin_tracking(&mut self, record: u64) {
        if self.first_tracked.is_none() {
            (self.first_tracked, self.is_first_unwritten) = (Some(record), true);
        }
    }

    /// Lists the rows of a change that is being parked, even when others no longer are.
    pub(super) fn watch(&mut self, change: &Change, record: u64) {
        for id in row_ids(change).into_iter().flatten() {
            self.list(&id, record, 2 * MOST_ROWS);
        }
    }

    /// Returns whether the row has an entry now.
    fn list(&mut self, id: &RowId, listed_since: u64, limit: usize) -> bool {
        let is_listed = self.rows.by_id.contains_key(&id.entry);
        if !is_listed && (self.has_secret_keys || self.rows.by_id.len() >= limit) {
            return false;
        }
        self.rows.change(id.entry.clone(), |row| match is_listed {
            true if row.spelling == id.spelling => {}
            true => row.spelling = 0,
            false => {
                *row = RowHistory { listed_since, spelling: id.spelling, ..Default::default() }
            }
        });
        true
    }

    /// Notes an event that is applied `after` this record.
    pub(super) fn note(&mut self, event: &Event, after: u64) {
        if !self.knows_of(after) {
            return;
        }
        let raise = |time: &mut u64| *time = after.max(*time);
        let replaced = match event {
            Event::Change(change) if change.operation != Operation::Clear => {
                return self.note_change(change, after);
            }
            Event::Cascade(cascade) => {
                let id = table_id(&cascade.table.name);
                return self.tables.change(id, |table| raise(&mut table.unidentified));
            }
            Event::Change(Change { table, .. })
            | Event::Drop(table)
            | Event::Load(table, LoadStage::Reconcile | LoadStage::ReconcileSlice(_)) => table,
            Event::Alter(it) if !has_same_rows(&it.old, &it.new) => &it.old,
            _ => return,
        };
        self.tables.change(table_id(&replaced.name), |table| raise(&mut table.replaced));
    }

    fn note_change(&mut self, change: &Change, after: u64) {
        let raise = |time: &mut u64| *time = after.max(*time);
        let ids = row_ids(change);
        let is_unidentified = ids.is_none() && change.operation != Operation::Insert;
        let is_moved = ids.as_ref().is_some_and(|[old, new]| old != new);
        let mut is_unlisted = false;
        for (id, is_new_key) in ids.into_iter().flatten().zip([false, true]) {
            if !self.list(&id, after + 1, MOST_ROWS) {
                is_unlisted = true;
            } else if !is_partial(change) || (is_moved && !is_new_key) {
                self.rows.change(id.entry, |row| {
                    raise(&mut row.replaced);
                    if is_partial(change) {
                        raise(&mut row.moved);
                    }
                    row.columns.retain(|_, time| *time > after);
                });
            } else if is_new_key {
                self.rows.change(id.entry, |row| {
                    for (_, name) in set_columns(change) {
                        raise(row.columns.entry(name.to_owned()).or_default());
                    }
                });
            }
        }
        self.tables.change(table_id(&change.table.name), |table| {
            raise(&mut table.changed);
            if is_unlisted {
                raise(&mut table.unlisted);
            }
            if is_unidentified {
                raise(&mut table.unidentified);
            }
        });
    }

    pub(super) fn judge(&self, mut change: Change, record: u64) -> Verdict {
        const UNKNOWN: &str = "has had later changes, which may be to the same row";
        let is_later = |time: u64| time >= record;
        let Some(table) = self.tables.by_id.get(&table_id(&change.table.name)) else {
            return Verdict::Apply(change);
        };
        if is_later(table.replaced) {
            return Verdict::Conflict("has since been emptied, reloaded or redefined");
        }
        let Some([old, new]) = row_ids(&change) else {
            let only_adds = change.operation == Operation::Insert || change.table.key.is_empty();
            return match is_later(table.unidentified) || (!only_adds && is_later(table.changed)) {
                true => Verdict::Conflict(UNKNOWN),
                false => Verdict::Apply(change),
            };
        };
        let rows = [&old, &new].map(|id| self.rows.by_id.get(&id.entry));
        let is_touched = |row: &&RowHistory| {
            is_later(row.replaced) || row.columns.values().any(|it| is_later(*it))
        };
        let is_respelled = |(row, id): (&Option<&RowHistory>, &RowId)| {
            row.is_some_and(|row| row.spelling != id.spelling && is_touched(&row))
        };
        if rows.iter().zip([&old, &new]).any(is_respelled) {
            return Verdict::Conflict(
                "has since had a change under a key that is spelled much alike",
            );
        } else if rows.iter().flatten().any(|row| is_later(row.moved)) {
            return Verdict::Conflict("has since given that row another key");
        } else if old == new && rows[0].is_some_and(|row| is_later(row.replaced)) {
            return Verdict::Superseded;
        }
        let is_known = |row: &Option<&RowHistory>| row.is_some_and(|it| it.listed_since <= record);
        if is_later(table.unidentified) || (is_later(table.unlisted) && !rows.iter().all(is_known))
        {
            return Verdict::Conflict(UNKNOWN);
        }
        let Some(row) = rows.into_iter().flatten().find(is_touched) else {
            return Verdict::Apply(change);
        };
        if old != new || change.operation != Operation::Update || change.whole_row {
            return Verdict::Conflict("has since had a change to a part of the same row");
        }
        let is_set_later = |name: &str| row.columns.get(name).is_some_and(|time| is_later(*time));
        let (stale, standing): (Vec<_>, Vec<_>) =
            set_columns(&change).map(|(at, name)| (at, is_set_later(name))).partition(|it| it.1);
        for (at, _) in stale {
            change.before.set(at, Cell::Absent);
            change.after.set(at, Cell::Absent);
        }
        if standing.is_empty() { Verdict::Superseded } else { Verdict::Apply(change) }
    }

    pub(super) fn take_updates(&mut self) -> Updates {
        let first = self.first_tracked.filter(|_| std::mem::take(&mut self.is_first_unwritten));
        let rows = self.rows.take_unwritten().map(|(id, row)| ROWS.set(&id, row));
        let tables = self.tables.take_unwritten().map(|(id, table)| TABLES.set(&id, table));
        first.map(|it| FIRST_TRACKED.set(&it)).into_iter().chain(rows).chain(tables).collect()
    }

    /// Called once nothing is parked. It returns the updates that delete every entry.
    pub(super) fn forget(&mut self) -> Updates {
        let Self { first_tracked, rows, tables, .. } = std::mem::take(self);
        let rows = rows.by_id.into_keys().map(|id| ROWS.delete(&id));
        let tables = tables.by_id.into_keys().map(|id| TABLES.delete(&id));
        first_tracked
            .map(|_| FIRST_TRACKED.delete())
            .into_iter()
            .chain(rows)
            .chain(tables)
            .collect()
    }
}

fn has_same_rows(old: &Table, new: &Table) -> bool {
    old.name == new.name && old.key.len() == new.key.len()
}

fn is_partial(change: &Change) -> bool {
    matches!(change.operation, Operation::Update | Operation::Merge) && !change.whole_row
}

/// The position and name of each column outside the key that the change gives a value.
fn set_columns(change: &Change) -> impl Iterator<Item = (usize, &str)> {
    let columns = change.table.columns.iter().map(|column| column.name.as_str()).enumerate();
    columns.filter(|(at, _)| !change.after.get(*at).is_absent() && !change.table.key.contains(at))
}

fn table_id(name: &TableName) -> String {
    format!("{:016x}", Fingerprint::of([&name.schema, &name.table]).0)
}

/// Of the row's old and new key, unless the change lacks a part of it.
fn row_ids(change: &Change) -> Option<[RowId; 2]> {
    let Table { name, key, .. } = &*change.table;
    let id = |cell: fn(&Change, usize) -> Cell| {
        let cells = key.iter().map(|&at| Some(cell(change, at)).filter(|it| !it.is_absent()));
        let values: Vec<_> = cells.map(|cell| cell.map(Cell::value)).collect::<Option<_>>()?;
        let plain = values.iter().map(|value| {
            let characters = value.unwrap_or_default().chars().filter(|it| it.is_alphanumeric());
            characters.skip_while(|it| *it == '0').flat_map(char::to_lowercase).collect()
        });
        let entry = Fingerprint::of([table_id(name)].into_iter().chain(plain));
        let spelling = Fingerprint::of([to_json(&values)]).0.get();
        Some(RowId { entry: format!("{:016x}", entry.0), spelling })
    };
    if key.is_empty() { None } else { Some([id(Change::old_cell)?, id(Change::new_cell)?]) }
}

/// Keeps the history up to date in a run that parks nothing itself.
pub(crate) struct NotingSink<'a> {
    sink: CountingSink<'a>,
    later: LaterChanges,
    last_parked: u64,
}

impl<'a> NotingSink<'a> {
    pub fn new(sink: CountingSink<'a>, later: LaterChanges, stored: &Checkpoint) -> Result<Self> {
        Ok(Self { sink, later, last_parked: stored.read(&LAST_PARKED)?.unwrap_or(0) })
    }
}

impl Sink for NotingSink<'_> {
    fn take(&mut self, chunk: &mut Chunk) -> Result<()> {
        chunk.events.iter().for_each(|event| self.later.note(event, self.last_parked));
        self.sink.take(chunk)
    }

    fn commit(&mut self, mut updates: Updates) -> Result<()> {
        updates.extend(self.later.take_updates());
        self.sink.commit(updates)
    }

    fn enforces_foreign_keys(&self) -> bool {
        self.sink.enforces_foreign_keys()
    }

    fn follow_schema(&mut self, urgency: Urgency) -> Result<()> {
        self.sink.follow_schema(urgency)
    }

    fn is_commit_due(&self) -> bool {
        self.sink.is_commit_due()
    }
}
