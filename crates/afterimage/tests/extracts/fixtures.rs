//! Extracts of one table, `ITEM`, in CSV.

use std::fmt::Write;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::support::{Afterimage, Folder, Rows, Store};

pub const SCHEMA: &str = "CREATE TABLE item (id integer PRIMARY KEY, name varchar(40))";

/// It takes every CSV file to be of `item`, and leaves the pipeline its default name.
pub fn replicate(folder: &Folder, source: &str, target: &str) -> Afterimage {
    let schema = folder.write("item.sql", SCHEMA);
    Afterimage::command(&["replicate", source, target, "--schema", &schema]).set("csv.table=item")
}

pub fn snapshot(folder: &Folder, source: &str, target: &str) -> Afterimage {
    replicate(folder, source, target).set("extract=snapshot")
}

/// Each line is an id, a comma and a name.
pub fn csv(lines: &[&str]) -> String {
    format!("id,name\n{}", String::from_iter(lines.iter().map(|line| format!("{line}\n"))))
}

pub fn numbered(ids: RangeInclusive<u32>) -> String {
    ids.fold(csv(&[]), |mut text, id| {
        writeln!(text, "{id},item {id}").unwrap();
        text
    })
}

/// The 4,000 rows take more than a batch's 32 MiB, so some are committed however fast they are read.
/// Their names are too long for [`SCHEMA`].
pub fn past_a_commit() -> String {
    numbered(1..=4000).replace("item", &"item".repeat(2500))
}

/// The table may not be there yet.
pub fn items(copy: &Store) -> Rows {
    copy.try_rows("SELECT id, name FROM item ORDER BY id").unwrap_or_default()
}

pub fn count(copy: &Store) -> u32 {
    let rows = copy.try_rows("SELECT count(*) FROM item");
    rows.map_or(0, |rows| rows[0][0].as_ref().unwrap().parse().unwrap())
}

/// Debezium's events, each as its operation, its row's id and its new name.
pub fn changes(text: &str) -> Vec<String> {
    let events = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let outline = |event: Value| {
        let id = event["after"].get("id").unwrap_or(&event["before"]["id"]);
        let name = event["after"]["name"].as_str().unwrap_or("-");
        format!("{} {id} {name}", event["op"].as_str().unwrap())
    };
    events.filter(|event| !event.is_null()).map(outline).collect()
}

pub fn databases() -> [Store; 3] {
    [Store::sqlite(), Store::postgres(), Store::mysql()]
}
