//! What the checkpoint holds about each table, and how far its load has come.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

use afterimage_engine::inspection::{LoadPhase, TableStatus};
use afterimage_engine::{Checkpoint, Key, KeyFamily, KeyOwner, Update, to_json};
use afterimage_model::{Result, Slice, TableName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Doubt;
use crate::entry::Entry;
use crate::load::{Mode, Progress};
use crate::stored_names::StoredNames;

/// A connector's own record of a table, such as its columns and key. It is stored as a JSON
/// object, to which the engine adds the fields `phase`, `is_joining`, `joined`, `load` and `doubt`.
pub trait SourceTable: Clone + Sync + Serialize + DeserializeOwned {
    /// The owner of the checkpoint's `position` and `table/…` entries.
    const OWNER: KeyOwner;
    const POSITION: Key<Self::Position> = Key::new(Self::OWNER, "position");

    /// A place in the log, between two transactions.
    type Position: Clone + Serialize + DeserializeOwned;
    type JoinPoint: JoinPoint;
    /// How a phase is written in the checkpoint. A new connector uses [`Phase`] itself.
    type StoredPhase: Serialize
        + DeserializeOwned
        + From<Phase<Self::JoinPoint>>
        + Into<Phase<Self::JoinPoint>>;

    fn name(&self) -> TableName;

    /// Whether it has a key that the source keeps unique and can sort by. Only then is it read in
    /// ranges, so that its load can resume, and can go on while other tables are followed.
    fn has_ordered_key(&self) -> bool;

    /// Whether every transaction before `other` lies before `position` too.
    fn has_reached(position: &Self::Position, other: &Self::Position) -> bool;

    /// Has a [`RangeReader`](crate::RangeReader) read only the rows of this slice from this copy of
    /// the record. It does no harm to read more.
    fn restrict(&mut self, _slice: &Slice) {}

    /// What follows `table/` in the key of a table's entry.
    fn entry_id(name: &TableName) -> String {
        to_json(&(&name.schema, &name.table))
    }
}

/// The place in the log where a table's snapshot was taken.
pub trait JoinPoint: Clone {
    /// What the log says of where a change lies, such as its transaction's commit position.
    type Commit<'a>;

    /// Whether the snapshot was taken before this commit, and so does not show it.
    fn precedes(&self, commit: Self::Commit<'_>) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase<J> {
    /// The target has none of the table's rows.
    Waiting,
    /// The target may have any rows, which its load is to replace.
    Loading,
    /// It was loaded by `--load only`, from a snapshot that has no place in the log.
    Copied,
    /// The user has accepted a gap, so it is to be followed from the next snapshot with no load.
    Joining,
    /// The target gets its changes from this join point on. Its load may still be going on.
    Following(J),
}

/// A table's phase beside the connector's record of it, to which it dereferences.
#[derive(Clone)]
pub struct TableState<T: SourceTable> {
    pub phase: Phase<T::JoinPoint>,
    pub table: T,
}

impl<T: SourceTable> TableState<T> {
    /// Whether a logged change to this table must be sent, because no load shows it or will.
    #[inline]
    pub fn needs(&self, commit: <T::JoinPoint as JoinPoint>::Commit<'_>) -> bool {
        self.join_point().is_some_and(|join_point| join_point.precedes(commit))
    }

    #[inline]
    pub fn join_point(&self) -> Option<&T::JoinPoint> {
        if let Phase::Following(join_point) = &self.phase { Some(join_point) } else { None }
    }

    pub fn is_followed(&self) -> bool {
        self.join_point().is_some()
    }

    pub fn awaits_load(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Loading)
    }
}

impl<T: SourceTable> Deref for TableState<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.table
    }
}

impl<T: SourceTable> DerefMut for TableState<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.table
    }
}

