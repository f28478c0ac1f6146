//! The closing summary: what this run committed to each table.

use afterimage_engine::{Counts, MismatchKind, Report};
use afterimage_model::{ErrorKind, Result, TableName};
use serde_json::{Value, json};

use super::columns::{self, Cell};
use super::log::say;
use super::output::print;

/// Reports what was committed, even by a run that failed, and returns the run's `outcome`. The JSON
/// goes to standard error if the run's messages went to standard output.
pub fn show(
    report: &Report,
    in_json: bool,
    stdout_is_target: bool,
    outcome: Result<()>,
) -> Result<()> {
    let is_empty = report.tables().is_empty() && report.parked() == 0;
    if outcome.as_ref().is_err_and(|error| is_empty || error.kind() == ErrorKind::OutputClosed) {
        return outcome;
    }
    if !in_json {
        say(&(as_text(report) + &repeats_note(report.repeats()) + &parking_note(report.parked())));
    } else if stdout_is_target {
        say(&as_json(report));
    } else {
        return outcome.and(print(&as_json(report)));
    }
    outcome
}

fn repeats_note(count: u64) -> String {
    match count {
        0 => String::new(),
        count => format!("\nrepeats dropped: {count}"),
    }
}

fn parking_note(count: u64) -> String {
    match count {
        0 => String::new(),
        count => format!("\nparked: {count}; `afterimage parked list TARGET` gives the reasons"),
    }
}

pub fn figures(counts: Counts) -> [(&'static str, u64); 5] {
    let Counts { loaded, inserted, updated, deleted, cleared } = counts;
    [
        ("loaded", loaded),
        ("inserted", inserted),
        ("updated", updated),
        ("deleted", deleted),
        ("cleared", cleared),
    ]
}

fn as_text(report: &Report) -> String {
    let tables = report.tables();
    if tables.is_empty() {
        return "nothing new was delivered".to_owned();
    }
    let row = |name: String, cells: [String; 5]| -> Vec<Cell> {
        [(name, false)].into_iter().chain(cells.map(|text| (text, true))).collect()
    };
    let mut rows =
        vec![row("table".into(), figures(Counts::default()).map(|(name, _)| name.into()))];
    for (table, counts) in tables {
        rows.push(row(
            columns::printable(&table.to_string()),
            figures(counts).map(|(_, n)| n.to_string()),
        ));
    }
    let mismatches = report.mismatches().into_iter();
    let notes = mismatches
        .map(|found| format!("\n{}: {}: {}", found.table, found.kind.plural(), found.count));
    columns::align(&rows, &mut Vec::new()) + &notes.collect::<String>()
}

pub fn table_as_json(name: &TableName, counts: Counts) -> Value {
    let mut table = json!({ "schema": name.schema, "table": name.table });
    for (field, count) in figures(counts) {
        table[field] = count.into();
    }
    table
}

fn as_json(report: &Report) -> String {
    let mismatches = report.mismatches();
    let tables = report.tables().into_iter().map(|(name, counts)| {
        let mut table = table_as_json(&name, counts);
        for (field, kind) in [
            ("missing_deletes", MismatchKind::DeleteOfMissingRow),
            ("skipped_updates", MismatchKind::UpdateSkipped),
            ("partial_inserts", MismatchKind::PartialRowInserted),
            ("criteria_deletes", MismatchKind::DeletedByCriteria),
        ] {
            let found = mismatches.iter().find(|found| found.table == name && found.kind == kind);
            table[field] = found.map_or(0, |found| found.count).into();
        }
        table
    });
    let tables: Vec<_> = tables.collect();
    json!({ "tables": tables, "parked": report.parked(), "repeats": report.repeats() }).to_string()
}
