//! Statements that look up many rows by their keys. Each column's values go as an array of text.

use afterimage_model::TableName;
use afterimage_sql::{Dialect, Lookup, Parameter};

use super::dialect::Postgres;
use super::encode;

/// For each row that is found, it selects its position and whether it is the same.
pub(super) fn comparison(lookup: &Lookup) -> String {
    let rows = search(lookup, &lookup.is_same::<Postgres>(element));
    format!("SELECT \"$position\" - 1, afterimage_answer FROM {rows}")
}

pub(super) fn note(lookup: &Lookup, marks: &TableName) -> String {
    let rows = search(lookup, &lookup.mark::<Postgres>());
    format!("INSERT INTO {} SELECT afterimage_answer FROM {rows}", Postgres::qualified(marks))
}

/// The number of rows comes first, since a key of NULLs has no array.
pub(super) fn arrays(lookup: &Lookup, rows: &[Vec<Parameter>]) -> Vec<String> {
    let columns =
        (0..lookup.columns().count()).map(|at| encode::array(rows.iter().map(|row| &row[at])));
    [rows.len().to_string()].into_iter().chain(columns).collect()
}

fn element(number: usize) -> String {
    format!("\"${number}\"")
}

/// `OFFSET 0` makes each row a probe of the index. The planner may otherwise prefer to read the
/// whole table, for every batch.
fn search(lookup: &Lookup, answer: &str) -> String {
    let numbers = 1..=lookup.columns().count();
    let arrays: String =
        numbers.clone().map(|it| format!(", unnest(${}::text[])", it + 1)).collect();
    let elements: String = numbers.map(|number| format!(", {}", element(number))).collect();
    let (relation, finds) = (&lookup.table.relation, lookup.finds::<Postgres>(element));
    let fence = if lookup.is_indexed { "OFFSET 0" } else { "" };
    format!(
        "ROWS FROM (generate_series(1, $1::int){arrays}) AS afterimage_rows (\"$position\"{elements}),
         LATERAL (SELECT {answer} AS afterimage_answer FROM {relation} WHERE {finds} {fence})
             AS afterimage_found"
    )
}
