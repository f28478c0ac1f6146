//! Brings the triggers in line with the tables, inside a write transaction.

use afterimage_capture::SourceTable;
use afterimage_engine::to_json;
use afterimage_model::{Affinity, Result, TableName};
use afterimage_sql::Dialect;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::catalog::{Catalog, out_of_order};
use super::cells::write_mixed;
use super::health::TriggerHealth;
use super::log::{ENTRY_COLUMNS, EntryKind, Log, Redefinition, slots};
use super::objects::CapturedTable;
use super::shape::{Declared, Shape};
use super::state::{Capture, SqliteTable};
use super::{SqliteSource, begin_writing, join, schema_version, triggers};
use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::mixed;

/// Gives every carried table the triggers that it needs, removes all others, and brings `catalog`
/// up to date. It returns the followed tables whose triggers it replaced, or `None`, having done
/// nothing, if the schema has changed since `catalog` was read.
pub(super) fn reconcile(
    source: &SqliteSource,
    catalog: &mut Catalog,
    capture: &mut Capture,
) -> Result<Option<Vec<TableName>>> {
    let log = &source.log();
    let is_current = |captured: &CapturedTable, shape: &Shape| {
        captured.name == shape.name
            && !catalog.renames.contains_key(&captured.number)
            && *captured == wanted(log, shape, captured.number)
            && catalog.triggers.health(captured) == TriggerHealth::Sound
    };
    let carried = catalog.shapes.iter();
    let carried =
        carried.filter_map(|(name, shape)| Some((capture.tables.get(name)?.clone(), shape)));
    let carried = Vec::from_iter(carried);
    let is_ready = |(_, shape): &(_, &Shape)| {
        catalog.captured.iter().any(|captured| is_current(captured, shape))
    };
    if capture.position().is_some()
        && carried.len() == catalog.captured.len()
        && carried.iter().all(is_ready)
    {
        return Ok(Some(Vec::new()));
    }

    let writing = begin_writing(log.connection)?;
    if schema_version(log.connection)? != catalog.version {
        return Ok(None);
    }
    let mut old: Vec<_> = catalog.captured.iter().collect();
    if capture.position().is_none() {
        old.clear();
        log.objects.remove(log.connection)?;
        log.objects.create(log.connection, &capture.start.owner, &source.identity)?;
    }
    let (mut captured, mut renewed, mut begun) = (Vec::new(), Vec::new(), 0);
    for (state, shape) in carried {
        let goes_on = |it: &&CapturedTable| match state.is_followed() {
            true => state.needs(it.number),
            false => is_current(it, shape),
        };
        captured.push(match old.iter().position(goes_on).map(|at| old.swap_remove(at)) {
            Some(old) if is_current(old, shape) => old.clone(),
            Some(old) => {
                check_order(log, (old, &state), catalog, capture)?;
                renewed.push(state.name());
                renew(log, shape, old)?
            }
            None => {
                begun += 1;
                begin(log, shape)?
            }
        });
    }
    old.iter().try_for_each(|unused| log.objects.drop_triggers(log.connection, unused))?;
    let version = schema_version(log.connection)?;
    writing.commit().map_err(explain)?;
    (catalog.captured, catalog.version) = (captured, version);
    catalog.renames.clear();
    if begun > 0 {
        let (log, tables) = (log.objects.log(), if begun == 1 { "table" } else { "tables" });
        let is_temporary = capture.start.target.has_no_checkpoint;
        let until = if is_temporary { "this run ends" } else { "`afterimage remove`" };
        tracing::info!(
            "put triggers on {begun} {tables}, which log changes in {log} until {until}"
        );
    }
    Ok(Some(renewed))
}

