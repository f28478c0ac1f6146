//! A database, and a folder that it is written to.

use std::fs;

use afterimage_testbed::{duckdb, unique};
use serde_json::Value;

use crate::support::{Afterimage, Folder, Store, rows};

pub const ITEMS: &str = "CREATE TABLE item (id int PRIMARY KEY, name text); INSERT INTO item VALUES (1, 'bolt'), (2, 'nut')";

pub struct Lake {
    pub source: Store,
    pub folder: Folder,
    pub pipeline: Afterimage,
}

impl Lake {
    pub fn new(source: Store, format: &str) -> Self {
        let folder = Folder::new();
        let pipeline = Afterimage::command(&[
            "replicate",
            &source.url(),
            &folder.path("out/"),
            "--format",
            format,
        ]);
        Self { source, folder, pipeline: pipeline.named(&unique("test")) }
    }

    pub fn set(self, setting: &str) -> Self {
        Self { pipeline: self.pipeline.set(setting), ..self }
    }

    /// Commits each by itself, and then catches up. Returns the log.
    #[track_caller]
    pub fn deliver(&self, transactions: &[&str]) -> String {
        transactions.iter().for_each(|sql| self.source.execute(sql));
        self.pipeline.catch_up().stderr
    }

    /// The paths of a subfolder's files, in their order.
    pub fn files(&self, subfolder: &str) -> Vec<String> {
        let entries =
            fs::read_dir(self.folder.path(&format!("out/{subfolder}"))).into_iter().flatten();
        let mut paths =
            Vec::from_iter(entries.map(|it| it.unwrap().path().to_str().unwrap().to_owned()));
        paths.sort();
        paths
    }

    pub fn manifests(&self) -> Vec<Value> {
        let read = |path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        self.files("_manifest").iter().map(read).collect()
    }

    /// SQL for all of a subfolder's Parquet files.
    pub fn parquet(&self, subfolder: &str) -> String {
        format!(
            "read_parquet('{}/*', union_by_name = true)",
            self.folder.path(&format!("out/{subfolder}"))
        )
    }
}

#[track_caller]
pub fn expect(query: &str, expected: &[&str]) {
    assert_eq!(duckdb::rows(query), rows(expected), "{query}");
}
