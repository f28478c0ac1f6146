//! All that would stop a run at the source.

use std::path::Path;

use afterimage_capture::{Discovered, check_plan};
use afterimage_engine::inspection::{Finding, Findings, ProposedRun, check_file};
use afterimage_model::{Result, TableName};

use crate::catalog::rows;
use crate::connection::explain;
use crate::source::open;
use crate::source::shape::{self, table_name};
use crate::source::state::TableStates;

/// Returns the selected tables that can be read.
pub fn check(path: &Path, run: &ProposedRun, findings: &mut Findings) -> Result<Vec<TableName>> {
    let (path, _, connection) = open(path)?;
    let mode = connection.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0));
    if run.follows_changes() {
        check_file(&path, findings);
        if mode.map_err(explain)? != "wal" {
            let finding =
                Finding::new("it is not in WAL mode, so its writers wait whenever we read");
            findings.warning(finding.sql("PRAGMA journal_mode = WAL;"));
        }
    }
    let sql = r"SELECT name FROM pragma_table_list WHERE schema = ?1 AND type = 'table'
                AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name NOT LIKE 'afterimage\_%' ESCAPE '\'";
    let existing: Vec<String> =
        rows(&connection, sql, "main", |row| row.get(0)).map_err(explain)?;
    let states = run.checkpoint.map(TableStates::read).transpose()?.unwrap_or_default();
    let names = existing.iter().map(|name| table_name(name)).chain(states.names().cloned());
    run.check_patterns(&Vec::from_iter(names), findings);

    let (shapes, virtual_tables) = shape::select(&connection, &run.options.tables)?;
    let virtual_columns = shapes
        .iter()
        .flat_map(|shape| shape.omitted.iter().map(|it| format!("{}.{}", shape.name, it.name)));
    for name in virtual_tables.into_iter().chain(virtual_columns) {
        findings.warning(Finding::new(format!("{name} is virtual, and will be left out")));
    }
    let names: Vec<_> = shapes.iter().map(|shape| table_name(&shape.name)).collect();
    check_plan(names.iter().cloned().map(Discovered::sound).collect(), &states, run, findings)?;
    Ok(names)
}
