//! Turns a table's new columns into an alteration, or says why the stream cannot follow them.
//!
//! The log names columns; their numbers and defaults are only in the catalog, which may be
//! far ahead of the log.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_capture::SourceTable;
use afterimage_engine::to_json;
use afterimage_model::{Alteration, Cell, Error, Result, Row, Table};
use jiff::Timestamp;

use super::PostgresSource;
use super::catalog::oid_list;
use super::catalog_snapshot::CatalogSnapshot;
use super::cells::push_value;
use super::pgoutput::Relation;
use super::state::PostgresTable;
use crate::wire::Connection;

/// Returns the table as `relation` describes it, or `None` if a copy need not change. `recent` is
/// a catalog snapshot from after the change, which saves a query where the columns are the same.
pub(super) fn follow(
    source: &mut PostgresSource,
    known: &PostgresTable,
    relation: &Relation,
    recent: Option<CatalogSnapshot>,
    at: Timestamp,
) -> Result<Option<(PostgresTable, Alteration)>> {
    let (name, mut altered, sql) = (known.name(), known.clone(), &mut source.sql);
    let state = &mut altered;
    let unfollowable = |problem: String| {
        Error::new(format!("cannot follow {name}: {problem}")).fix(format!(
            "make the same change to the copy and to any --schema file, then use --reload {name}"
        ))
    };
    let now = match recent.filter(|_| state.columns == relation.columns) {
        None => CatalogSnapshot::of(sql, state.oid)?,
        recent => recent,
    };
    if let Some(now) = &now {
        renumber(state, relation, now)?.map_or(Ok(()), |problem| Err(unfollowable(problem)))?;
    }
    if !keeps_its_key(sql, state, relation)? {
        return Err(unfollowable("its key has changed".to_owned()));
    }
    let now = now.unwrap_or_default();
    let loosened = loosen(state, &now);
    if state.columns == relation.columns && loosened.is_empty() {
        return Ok(None);
    }

    let mut old = source.definition(known)?;
    old.columns.iter_mut().for_each(|column| column.nullable = !loosened.contains(&column.name));
    (state.columns, state.defined_at) = (relation.columns.clone(), at);
    let new = source.definition(state)?;
    let filling = filling(&mut source.sql, state, &now, &old, &new)?;
    let alteration = Alteration { old: Arc::new(old), new: Arc::new(new), filling };
    alteration
        .obstacle()
        .map_or(Ok(Some((altered, alteration))), |problem| Err(unfollowable(problem)))
}

/// Notes the numbers of new columns, or says why a name may not mean the column that it did.
fn renumber(
    state: &mut PostgresTable,
    relation: &Relation,
    now: &CatalogSnapshot,
) -> Result<Option<String>> {
    let is_in = |columns: &[(String, _)], name: &str| columns.iter().any(|(is, _)| is == name);
    let names = relation.columns.iter().map(|(name, _)| name);
    let (kept, added): (Vec<_>, Vec<_>) = names.partition(|name| is_in(&state.columns, name));
    let numbers = &mut state.column_numbers;
    if let Some(name) = kept.into_iter().find(|name| {
        now.named(name).is_some_and(|column| numbers.get(*name) != Some(&column.number))
    }) {
        return Ok(Some(format!("another column has taken the name {name}")));
    }
    for (went, _) in state.columns.iter().filter(|(name, _)| !is_in(&relation.columns, name)) {
        let successor = numbers.remove(went).map(|number| now.numbered(number));
        if let Some(Some(renamed)) = successor {
            return Ok(Some(format!("its column {went} has been renamed to {}", renamed.name)));
        }
        let is_traced = successor.is_some() && added.iter().all(|name| now.named(name).is_some());
        if let Some(came) = added.first().filter(|_| !is_traced) {
            return Ok(Some(format!(
                "{went} went and {came} came, and the log cannot tell that from a rename"
            )));
        }
    }
    for name in added {
        match now.named(name) {
            Some(column) if numbers.values().any(|&number| number == column.number) => {
                return Ok(Some(format!("another column has taken the name {name}")));
            }
            Some(column) => numbers.insert(name.clone(), column.number),
            // A commit is in the log a moment before others can see it.
            None if now.last_number == state.seen.last_number => {
                return Err(Error::transient(format!("the catalog does not yet show {name}")));
            }
            None => None,
        };
    }
    Ok(None)
}

/// Returns the columns that have lost their NOT NULL, and records that they have.
fn loosen(state: &mut PostgresTable, now: &CatalogSnapshot) -> Vec<String> {
    let was_required = state.seen.attributes.iter_mut().filter(|column| column.is_required);
    let loosened =
        was_required.filter(|was| now.numbered(was.number).is_some_and(|is| !is.is_required));
    loosened
        .map(|column| {
            column.is_required = false;
            column.name.clone()
        })
        .collect()
}

/// If the key stopped being unique, an insert would overwrite another row at the target.
fn keeps_its_key(sql: &mut Connection, state: &PostgresTable, relation: &Relation) -> Result<bool> {
    let (key, identity) = (&state.key, &relation.identity);
    if key.iter().any(|column| relation.columns.iter().all(|(name, _)| name != column)) {
        return Ok(false);
    }
    if !relation.logs_whole_rows && !identity.is_empty() {
        return Ok(identity.len() == key.len() && key.iter().all(|k| identity.contains(k)));
    }
    if !state.key_is_enforced {
        return Ok(true);
    }
    // Here the log names no key, so the catalog must. A dropped table gets the benefit of doubt.
    let lacks_unique_index = "
        SELECT FROM pg_class c WHERE oid = $1 AND NOT EXISTS (
            SELECT FROM pg_index
            WHERE indrelid = c.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL
              AND (indkey::int2[])[0:indnkeyatts - 1] <@ ARRAY(
                  SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND $2::jsonb ? attname))";
    Ok(sql.query(lacks_unique_index, &[&state.oid.to_string(), &to_json(key)])?.is_empty())
}

/// What the older rows hold in each added column. PostgreSQL keeps that in the catalog until
/// the table is rewritten; after that the table is marked stale, so that its rows are sent again.
fn filling(
    sql: &mut Connection,
    state: &mut PostgresTable,
    now: &CatalogSnapshot,
    old: &Table,
    new: &Table,
) -> Result<Row> {
    let kept_values = format!(
        "SELECT attrelid, array_to_string(attmissingval, '') FROM pg_attribute
         WHERE attrelid = ANY({}) AND attname = $1 AND atthasmissing",
        oid_list(now.leaves().map(|(oid, _)| oid)),
    );
    let mut filling = Row::default();
    for column in &new.columns {
        if old.column(&column.name).is_some() {
            filling.push(Cell::Absent);
            continue;
        }
        let rows = sql.query(&kept_values, &[&column.name])?;
        let keepers = rows.iter().map(|row| row.get(0)).collect::<Result<BTreeSet<u32>>>()?;
        let values: BTreeSet<_> = rows.iter().map(|row| row.text(1)).collect();
        match values.first() {
            Some(value) => push_value(&mut filling, column.ty, value),
            None => filling.push(Cell::Null),
        }
        let has_forgotten = (now.leaves())
            .any(|(oid, part)| part.file != state.seen.file_of(oid) && !keepers.contains(&oid));
        // A column that the last catalog snapshot did not list, though it existed then, was a
        // generated one, whose values were never sent.
        let is_old = now.named(&column.name).map(|is| is.number <= state.seen.last_number);
        state.is_stale |= values.len() > 1 || has_forgotten || is_old.unwrap_or(true);
    }
    Ok(filling)
}
