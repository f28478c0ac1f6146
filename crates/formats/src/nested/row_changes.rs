//! One change of a record, as the changes of its rows.
//!
//! An occurrence is known by its position, so an update writes every occurrence and deletes those past
//! the end. It takes the before image to say which those are. Where that does not say, all of the
//! record's rows in the array's table are deleted first, by the part of their key that is the record's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use afterimage_model::{Cell, Change, Error, Operation, Result, Row, Table};

/// An array's rows on each side of a change, or `None` where that image does not say. The cells of
/// the record's own key need not be set in them.
pub struct ArrayChange {
    /// Its key starts with the record's.
    pub table: Arc<Table>,
    pub before: Option<Vec<Row>>,
    pub after: Option<Vec<Row>>,
    /// Whether `after` has every occurrence that there can be.
    pub is_full: bool,
}

/// The changes that `record` stands for, in the order in which they are to be applied.
///
/// `arrays` and `descendants`, which are the tables of its child segments, have each parent before
/// its children.
pub fn row_changes(
    record: Change,
    arrays: Vec<ArrayChange>,
    descendants: &[Arc<Table>],
) -> Result<Vec<Change>> {
    let below = || arrays.iter().map(|array| &array.table).chain(descendants);
    if record.operation == Operation::Clear {
        return Ok(below().rev().cloned().map(Change::clear).chain([record]).collect());
    }
    let [old_key, new_key] = keys(&record);
    if let Some(table) = below().next() {
        check_key(&record, [&old_key, &new_key], table)?;
    }
    let is_moved = old_key != new_key;
    let cannot_move = |table: &Table, fix: &str| {
        let message = format!("its key changes, and it does not give its rows in {}", table.name);
        Err(Error::rejected(message).at(record.describe()).fix(fix.to_owned()))
    };
    let (mut deletes, mut writes) = (Vec::new(), Vec::new());
    for ArrayChange { table, before, after, is_full } in arrays {
        let (before, after) = match (record.operation, before, after) {
            (Operation::Insert, _, after) => (Some(Vec::new()), after.unwrap_or_default()),
            (Operation::Delete, before, _) => (before, Vec::new()),
            (_, before, Some(after)) => (before, after),
            (_, _, None) if !is_moved => continue,
            (_, Some(before), None) => (Some(before.clone()), before),
            (_, None, None) => return cannot_move(&table, "have the producer send whole records"),
        };
        let after = with_key(after, &table, &new_key);
        match before {
            Some(before) => {
                let before = with_key(before, &table, &old_key);
                compare(&table, before, after, &mut deletes, &mut writes);
            }
            None if is_full && !is_moved && record.operation != Operation::Delete => {
                let merge =
                    |row| Change::new(table.clone(), Operation::Merge, Row::default(), row, true);
                writes.extend(after.into_iter().map(merge));
            }
            None => {
                deletes.push(cascade(&table, &old_key));
                deletes.extend(is_moved.then(|| cascade(&table, &new_key)));
                writes.extend(after.into_iter().map(|row| Change::insert(table.clone(), row)));
            }
        }
    }
    if record.operation == Operation::Delete {
        deletes.extend(descendants.iter().map(|table| cascade(table, &old_key)));
        return Ok(deletes.into_iter().rev().chain([record]).collect());
    }
    match descendants.first() {
        Some(table) if is_moved => {
            cannot_move(table, "key it by its sequence field, which cannot change")
        }
        _ => Ok([record].into_iter().chain(deletes.into_iter().rev()).chain(writes).collect()),
    }
}

/// As [`row_changes`], for a target that may have other occurrences than the change implies: each array
/// that is written replaces whatever rows the record has.
pub fn replacing_row_changes(
    mut record: Change,
    mut arrays: Vec<ArrayChange>,
    descendants: &[Arc<Table>],
) -> Result<Vec<Change>> {
    let [old_key, new_key] = keys(&record);
    let is_insert = record.operation == Operation::Insert;
    for ArrayChange { before, after, is_full, .. } in &mut arrays {
        // A rule may key the rows by their values, and then a full array overwrites none of the old.
        *is_full = false;
        let before = before.take();
        if is_insert {
            after.get_or_insert_default();
        } else if after.is_none() && old_key != new_key {
            *after = before;
        }
    }
    if !is_insert {
        return row_changes(record, arrays, descendants);
    }
    // To the arrays, an insert over a row that may be there is an update with no before image.
    record.operation = Operation::Update;
    let mut changes = row_changes(record, arrays, descendants)?;
    changes[0].operation = Operation::Insert;
    Ok(changes)
}

/// The record's old key and its new one.
fn keys(record: &Change) -> [Row; 2] {
    let columns = || record.table.key.iter();
    [
        columns().map(|&column| record.old_cell(column)).collect(),
        columns().map(|&column| record.new_cell(column)).collect(),
    ]
}

fn check_key(record: &Change, keys: [&Row; 2], child: &Table) -> Result<()> {
    let (table, child) = (&record.table, &child.name);
    if table.key.is_empty() {
        return Err(Error::usage(format!(
            "{} needs a key, to tie the rows of {child} to it",
            table.name
        ))
        .fix(format!("give --key {}=COLUMN, or --nested json", table.name.table)));
    }
    let lacks = |position: usize| keys.iter().any(|key| key.get(position).value().is_none());
    match table.key_names().enumerate().find(|(position, _)| lacks(*position)) {
        None => Ok(()),
        Some((_, column)) => Err(Error::rejected(format!(
            "it has no {column}, which ties the rows of {child} to it"
        ))
        .at(record.describe())
        .fix("have the producer send the whole key")),
    }
}

/// An occurrence is whole, so what it leaves out is null.
fn with_key(rows: Vec<Row>, table: &Table, key: &Row) -> Vec<Row> {
    let complete = |row: Row| {
        let cell = |column| match table.key.iter().position(|&it| it == column) {
            Some(position) => key.get(position).or(row.get(column)),
            None => row.get(column).or(Cell::Null),
        };
        (0..table.columns.len()).map(cell).collect()
    };
    rows.into_iter().map(complete).collect()
}

fn compare(
    table: &Arc<Table>,
    before: Vec<Row>,
    after: Vec<Row>,
    deletes: &mut Vec<Change>,
    writes: &mut Vec<Change>,
) {
    let key = |row: &Row| {
        Vec::from_iter(
            table.key.iter().map(|&it| row.get(it).value().unwrap_or_default().to_owned()),
        )
    };
    let kept: HashSet<_> = after.iter().map(key).collect();
    let mut old = HashMap::new();
    for row in before {
        match key(&row) {
            key if kept.contains(&key) => _ = old.insert(key, row),
            _ => deletes.push(Change::new(
                table.clone(),
                Operation::Delete,
                row,
                Row::default(),
                false,
            )),
        }
    }
    writes.extend(after.into_iter().map(|row| match old.remove(&key(&row)) {
        Some(before) => Change::new(table.clone(), Operation::Update, before, row, true),
        None => Change::insert(table.clone(), row),
    }));
}

/// A delete of all the rows whose key starts with `key`.
fn cascade(table: &Arc<Table>, key: &Row) -> Change {
    let mut before = Row::default();
    table.key.iter().zip(key.cells()).for_each(|(&column, cell)| before.set(column, cell));
    let mut change = Change::new(table.clone(), Operation::Delete, before, Row::default(), false);
    change.envelope.criteria = key.cells().len() as u16;
    change.envelope.is_cascade = true;
    change
}
