//! Runs a user's SQL and hands over the rows.

use std::borrow::Cow;
use std::path::Path;

use afterimage_model::{Error, Result};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, ErrorCode, OpenFlags, Statement};

use crate::connection::{self, explain};

pub trait RowSink {
    /// Starts the result of a statement that has one, even if it has no rows.
    fn columns(&mut self, names: &[&str]) -> Result<()>;
    fn row(&mut self, values: &[Value]) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    Blob(&'a [u8]),
}

/// Runs each statement of `sql` in turn, and stops at the first that fails.
pub fn query(path: &Path, sql: &str, out: &mut dyn RowSink) -> Result<()> {
    if matches!(path.try_exists(), Ok(false)) {
        let path = path.display();
        return Err(Error::new(format!("there is no database at {path}")).fix(format!(
            "check the path, or make it with: afterimage replicate SOURCE sqlite:{path}"
        )));
    }
    let connection = connection::open(&connection::resolve(path)?, OpenFlags::empty())?;
    let mut statements = Batch::new(&connection, sql);
    while let Some(mut statement) = statements.next().map_err(explain_query)? {
        run_statement(&mut statement, out)?;
    }
    if !connection.is_autocommit() {
        return Err(Error::new("the SQL left a transaction open, so it was rolled back")
            .fix("end it with COMMIT"));
    }
    Ok(())
}

/// Runs one statement, which may belong to any connection.
pub fn run_statement(statement: &mut Statement, out: &mut dyn RowSink) -> Result<()> {
    let width = statement.column_count();
    if width > 0 {
        out.columns(&statement.column_names().collect::<Vec<_>>())?;
    }
    let mut rows = statement.query([]).map_err(explain_query)?;
    while let Some(row) = rows.next().map_err(explain_query)? {
        let values = (0..width).map(|column| row.get_ref(column).map(value));
        out.row(&values.collect::<Result<Vec<_>, _>>().map_err(explain)?)?;
    }
    Ok(())
}

fn explain_query(error: rusqlite::Error) -> Error {
    // SQLite has no code for a missing table, so only its own text can tell.
    let advice = match &error {
        _ if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
            "change the statement, or the rows that refuse it"
        }
        rusqlite::Error::SqliteFailure(_, Some(msg))
        | rusqlite::Error::SqlInputError { msg, .. }
            if msg.starts_with("no such table") =>
        {
            "list the tables with: SELECT name FROM sqlite_schema WHERE type = 'table'"
        }
        _ => return explain(error),
    };
    explain(error).fix(advice)
}

fn value(stored: ValueRef<'_>) -> Value<'_> {
    match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes)),
        ValueRef::Blob(bytes) => Value::Blob(bytes),
    }
}
