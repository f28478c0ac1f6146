//! Compares a table with the catalog as it last saw it, for changes to rows that the log does not
//! report. The stream has reached both snapshots.

use std::sync::Arc;

use afterimage_capture::{Doubt, TableState};
use afterimage_model::{Result, Table, TableName};
use tracing::warn;

use super::catalog_snapshot::{Attribute, CatalogSnapshot, Xid};
use super::state::{Capture, PostgresTable};
use super::{PostgresSource, partitions, sampling, user_types};
use crate::wire::Connection;

/// Records a doubt for whatever may have changed, and `now` as the catalog that the target agrees
/// with once those are healed. See [`HORIZON`](super::state::HORIZON).
pub(super) fn adopt(
    source: &mut PostgresSource,
    name: &TableName,
    now: CatalogSnapshot,
    horizon: Option<Xid>,
    capture: &mut Capture,
) -> Result<()> {
    let Some(TableState { phase, mut table }) = capture.tables.get(name).cloned() else {
        return Ok(());
    };
    let definition = &Arc::new(source.definition(&table)?);
    let (sql, is_given) = (&mut source.sql, source.given.is_some());
    let is_unlogged = now.parts.values().any(|part| part.is_unlogged);
    let doubts = [
        is_unlogged.then(|| Doubt::definition("it has a partition whose changes are not logged")),
        std::mem::take(&mut table.is_stale).then(|| Doubt::values("it was rewritten")),
        examine_key(&table, &now),
        user_types::examine(&table, &now),
        if is_given { examine_persistence(sql, &table, &now, horizon)? } else { None },
    ];
    doubts.into_iter().flatten().try_for_each(|doubt| capture.doubt(definition, doubt))?;

    let refiled = examine_files(sql, &table, definition, &now, horizon, capture)?;
    let gained = partitions::follow(sql, &table, definition, &now, &refiled, capture)?;
    table.filled.extend(gained);
    table.filled.retain(|part| now.parts.contains_key(part));
    table.new_labels.clear();
    (table.seen, table.truncated_by, table.is_refilled) = (now, None, false);
    capture.tables.insert(TableState { phase, table });
    Ok(())
}

/// A table that is published with its schema or its whole database may be made unlogged for a time.
/// Only its new file shows that.
fn examine_persistence(
    sql: &mut Connection,
    table: &PostgresTable,
    now: &CatalogSnapshot,
    horizon: Option<Xid>,
) -> Result<Option<Doubt>> {
    let is_unexplained = now.parts.get(&table.oid).is_some_and(|part| {
        part.file != table.seen.file_of(table.oid) && Some(part.changed_by) != table.truncated_by
    });
    let is_compacted = match horizon.filter(|_| is_unexplained) {
        Some(horizon) => sampling::has_rows_from_before(sql, table.oid, horizon)?,
        None => false,
    };
    let doubt = Doubt::rows("it was rewritten, perhaps after a time as an unlogged table").remote();
    Ok((is_unexplained && !is_compacted).then_some(doubt))
}

fn examine_key(table: &PostgresTable, now: &CatalogSnapshot) -> Option<Doubt> {
    let (was, is) = (table.seen.key.as_ref()?, now.key.as_ref()?);
    if was.columns != is.columns {
        // The old key still finds its rows, or the table would have been suspended.
        Some(Doubt::definition("it has a new primary key").remote())
    } else if was.constraint != is.constraint && (was.logs_whole_rows || is.logs_whole_rows) {
        // Only then could rows that shared a key meanwhile have been updated or deleted.
        Some(Doubt::rows("its primary key was made again").remote())
    } else {
        None
    }
}

/// A table or partition that has a new file was truncated, rewritten by an `ALTER`, or only
/// compacted. An `ALTER` that changes values touches their column in the catalog, and only a
/// compaction leaves rows that are older than the horizon.
///
/// It doubts a table that may have been rewritten, and otherwise returns the partitions whose new
/// files nothing explains.
fn examine_files(
    sql: &mut Connection,
    table: &PostgresTable,
    definition: &Arc<Table>,
    now: &CatalogSnapshot,
    horizon: Option<Xid>,
    capture: &mut Capture,
) -> Result<Vec<u32>> {
    let seen = &table.seen;
    let is_touched = |column: &&Attribute| {
        seen.numbered(column.number).is_none_or(|was| was.changed_by != column.changed_by)
    };
    let touched = Vec::from_iter(now.attributes.iter().filter(is_touched));
    // With no key, a column that is gone may have been rewritten while it still found rows.
    let is_dropped = |column: &Attribute| now.numbered(column.number).is_none();
    let has_dropped = seen.attributes.iter().any(is_dropped) || seen.last_number != now.last_number;
    let is_altered = !touched.is_empty() || (table.key.is_empty() && has_dropped);
    let is_partitioned = now.parts.get(&table.oid).is_some_and(|part| part.file == 0);
    if !is_altered && !is_partitioned {
        return Ok(Vec::new());
    }

    let mut refiled = Vec::new();
    for (oid, part) in now.leaves().filter(|(oid, part)| part.file != seen.file_of(*oid)) {
        let was_there = seen.parts.contains_key(&oid);
        let is_compacted = match horizon.filter(|_| was_there) {
            Some(horizon) => sampling::has_rows_from_before(sql, oid, horizon)?,
            None => false,
        };
        if !is_compacted {
            refiled.push((oid, Some(part.changed_by) == table.truncated_by));
        }
    }
    // A rewrite leaves no partition its old file.
    let keeps_file = |(oid, part): (u32, &_)| seen.parts.get(&oid).is_some_and(|was| was == part);
    if is_altered && !refiled.is_empty() && !now.leaves().any(keeps_file) {
        let was_truncated = refiled.iter().all(|(_, was_truncated)| *was_truncated);
        capture.doubt(definition, rewrite(table, &touched, is_partitioned, was_truncated))?;
        return Ok(Vec::new());
    }
    if table.is_refilled && !capture.heals() {
        let name = &definition.name;
        warn!(
            "one transaction truncated {name} and filled it again; if it then truncated a \
             partition too, which the log does not show, use --reload {name}"
        );
    }
    let is_logged = !(table.is_refilled && capture.heals());
    refiled.retain(|(_, was_truncated)| !(*was_truncated && is_logged));
    Ok(refiled.into_iter().map(|(oid, _)| oid).collect())
}

fn rewrite(
    table: &PostgresTable,
    touched: &[&Attribute],
    is_partitioned: bool,
    was_truncated: bool,
) -> Doubt {
    let is_key = |column: &&&Attribute| {
        table.key.iter().any(|name| table.number_of(name) == Some(column.number))
    };
    let keeps_type = |column: &&Attribute| {
        table.seen.numbered(column.number).is_some_and(|was| was.ty == column.ty)
    };
    let mut keys = touched.iter().filter(is_key).peekable();
    let doubt = if keys.peek().is_some() {
        let doubt = Doubt::rows("it was rewritten, perhaps with new keys");
        // A key is widened often, and seldom with a USING that changes it.
        if keys.any(keeps_type) { doubt } else { doubt.remote() }
    } else if is_partitioned {
        Doubt::rows("it was rewritten, which would hide a truncated partition").remote()
    } else {
        Doubt::values("it was rewritten")
    };
    if was_truncated { doubt.remote() } else { doubt }
}
