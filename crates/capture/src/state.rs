//! What the checkpoint holds about each table, and how far its load has come.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

use afterimage_engine::inspection::{LoadPhase, TableStatus};
use afterimage_engine::{Checkpoint, Key, KeyFamily, KeyOwner, Update, to_json};
use afterimage_model::{Result, TableName};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A connector's own record of a table, such as its columns and key. It is stored as a JSON
/// object, to which the engine adds the fields `phase` and `is_joining`.
pub trait SourceTable: Clone + Serialize + DeserializeOwned {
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
    /// The target may have some of its rows, so its load starts with a clear.
    Loading,
    /// It was loaded by `--load only`, from a snapshot that has no place in the log.
    Copied,
    /// The user has accepted a gap, so it is to be followed from the next snapshot with no load.
    Joining,
    /// The target has its load, and gets its changes from this join point on.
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

/// Not every connector's version 1 has a spelling for [`Phase::Joining`]. It is stored as `copied`
/// with a flag, so that a reader that ignores the flag reports a gap, which is true.
#[derive(Serialize, Deserialize)]
struct PhaseFields<P> {
    phase: P,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_joining: bool,
}

impl<T: SourceTable> Serialize for TableState<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Entry<'a, T, P> {
            #[serde(flatten)]
            table: &'a T,
            #[serde(flatten)]
            phase: PhaseFields<P>,
        }
        let is_joining = matches!(self.phase, Phase::Joining);
        let phase =
            T::StoredPhase::from(if is_joining { Phase::Copied } else { self.phase.clone() });
        Entry { table: &self.table, phase: PhaseFields { phase, is_joining } }.serialize(serializer)
    }
}

/// This reads the object twice, because `#[serde(flatten)]` cannot read maps with numeric keys.
impl<'de, T: SourceTable> Deserialize<'de> for TableState<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = serde_json::Value::deserialize(deserializer)?;
        let table = T::deserialize(&entry).map_err(D::Error::custom)?;
        let stored =
            PhaseFields::<T::StoredPhase>::deserialize(&entry).map_err(D::Error::custom)?;
        let phase = if stored.is_joining { Phase::Joining } else { stored.phase.into() };
        Ok(Self { phase, table })
    }
}

/// The state of every table that the pipeline carries. It notes which ones change, so that a
/// commit writes only those.
pub struct TableStates<T: SourceTable> {
    states: BTreeMap<TableName, TableState<T>>,
    changed: BTreeSet<TableName>,
}

impl<T: SourceTable> Default for TableStates<T> {
    fn default() -> Self {
        Self { states: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<T: SourceTable> TableStates<T> {
    const ENTRIES: KeyFamily<TableState<T>> = KeyFamily::new(T::OWNER, "table/");

    pub fn read(checkpoint: &Checkpoint) -> Result<Self> {
        let entries = checkpoint.read_all(&Self::ENTRIES)?.into_iter();
        let states = entries.map(|(_, state)| (state.name(), state)).collect();
        Ok(Self { states, changed: BTreeSet::new() })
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
        Some(state)
    }

    pub fn insert(&mut self, state: TableState<T>) {
        self.changed.insert(state.name());
        self.states.insert(state.name(), state);
    }

    pub fn remove(&mut self, name: &TableName) -> Option<TableState<T>> {
        let (name, state) = self.states.remove_entry(name)?;
        self.changed.insert(name);
        Some(state)
    }

    /// Whether any state has changed since the last mark.
    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(crate) fn take_updates(&mut self) -> impl Iterator<Item = Update> {
        std::mem::take(&mut self.changed).into_iter().map(|name| match self.states.get(&name) {
            Some(state) => Self::ENTRIES.set(&T::entry_id(&name), state),
            None => Self::ENTRIES.delete(&T::entry_id(&name)),
        })
    }

    /// Each table as `afterimage status` shows it.
    pub fn statuses(&self) -> Vec<TableStatus> {
        let status = |(name, state): (&TableName, &TableState<T>)| TableStatus {
            name: name.clone(),
            phase: match state.phase {
                Phase::Waiting | Phase::Joining => LoadPhase::Waiting,
                Phase::Loading => LoadPhase::Loading,
                Phase::Copied => LoadPhase::Copied,
                Phase::Following(_) => LoadPhase::Following,
            },
            rows_read: None,
            rows_expected: None,
        };
        self.iter().map(status).collect()
    }

    /// Each table with whether its load is done, as `afterimage verify` asks.
    pub fn carried(&self) -> Vec<(TableName, bool)> {
        self.iter().map(|(name, state)| (name.clone(), !state.awaits_load())).collect()
    }
}
