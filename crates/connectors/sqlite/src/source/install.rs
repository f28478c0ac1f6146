//! Brings the triggers in line with the tables, inside a write transaction.

use afterimage_engine::to_json;
use afterimage_model::{Affinity, Result};
use afterimage_sql::Dialect;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::capture::Watched;
use super::cells::write_mixed;
use super::log::{ENTRY_COLUMNS, Kind, Log, Redefinition, slots};
use super::shape::{Declared, Shape};
use super::{join, triggers};
use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::mixed;

/// Gives a table triggers, under a new number.
pub(super) fn begin(log: &Log, shape: &Shape) -> Result<Watched> {
    let watched = wanted(log, shape, log.append(Kind::Start, 0, None)?);
    log.capture.watch(log.connection, &watched)?;
    Ok(watched)
}

pub(super) fn wanted(log: &Log, shape: &Shape, number: i64) -> Watched {
    let triggers = triggers::write(log.capture, shape, number);
    Watched { number, name: shape.name.clone(), layout: shape.layout.clone(), triggers }
}

/// Replaces a table's triggers, and logs what the old ones could not know.
pub(super) fn renew(log: &Log, shape: &Shape, old: &Watched) -> Result<Watched> {
    let watched = wanted(log, shape, old.number);
    log.capture.unwatch(log.connection, old)?;
    log.capture.watch(log.connection, &watched)?;
    if old.layout == shape.layout {
        return Ok(watched);
    }
    let is_added = |column: &Declared| !old.layout.columns.iter().any(|it| it.name == column.name);
    let columns = shape.layout.columns.iter();
    let added: Vec<_> = columns.map(|it| is_added(it).then(|| (it, filling(it)))).collect();
    let filling = added.iter().map(|added| spelled(&added.as_ref()?.1)).collect();
    let redefinition = Redefinition { layout: shape.layout.clone(), filling };
    log.append(Kind::Redefine, old.number, Some(&to_json(&redefinition)))?;
    log_filled(log, shape, old.number, &added.into_iter().flatten().collect::<Vec<_>>())?;
    Ok(watched)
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
        log.capture.log(),
        slots(shape.layout.columns.len()),
        Kind::Filled.heading(number),
        shape.column_list(),
        shape.relation(),
        join(differs, " OR "),
    );
    let logged = log.connection.execute(&sql, params_from_iter(added.iter().map(|(_, it)| it)));
    logged.map(drop).map_err(|error| explain(error).at(&shape.name))
}