/// Entries that were logged while an application's trigger fired before ours may be out of order.
fn check_order(
    log: &Log,
    (table, state): (&CapturedTable, &SqliteTable),
    catalog: &Catalog,
    capture: &mut Capture,
) -> Result<()> {
    if let TriggerHealth::Overtaken { by_a_writer: Some(trigger) } = catalog.triggers.health(table)
        && let Some(position) = capture.position()
        && log.has_changes_after(position.entry, table.number)?
    {
        return capture.doubt(&state.definition(), out_of_order(&trigger));
    }
    Ok(())
}

/// Gives a table triggers, under a new number.
fn begin(log: &Log, shape: &Shape) -> Result<CapturedTable> {
    let captured = wanted(log, shape, log.append(EntryKind::Start, 0, None)?);
    log.objects.add_triggers(log.connection, &captured)?;
    Ok(captured)
}

fn wanted(log: &Log, shape: &Shape, number: i64) -> CapturedTable {
    let triggers = triggers::write(log.objects, shape, number);
    CapturedTable { number, name: shape.name.clone(), layout: shape.layout.clone(), triggers }
}

/// Replaces a table's triggers, and logs what the old ones could not know.
fn renew(log: &Log, shape: &Shape, old: &CapturedTable) -> Result<CapturedTable> {
    let captured = wanted(log, shape, old.number);
    log.objects.drop_triggers(log.connection, old)?;
    log.objects.add_triggers(log.connection, &captured)?;
    if old.layout == shape.layout {
        return Ok(captured);
    }
    let is_added = |column: &Declared| !old.layout.columns.iter().any(|it| it.name == column.name);
    let columns = shape.layout.columns.iter();
    let added: Vec<_> = columns.map(|it| is_added(it).then(|| (it, filling(it)))).collect();
    let filling = added.iter().map(|added| spelled(&added.as_ref()?.1)).collect();
    let redefinition = Redefinition { layout: shape.layout.clone(), filling };
    log.append(EntryKind::Redefine, old.number, Some(&to_json(&redefinition)))?;
    log_filled(log, shape, old.number, &added.into_iter().flatten().collect::<Vec<_>>())?;
    Ok(captured)
}

/// What `ADD COLUMN` gives the rows that are there, found by trying it. Where that fails, NULL
/// will do: every row that holds anything else is logged.
fn filling(column: &Declared) -> Value {
    let ty = mixed::declaration(column.affinity());
    let tried = column.default.as_ref().and_then(|default| {
        let scratch = Connection::open_in_memory().ok()?;
        scratch.execute_batch("CREATE TABLE t (a); INSERT INTO t VALUES (0)").ok()?;
        scratch.execute(&format!("ALTER TABLE t ADD COLUMN b {ty} DEFAULT {default}"), []).ok()?;
        scratch.query_row("SELECT b FROM t", [], |row| row.get(0)).ok()
    });
    tried.unwrap_or(Value::Null)
}

fn spelled(value: &Value) -> Option<String> {
    let mut cell = String::new();
    write_mixed(Affinity::Blob, value.into(), &mut cell).ok()?;
    (*value != Value::Null).then_some(cell)
}

fn log_filled(log: &Log, shape: &Shape, number: i64, added: &[(&Declared, Value)]) -> Result<()> {
    if added.is_empty() {
        return Ok(());
    }
    let differs = added.iter().zip(1..).map(|((column, _), n)| {
        let name = Sqlite::quote(&column.name);
        format!("{name} IS NOT ?{n} COLLATE BINARY OR typeof({name}) <> typeof(?{n})")
    });
    let sql = format!(
        "INSERT INTO {} ({ENTRY_COLUMNS}, {}) SELECT {}, {} FROM {} WHERE {}",
        log.objects.log(),
        slots(shape.layout.columns.len()),
        EntryKind::Filled.heading(number),
        shape.column_list(),
        shape.relation(),
        join(differs, " OR "),
    );
    let logged = log.connection.execute(&sql, params_from_iter(added.iter().map(|(_, it)| it)));
    logged.map(drop).map_err(|error| explain(error).at(&shape.name))
}
