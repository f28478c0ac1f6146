//! DuckDB's command line, as an outside reader of Parquet and CSV.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::host::{command, output_of, python_with};
use crate::or_panic;

/// The program, which is installed on first use.
pub fn program() -> Result<PathBuf> {
    let python = python_with("duckdb", &["duckdb-cli==1.5.5"])?;
    Ok(Path::new(python.get_program()).with_file_name("duckdb"))
}

/// The rows of a query, as DuckDB prints their values in UTC.
#[track_caller]
pub fn rows(query: &str) -> Vec<Vec<Option<String>>> {
    or_panic(try_rows(query))
}

fn try_rows(query: &str) -> Result<Vec<Vec<Option<String>>>> {
    let sql = format!(
        "SET autoinstall_known_extensions = false; SET TimeZone = 'UTC';
         SELECT to_json(list_value(*COLUMNS(*))) FROM (SELECT COLUMNS(*)::VARCHAR FROM ({query}))"
    );
    let printed = output_of(command(program()?).args(["-noheader", "-list", "-c", &sql]))?;
    let cell = |value: &Value| value.as_str().map(str::to_owned);
    printed
        .lines()
        .map(|line| Ok(serde_json::from_str::<Vec<Value>>(line)?.iter().map(cell).collect()))
        .collect()
}
