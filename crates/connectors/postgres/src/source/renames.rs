//! Follows renames as soon as the catalog shows them.
//!
//! The log tells tables by their OIDs and columns by their order, so a change lands in the right
//! place under any name. A target that keeps definitions is therefore given the latest names at
//! once, even for the changes that are still in the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_capture::SourceTable;
use afterimage_model::{Event, Result, TableName};

use super::catalog_snapshot::CatalogSnapshot;
use super::state::{Capture, PostgresTable};
use super::{PostgresSource, catalog};

pub(super) fn follow_all(source: &mut PostgresSource, capture: &mut Capture) -> Result<()> {
    let listed = catalog::list(&mut source.sql)?;
    let oids = BTreeMap::from_iter(listed.iter().map(|(oid, name, _)| (name, *oid)));
    let names = BTreeMap::from_iter(listed.iter().map(|(oid, name, _)| (*oid, name)));
    let is_followed = |(name, _): &(&TableName, _)| capture.keeps_identity(name);
    let followed = capture.tables.iter().filter(is_followed).map(|(_, state)| state.table.clone());
    let followed = Vec::from_iter(followed);
    let snapshots = CatalogSnapshot::of_all(&mut source.sql, followed.iter().map(|it| it.oid))?;
    for table in followed {
        let (mut name, now) = (table.name(), snapshots.get(&table.oid));
        // A name that another table has taken keeps its table at the target, which is reloaded.
        if let Some(&new) = names.get(&table.oid).filter(|_| !oids.contains_key(&name))
            && catalog::is_selected(&capture.start.options.tables, new)
        {
            follow_table(source, &table, new, capture)?;
            name = new.clone();
        }
        let is_same = capture.tables.get(&name).is_some_and(|state| state.oid == table.oid);
        if let Some(now) = now.filter(|_| is_same) {
            follow_columns(source, &name, now, capture)?;
        }
    }
    Ok(())
}

/// Anything but a database is sent a drop, and then the table under its new name.
fn follow_table(
    source: &mut PostgresSource,
    table: &PostgresTable,
    new: &TableName,
    capture: &mut Capture,
) -> Result<()> {
    let old = Arc::new(source.definition(table)?);
    if !capture.start.target.is_database || capture.tables.contains(new) {
        tracing::info!("{} has been renamed to {new}", old.name);
        capture.tables.remove(&old.name);
        capture.outlet.push(Event::Drop(old));
        return Ok(());
    }
    let (schema, name) = (new.schema.clone(), new.table.clone());
    let renamed = PostgresTable { schema, table: name, ..table.clone() };
    capture.rename(old, Arc::new(source.definition(&renamed)?), renamed)
}

/// Renames each column whose new name is free.
pub(super) fn follow_columns(
    source: &mut PostgresSource,
    name: &TableName,
    now: &CatalogSnapshot,
    capture: &mut Capture,
) -> Result<()> {
    while let Some(state) = capture.tables.get(name).filter(|_| capture.target_keeps_definitions())
        && let Some(renamed) = with_one_rename(state, now)
    {
        let (old, new) = (source.definition(state)?, source.definition(&renamed)?);
        capture.rename(Arc::new(old), Arc::new(new), renamed)?;
    }
    Ok(())
}

fn with_one_rename(table: &PostgresTable, now: &CatalogSnapshot) -> Option<PostgresTable> {
    // Some targets take two names that differ in letter case for one.
    let is_free = |new: &str, old: &str| {
        table
            .columns
            .iter()
            .all(|(name, _)| name == old || name.to_lowercase() != new.to_lowercase())
    };
    let (old, new) = table.column_numbers.iter().find_map(|(old, number)| {
        let new = &now.numbered(*number)?.name;
        (new != old && is_free(new, old)).then_some((old, new))
    })?;
    let mut renamed = table.clone();
    let names = renamed.columns.iter_mut().map(|(name, _)| name).chain(&mut renamed.key);
    names.filter(|name| *name == old).for_each(|name| name.clone_from(new));
    let number = renamed.column_numbers.remove(old)?;
    renamed.column_numbers.insert(new.clone(), number);
    Some(renamed)
}
