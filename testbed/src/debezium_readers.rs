//! Flink's and Kafka Connect's readers of Debezium JSON, fetched and compiled on first use.
//!
//! Each takes messages, one a line, and panics if it cannot read one. Values are joined by `|`.

use std::fs;

use anyhow::Result;

use crate::host::{QUICK_JVM, command, java_program, output_of};
use crate::or_panic;

/// The changelog of Flink's `debezium-json` format, such as `+I 1|bolt`. `row_type` is in
/// Flink's SQL: `ROW<id INT, name STRING>`.
#[track_caller]
pub fn flink(messages: &str, row_type: &str, has_schemas: bool) -> Vec<String> {
    or_panic(run(messages, &["flink", row_type, &has_schemas.to_string()]))
}

/// What Kafka Connect's `JsonConverter` finds, such as `u 1|NULL > 1|nut` or `END 2`.
#[track_caller]
pub fn connect(messages: &str) -> Vec<String> {
    or_panic(run(messages, &["connect"]))
}

fn run(messages: &str, arguments: &[&str]) -> Result<Vec<String>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, messages)?;
    let mut java = command("java");
    // The JVM's own warnings go to standard output unless redirected.
    java.current_dir(java_program("debezium", "Readers.java", "debezium-readers")?)
        .args(QUICK_JVM)
        .args(["-Xlog:disable", "-Xlog:all=warning:stderr"]);
    java.args(["-cp", ".:jars/*", "Readers"]).arg(file.path()).args(arguments);
    Ok(output_of(&mut java)?.split_terminator('\0').map(String::from).collect())
}