/// The state of every table that the pipeline carries. It notes which ones change, so that a
/// commit writes only those.
pub struct TableStates<T: SourceTable> {
    states: BTreeMap<TableName, TableState<T>>,
    /// The loads that have begun and not ended.
    loads: BTreeMap<TableName, Progress>,
    doubts: BTreeMap<TableName, Doubt>,
    changed: BTreeSet<TableName>,
    /// The tables that are no longer carried, and whose rows were left at the target.
    pub(crate) left: StoredNames<T>,
    /// Those of them that the source took away, and not `--tables`.
    pub(crate) departed: StoredNames<T>,
    /// Whether anything but a load has changed.
    has_changed_state: bool,
    /// The tables that have gone before their loads ended.
    pub(crate) gone_unloaded: Vec<TableName>,
}

impl<T: SourceTable> Default for TableStates<T> {
    fn default() -> Self {
        let (states, loads, doubts, changed, has_changed_state, gone_unloaded) = Default::default();
        let (left, departed) = (StoredNames::new("left/"), StoredNames::new("departed/"));
        Self { states, loads, doubts, changed, left, departed, has_changed_state, gone_unloaded }
    }
}

impl<T: SourceTable> TableStates<T> {
    const ENTRIES: KeyFamily<Entry<T>> = KeyFamily::new(T::OWNER, "table/");

    pub fn read(checkpoint: &Checkpoint) -> Result<Self> {
        let mut tables = Self::default();
        for (_, Entry { state, load, doubt }) in checkpoint.read_all(&Self::ENTRIES)? {
            tables.loads.extend(load.map(|load| (state.name(), load)));
            tables.doubts.extend(doubt.map(|doubt| (state.name(), doubt)));
            tables.states.insert(state.name(), state);
        }
        tables.left.read(checkpoint)?;
        tables.departed.read(checkpoint)?;
        Ok(tables)
    }

    pub fn get(&self, name: &TableName) -> Option<&TableState<T>> {
        self.states.get(name)
    }

