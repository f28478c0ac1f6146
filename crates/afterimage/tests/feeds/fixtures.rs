//! What these tests share.

use std::fs;
use std::io::Write;

use afterimage_testbed::{Topic, unique};
use serde_json::{Value, json};
use tempfile::TempDir;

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

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Adds lines to a file, and returns its path.
    pub fn append(&self, name: &str, lines: &[impl AsRef<str>]) -> String {
        let mut file = fs::File::options().append(true).create(true).open(self.path(name)).unwrap();
        lines.iter().for_each(|line| writeln!(file, "{}", line.as_ref()).unwrap());
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}
