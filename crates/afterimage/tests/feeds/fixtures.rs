//! What these tests share.

use afterimage_testbed::{Topic, unique};
use serde_json::{Value, json};

use crate::support::unisys::{message, unit};
use crate::support::{Afterimage, Rows, SqliteFile};

/// `replicate`, which writes Debezium's format.
pub fn replicate(source: &str, target: &str) -> Afterimage {
    Afterimage::command(&["replicate", source, target]).named(&unique("test"))
}

pub fn topic(partitions: i32) -> Topic {
    let topic = Topic::unique();
    topic.create(partitions, &[]);
    topic
}

/// A pipeline from `source` to a new database.
pub fn reader_of(source: &str) -> (Afterimage, SqliteFile) {
    let copy = SqliteFile::new();
    (replicate(source, &copy.url()), copy)
}

/// The table may not be there yet.
pub fn items(copy: &SqliteFile) -> Rows {
    copy.try_rows("SELECT ID, NAME FROM ITEM ORDER BY ID + 0").unwrap_or_default()
}

/// A message of a Unisys bulk load, which has threads from 1 and no transaction ids.
pub fn load_part(kind: &str, thread: u32, batch: u32, number: u32, units: &[String]) -> String {
    let rows = format!("<BatchUnit><MessageUnits>{}</MessageUnits></BatchUnit>", units.concat());
    (message(kind, batch, number, &[rows]).replace("<ThreadId>0<", &format!("<ThreadId>{thread}<")))
        .replace(&format!(">{batch}-0-{number}<"), &format!(">{batch}-{thread}-{number}<"))
}

pub fn load(thread: u32, batch: u32, units: &[String]) -> String {
    load_part("WholeBatch", thread, batch, 1, units)
}

pub fn delete(id: u32) -> String {
    unit("Delete", &format!(r#"{{"ID":"{id}"}}"#), "")
}

/// A Debezium event for the table `ITEM`, with no place in a log. Its key is not known.
pub fn event(op: &str, id: u32, name: &str) -> String {
    let source = json!({ "schema": "SHOP", "table": "ITEM" });
    json!({ "op": op, "after": { "ID": id, "NAME": name }, "source": source }).to_string()
}

/// The summary of a run with `--once`.
#[track_caller]
pub fn summary(pipeline: &Afterimage) -> Value {
    serde_json::from_str(&pipeline.with(&["--json"]).catch_up().stdout).unwrap()
}
