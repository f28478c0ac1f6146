//! The bulk load, inside a snapshot.

use std::sync::Arc;

use afterimage_engine::{Outlet, RowVisitor, bulk};
use afterimage_model::{Cell, Result, Row, Table};
use jiff::Timestamp;
use mysql::Value;

use super::cells::Speller;
use super::run::Run;
use super::state::{Field, Phase, TableState};
use super::{MysqlSource, catalog};
use crate::connection::Connection;
use crate::kind::Kind;
use crate::quote::identifier;

/// Loads each table that needs it, and leaves it in the phase `done` unless a stop comes first.
pub(super) fn load(run: &mut Run, snapshot: &mut Connection, done: &Phase) -> Result<()> {
    bulk::announce(run.states.values().filter(|state| state.needs_load()).count());
    let mut loader = Loader { source: run.source, outlet: run.outlet, taken_at: Timestamp::now() };
    for state in run.states.values_mut().filter(|state| state.needs_load()) {
        let table = state.definition();
        if let Phase::Loading = std::mem::replace(&mut state.phase, Phase::Loading) {
            bulk::clear(&table, loader.taken_at, loader.outlet);
        }
        loader.outlet.mark([state.update()]);
        if !loader.copy(snapshot, state, &table).map_err(|error| error.at(&state.name))? {
            break;
        }
        state.phase = done.clone();
        loader.outlet.mark([state.update()]);
    }
    run.outlet.report().set_load(None);
    Ok(())
}

struct Loader<'a, 'o> {
    source: &'a mut MysqlSource,
    outlet: &'a mut Outlet<'o>,
    taken_at: Timestamp,
}

impl Loader<'_, '_> {
    /// Says whether it reached the end. If not, the snapshot's connection is of no more use.
    fn copy(
        &mut self,
        snapshot: &mut Connection,
        state: &TableState,
        table: &Arc<Table>,
    ) -> Result<bool> {
        let rows_expected = catalog::estimated_rows(snapshot, &state.name)?;
        let mut runs = bulk::Runs::new(table, self.taken_at, rows_expected);
        let send = &mut |row| runs.send(row, self.outlet);
        if !select(self.source, snapshot, state, "", send)? {
            return Ok(false);
        }
        runs.finish(self.outlet).map(|()| true)
    }
}

/// Visits the rows that pass `test`, and says whether it reached their end.
pub(super) fn select(
    source: &mut MysqlSource,
    connection: &mut Connection,
    state: &TableState,
    test: &str,
    visit: &mut RowVisitor,
) -> Result<bool> {
    let speller = |field: &Field| Speller::new(source, state, field, field.charset.as_deref());
    let spellers: Vec<_> = state.fields.iter().map(speller).collect();
    let columns: Vec<_> = state.fields.iter().map(expression).collect();
    // Text comes as it is stored, to be decoded as the log's is.
    connection.run("SET character_set_results = NULL")?;
    let sql = format!("SELECT {} FROM {}{test}", columns.join(", "), identifier(&state.name.table));
    let has_ended = connection
        .stream(&sql, |values| Ok(visit(row(source, &spellers, values)?)?.is_continue()))?;
    if has_ended {
        connection.run("SET character_set_results = utf8mb4")?;
    }
    Ok(has_ended)
}

fn row(source: &mut MysqlSource, spellers: &[Speller], values: &[Value]) -> Result<Row> {
    let bytes = values.iter().map(|it| if let Value::Bytes(bytes) = it { bytes.len() } else { 0 });
    let mut row = Row::with_capacity(values.len(), bytes.sum());
    for (speller, value) in spellers.iter().zip(values) {
        match value {
            Value::Bytes(bytes) => speller.push_selected(source, &mut row, bytes)?,
            _ => row.push(Cell::Null),
        }
    }
    Ok(row)
}

fn expression(field: &Field) -> String {
    let name = identifier(&field.name);
    match field.kind {
        Kind::Bit(_) | Kind::Year => format!("CAST({name} AS UNSIGNED)"),
        // A FLOAT prints only six digits.
        Kind::Float(_) | Kind::Double(_) => format!("CAST({name} AS DOUBLE)"),
        _ => name,
    }
}
