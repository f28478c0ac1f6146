//! Turns the rows that a record stood for, and those that it stands for now, into changes.
//!
//! Rows are paired by their key and not by their place in the array. An array whose first
//! occurrence is removed would otherwise give each row the key of the next, while that is still there.

use std::collections::{HashMap, HashSet};

use afterimage_model::{Operation, Row};

/// A row, and whatever the caller keeps with it.
pub(super) type Tagged<T> = (Row, T);

pub(super) struct Difference<T> {
    pub operation: Operation,
    pub before: Row,
    pub after: Row,
    pub tag: T,
}

/// The deletes come first. With no `key`, a row that is among both is left alone.
pub(super) fn differences<T>(
    old: Vec<Tagged<T>>,
    new: Vec<Tagged<T>>,
    key: &[usize],
) -> Vec<Difference<T>> {
    let mut positions = HashMap::<_, Vec<usize>>::new();
    for (position, (row, _)) in old.iter().enumerate() {
        positions.entry(identity(row, key)).or_default().push(position);
    }
    let mut old = Vec::from_iter(old.into_iter().map(Some));
    let mut changes = Vec::new();
    for (after, tag) in new {
        let position = positions.get_mut(&identity(&after, key)).and_then(Vec::pop);
        let (operation, before) = match position.and_then(|it| old[it].take()) {
            Some(_) if key.is_empty() => continue,
            Some((before, _)) => (Operation::Update, before),
            None => (Operation::Insert, Row::default()),
        };
        changes.push(Difference { operation, before, after, tag });
    }
    let deletes = old.into_iter().flatten().map(|(before, tag)| Difference {
        operation: Operation::Delete,
        before,
        after: Row::default(),
        tag,
    });
    deletes.chain(changes).collect()
}

/// Removes each row whose key an earlier one has, and returns the first of those.
pub(super) fn remove_duplicates<T>(rows: &mut Vec<Tagged<T>>, key: &[usize]) -> Option<Tagged<T>> {
    let mut seen = HashSet::new();
    let is_duplicate = |it: &mut Tagged<T>| !key.is_empty() && !seen.insert(identity(&it.0, key));
    Vec::from_iter(rows.extract_if(.., is_duplicate)).into_iter().next()
}

fn identity(row: &Row, key: &[usize]) -> Vec<Option<String>> {
    match key {
        [] => row.cells().map(|cell| cell.value().map(String::from)).collect(),
        _ => key.iter().map(|&column| row.get(column).value().map(String::from)).collect(),
    }
}
