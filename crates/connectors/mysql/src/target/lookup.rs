//! Scripts that look up many rows by their keys.
//!
//! Values are written beside the columns that they are compared with. In a derived table they would
//! take a type and a collation of their own.

use std::fmt::Write;

use afterimage_model::TableName;
use afterimage_sql::{Dialect, Lookup, MARK, Parameter, Statement};

use super::dialect::MySql;
use super::script::{SCRIPT_BYTES, Script, placeholder};

/// Each row that a statement finds is tried against its keys in turn, so they must be few.
const ROWS_IN_A_STATEMENT: usize = 50;

/// For each row that is found, they select twice its position, plus one if it is the same.
pub(super) fn comparisons(lookup: &Lookup, rows: &[Vec<Parameter>]) -> Vec<Script> {
    let finds = lookup.finds::<MySql>(placeholder);
    let is_same = lookup.is_same::<MySql>(placeholder);
    let case = template(lookup, format!(" WHEN {finds} THEN ({is_same})"));
    let finds = template(lookup, finds);
    scripts(rows, |script, first, rows| {
        script.sql.push_str("SELECT CASE");
        for (position, row) in (first..).zip(rows) {
            script.write(&case, row);
            _ = write!(script.sql, " + {}", 2 * position);
        }
        script.sql.push_str(" END");
        write_search(script, lookup, &finds, rows);
    })
}

pub(super) fn notes(lookup: &Lookup, marks: &TableName, keys: &[Vec<Parameter>]) -> Vec<Script> {
    let insert =
        format!("INSERT INTO {} SELECT {}", MySql::qualified(marks), lookup.mark::<MySql>());
    let finds = template(lookup, lookup.finds::<MySql>(placeholder));
    scripts(keys, |script, _, keys| {
        script.sql.push_str(&insert);
        write_search(script, lookup, &finds, keys);
        _ = write!(script.sql, " ON DUPLICATE KEY UPDATE {MARK} = {MARK}");
    })
}

fn template(lookup: &Lookup, sql: String) -> Statement {
    Statement { columns: lookup.columns().cloned().collect(), ..Statement::new(sql) }
}

fn write_search(script: &mut Script, lookup: &Lookup, finds: &Statement, rows: &[Vec<Parameter>]) {
    _ = write!(script.sql, " FROM {}", lookup.table.relation);
    for (index, row) in rows.iter().enumerate() {
        script.sql.push_str(if index == 0 { " WHERE " } else { " OR " });
        script.write(finds, row);
    }
}

/// `write` is given the rows for one statement, and the position of the first.
fn scripts(
    rows: &[Vec<Parameter>],
    write: impl Fn(&mut Script, usize, &[Vec<Parameter>]),
) -> Vec<Script> {
    let size = |value: &Parameter| match value {
        Parameter::Text(text) | Parameter::Hex(text) => text.len(),
        Parameter::Null | Parameter::Integer(_) | Parameter::Real(_) => 0,
    };
    let (mut scripts, mut first) = (Vec::<Script>::new(), 0);
    while first < rows.len() {
        let (mut end, mut bytes) = (first, 0);
        while end < rows.len().min(first + ROWS_IN_A_STATEMENT) && bytes < SCRIPT_BYTES {
            bytes += rows[end].iter().map(size).sum::<usize>();
            end += 1;
        }
        let mut statement = Script::default();
        write(&mut statement, first, &rows[first..end]);
        match scripts.last_mut().filter(|it| it.sql.len() + statement.sql.len() < SCRIPT_BYTES) {
            Some(script) => _ = write!(script.sql, ";{}", statement.sql),
            None => scripts.push(statement),
        }
        first = end;
    }
    scripts
}
