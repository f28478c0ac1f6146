//! Stable column ids for a database that does not number its columns itself.

use std::collections::BTreeMap;

use afterimage_model::ColumnId;
use serde::{Deserialize, Serialize};

/// Part of a connector's record of a table. By default each column's id is its position, counted
/// from 1, so there is nothing to store until the table's columns first change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnIds {
    by_name: BTreeMap<String, ColumnId>,
    /// The highest id ever given, so that a dropped column's is not used again.
    last: u32,
}

impl ColumnIds {
    pub fn is_by_position(&self) -> bool {
        self.last == 0
    }

    pub fn get(&self, position: usize, name: &str) -> ColumnId {
        self.by_name.get(name).copied().unwrap_or(ColumnId(position as u32 + 1))
    }

    /// The ids after the columns named `old` have been given the names `new`, in the same order.
    #[must_use]
    pub fn renamed(&self, old: &[&str], new: &[&str]) -> Self {
        let entry =
            |(at, (old, new)): (usize, (&&str, &&str))| ((*new).to_owned(), self.get(at, old));
        let by_name = old.iter().zip(new).enumerate().map(entry).collect();
        Self { by_name, last: self.last.max(old.len() as u32) }
    }

    /// The ids after the table's columns have changed from `old` to `new`. A column that stays
    /// keeps its id, and one that is added gets a new one.
    #[must_use]
    pub fn after(&self, old: &[&str], new: &[&str]) -> Self {
        if old == new {
            return self.clone();
        }
        let mut last = self.last.max(old.len() as u32);
        let id = |name: &&str| match old.iter().position(|was| was == name) {
            Some(position) => ((*name).to_owned(), self.get(position, name)),
            None => {
                last += 1;
                ((*name).to_owned(), ColumnId(last))
            }
        };
        Self { by_name: new.iter().map(id).collect(), last }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_outlasts_a_move_and_is_never_used_again() {
        let history: [(&[&str], &[u32]); 5] = [
            (&["a", "b", "c"], &[1, 2, 3]),
            (&["a", "b"], &[1, 2]),
            (&["c", "a", "b"], &[4, 1, 2]),
            (&["b"], &[2]),
            (&["b", "a"], &[2, 5]),
        ];
        let (mut ids, mut old) = (ColumnIds::default(), history[0].0);
        for (step, (new, expected)) in history.into_iter().enumerate() {
            (ids, old) = (ids.after(old, new), new);
            let found = new.iter().enumerate().map(|(at, name)| ids.get(at, name).0);
            assert_eq!(Vec::from_iter(found), expected);
            assert_eq!(ids.is_by_position(), step == 0);
        }
    }
}
