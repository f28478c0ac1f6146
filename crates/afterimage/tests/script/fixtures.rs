//! What the tests of scripts and rules share.

use afterimage_testbed::{Database, unique};
use serde_json::Value;

use crate::support::Afterimage;

pub const BANK: &str = include_str!("../../../../examples/scripts/bank.sql");

pub fn example(name: &str) -> String {
    format!("{}/../../examples/scripts/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn database(setup: &str) -> Database {
    let database = Database::create();
    database.execute(setup);
    database
}

/// `replicate`, which may have the source log whole rows.
pub fn pipeline(source: &Database, arguments: &[&str]) -> Afterimage {
    let command = Afterimage::command(&["replicate", &source.url()]).with(arguments);
    command.named(&unique("test")).set("postgres.replica_identity=full")
}

/// A script of `declarations`, and of `body` for each change from `CDCIN` to `OUT`.
pub fn script(declarations: &str, format: &str, body: &str) -> String {
    format!(
        "{declarations}
         DATASTORE cdc:///bank OF UTSCDC AS CDCIN;
         DATASTORE unused OF {format} AS OUT;
         PROCESS INTO OUT SELECT {{\n{body}\n}} FROM CDCIN;"
    )
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

/// The values at these JSON pointers in each record, with `|` between them.
pub fn outline(records: &[Value], pointers: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let line = |record: &Value| {
        let values = pointers.iter().map(|it| record.pointer(it).map_or("-".to_owned(), text));
        values.collect::<Vec<_>>().join("|")
    };
    records.iter().map(line).collect()
}
