//! What a script remembers from one record to the next.

use std::collections::BTreeMap;

use afterimage_model::Cell;
use serde::{Deserialize, Serialize};

use super::Script;

/// The value of a variable or a mapped field, in a buffer that is reused.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct StoredValue {
    state: State,
    text: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unset,
    Absent,
    Null,
    Value,
}

impl StoredValue {
    fn of(text: Option<&str>) -> Self {
        let mut stored = Self::default();
        stored.set(text.map_or(Cell::Null, Cell::Value));
        stored
    }

    pub fn set(&mut self, cell: Cell) {
        self.text.clear();
        self.text.push_str(cell.value().unwrap_or_default());
        self.state = match cell {
            Cell::Absent => State::Absent,
            Cell::Null => State::Null,
            Cell::Value(_) => State::Value,
        };
    }

    pub fn unset(&mut self) {
        self.state = State::Unset;
    }

    pub fn is_set(&self) -> bool {
        self.state != State::Unset
    }

    pub fn cell(&self) -> Cell<'_> {
        match self.state {
            State::Unset | State::Absent => Cell::Absent,
            State::Null => Cell::Null,
            State::Value => Cell::Value(&self.text),
        }
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    pub(super) variables: Vec<StoredValue>,
    pub(super) user_data: StoredValue,
    pub has_changed: bool,
}

/// The memory as a checkpoint holds it. Variables go by name, so that a script can be edited
/// between runs.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SavedMemory {
    variables: BTreeMap<String, Option<String>>,
    user_data: Option<String>,
}

impl Memory {
    pub fn restore(script: &Script, saved: &SavedMemory) -> Self {
        let variables = script.variables.iter().map(|variable| {
            let initial = variable.initial.as_ref().map_or("", |it| &it.text);
            let kept = saved.variables.get(&variable.name.text.to_uppercase());
            StoredValue::of(kept.map_or(Some(initial), Option::as_deref))
        });
        let user_data = StoredValue::of(saved.user_data.as_deref());
        Self { variables: variables.collect(), user_data, has_changed: false }
    }

    pub fn save(&self, script: &Script) -> SavedMemory {
        let text = |stored: &StoredValue| stored.cell().value().map(String::from);
        let names = script.variables.iter().map(|it| it.name.text.to_uppercase());
        let variables = names.zip(self.variables.iter().map(text)).collect();
        SavedMemory { variables, user_data: text(&self.user_data) }
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.variables.resize_with(other.variables.len(), StoredValue::default);
        self.variables.iter_mut().zip(&other.variables).for_each(|(it, from)| it.set(from.cell()));
        self.user_data.set(other.user_data.cell());
    }
}
