//! A small shop, and a pipeline that is configured by a file.

use std::fs;

use afterimage_testbed::unique;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Afterimage, Running, Store};

pub const SHOP: &str = "
    CREATE TABLE part (id int PRIMARY KEY, label varchar(20));
    CREATE TABLE sale (id int PRIMARY KEY, label varchar(20));
    INSERT INTO part VALUES (1, 'bolt'), (2, 'nut');
    INSERT INTO sale VALUES (1, 'first')";

pub fn shop(store: Store) -> Store {
    store.execute(SHOP);
    store
}

pub struct Configured {
    pub replicate: Afterimage,
    pub path: String,
    ends: String,
    _folder: TempDir,
}

impl Configured {
    pub fn new(source: &str, target: &str, settings: &str) -> Self {
        let (folder, name) = (TempDir::new().unwrap(), unique("test"));
        let path = folder.path().join("pipeline.toml").display().to_string();
        let configured = Self {
            replicate: Afterimage::command(&["replicate", "--config", &path]),
            ends: format!("name = '{name}'\nsource.url = '{source}'\ntarget.url = '{target}'\n"),
            path,
            _folder: folder,
        };
        configured.write(settings);
        configured
    }

    pub fn write(&self, settings: &str) {
        fs::write(&self.path, format!("{}{settings}", self.ends)).unwrap();
    }
}

#[track_caller]
pub fn json(command: &Afterimage) -> Value {
    serde_json::from_str(&command.with(&["--json"]).run().succeeds().stdout).unwrap()
}

#[track_caller]
pub fn status(pipeline: &Afterimage) -> Value {
    json(&pipeline.verb("status"))
}

pub fn labels(store: &Store, table: &str) -> Vec<String> {
    let rows = store.try_rows(&format!("SELECT label FROM {table} ORDER BY id"));
    rows.into_iter().flatten().flatten().flatten().collect()
}

#[track_caller]
pub fn until_labels(running: &mut Running, store: &Store, table: &str, expected: &[&str]) {
    running.until(&format!("{table} has {expected:?}"), || labels(store, table) == expected);
}

/// Changes the copy behind the pipeline's back, so that only a reload puts it right.
pub fn tamper(copy: &Store, table: &str) {
    let sql = format!("UPDATE {table} SET label = 'tampered' WHERE id = 1");
    // SQLite may be locked by the pipeline.
    afterimage_testbed::wait_until("the copy is changed", || match copy {
        Store::Sqlite(file) => file.connect().execute_batch(&sql).is_ok(),
        server => server.try_rows(&sql).is_ok(),
    });
}