    pub fn contains(&self, name: &TableName) -> bool {
        self.states.contains_key(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TableName, &TableState<T>)> + Clone {
        self.states.iter()
    }

    pub fn names(&self) -> impl Iterator<Item = &TableName> + Clone {
        self.states.keys()
    }

    pub fn values(&self) -> impl Iterator<Item = &TableState<T>> + Clone {
        self.states.values()
    }

    /// A state to change. It is written with the next mark.
    pub fn edit(&mut self, name: &TableName) -> Option<&mut TableState<T>> {
        let state = self.states.get_mut(name)?;
        self.changed.insert(name.clone());
        self.has_changed_state = true;
        Some(state)
    }

    pub fn insert(&mut self, state: TableState<T>) {
        self.changed.insert(state.name());
        self.has_changed_state = true;
        self.states.insert(state.name(), state);
    }

    pub fn remove(&mut self, name: &TableName) -> Option<TableState<T>> {
        let (name, state) = self.states.remove_entry(name)?;
        let was_doubted = self.doubts.remove(&name).is_some();
        if self.loads.remove(&name).is_some() || was_doubted || state.awaits_load() {
            self.gone_unloaded.push(name.clone());
        }
        self.changed.insert(name);
        self.has_changed_state = true;
        Some(state)
    }

    /// Gives a table a new record, which may have another name. All else goes with it.
    pub(crate) fn replace(&mut self, name: &TableName, table: T) {
        let Some(TableState { phase, .. }) = self.states.remove(name) else { return };
        let (load, doubt) = (self.loads.remove(name), self.doubts.remove(name));
        if table.name() != *name && (load.is_some() || doubt.is_some()) {
            self.gone_unloaded.push(name.clone());
        }
        self.loads.extend(load.map(|load| (table.name(), load)));
        self.doubts.extend(doubt.map(|doubt| (table.name(), doubt)));
        self.changed.insert(name.clone());
        self.insert(TableState { phase, table });
    }

    pub(crate) fn add_doubt(&mut self, name: &TableName, doubt: Doubt) {
        let doubt = match self.take_doubt(name) {
            Some(earlier) => earlier.merge(doubt),
            None => doubt,
        };
        self.doubts.insert(name.clone(), doubt);
        self.edit(name);
    }

    pub(crate) fn take_doubt(&mut self, name: &TableName) -> Option<Doubt> {
        let doubt = self.doubts.remove(name)?;
        self.edit(name);
        Some(doubt)
    }

    pub(crate) fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// The table's doubt, if the next plan is to heal it. A load that is going on must end first:
    /// steady doubts would otherwise keep starting it again.
    pub fn due_doubt(&self, name: &TableName) -> Option<&Doubt> {
        self.doubts.get(name).filter(|_| !self.loads.contains_key(name))
    }

    /// The tables that have a [due doubt](Self::due_doubt).
    pub fn doubted(&self) -> impl Iterator<Item = &TableName> {
        self.doubts.keys().filter(|name| self.due_doubt(name).is_some())
    }

    /// Whether its changes are passed over until it has been described and loaded anew.
    #[inline]
    pub fn is_suspended(&self, name: &TableName) -> bool {
        self.doubts.get(name).is_some_and(Doubt::suspends)
    }

    /// Whether the table's load has begun and not ended.
    #[inline]
    pub fn is_loading(&self, name: &TableName) -> bool {
        self.loads.contains_key(name)
    }

    /// Whether it is being loaded, other than by sending again rows that the target has.
    pub(crate) fn is_incomplete(&self, name: &TableName) -> bool {
        self.load(name).is_some_and(|load| load.mode != Mode::Resend)
    }

    pub(crate) fn has_loads(&self) -> bool {
        !self.loads.is_empty()
    }

    pub(crate) fn loads(&self) -> impl Iterator<Item = (&TableName, &Progress)> + Clone {
        self.loads.iter()
    }

    pub(crate) fn load(&self, name: &TableName) -> Option<&Progress> {
        self.loads.get(name)
    }

    pub(crate) fn edit_load(&mut self, name: &TableName) -> Option<&mut Progress> {
        let load = self.loads.get_mut(name)?;
        self.changed.insert(name.clone());
        Some(load)
    }

    pub(crate) fn set_load(&mut self, name: &TableName, load: Progress) {
        self.changed.insert(name.clone());
        self.loads.insert(name.clone(), load);
    }

    pub(crate) fn end_load(&mut self, name: &TableName) -> Option<Progress> {
        let load = self.loads.remove(name)?;
        self.changed.insert(name.clone());
        Some(load)
    }

    /// Whether any state has changed since the last mark.
    pub fn has_changes(&self) -> bool {
        self.has_changed_state
    }

    pub(crate) fn take_updates(&mut self) -> impl Iterator<Item = Update> {
        self.has_changed_state = false;
        std::mem::take(&mut self.changed).into_iter().map(|name| match self.states.get(&name) {
            Some(state) => {
                let entry = Entry {
                    state: state.clone(),
                    load: self.loads.get(&name).cloned(),
                    doubt: self.doubts.get(&name).cloned(),
                };
                Self::ENTRIES.set(&T::entry_id(&name), &entry)
            }
            None => Self::ENTRIES.delete(&T::entry_id(&name)),
        })
    }

    /// Each table as `afterimage status` shows it.
    pub fn statuses(&self) -> Vec<TableStatus> {
        let status = |(name, state): (&TableName, &TableState<T>)| {
            let phase = match state.phase {
                Phase::Waiting | Phase::Joining => LoadPhase::Waiting,
                Phase::Loading => LoadPhase::Loading,
                Phase::Copied => LoadPhase::Copied,
                Phase::Following(_) if self.doubts.contains_key(name) => LoadPhase::Waiting,
                Phase::Following(_) => LoadPhase::Following,
            };
            match self.load(name) {
                Some(load) => load.status(name, LoadPhase::Loading),
                None => {
                    TableStatus { name: name.clone(), phase, rows_read: None, rows_expected: None }
                }
            }
        };
        self.iter().map(status).collect()
    }

    /// Each table with whether its load is done, as `afterimage verify` asks.
    pub fn carried(&self) -> Vec<(TableName, bool)> {
        let is_done = |name, state: &TableState<T>| {
            !state.awaits_load() && !self.is_loading(name) && !self.doubts.contains_key(name)
        };
        self.iter().map(|(name, state)| (name.clone(), is_done(name, state))).collect()
    }
}
