//! An application's database, its copy and the pipeline between them.

use std::collections::BTreeMap;

use rusqlite::types::Value;
use serde_json::Value as Json;

use crate::support::{Afterimage, Running, SqliteFile};

pub const ENTRIES: &str = "CREATE TABLE entry (id INTEGER PRIMARY KEY, note TEXT);
                           INSERT INTO entry VALUES (1, 'one'), (2, 'two');";

pub struct Pair {
    pub source: SqliteFile,
    pub copy: SqliteFile,
    pub pipeline: Afterimage,
}

impl Pair {
    pub fn new(setup: &str) -> Self {
        Self::in_mode("WAL", setup)
    }

    pub fn in_mode(journal_mode: &str, setup: &str) -> Self {
        let (source, copy) = (SqliteFile::new(), SqliteFile::new());
        let pipeline = Afterimage::replicate(source.url(), copy.url());
        let pair = Self { source, copy, pipeline };
        pair.execute(&format!("PRAGMA journal_mode = {journal_mode}; {setup}"));
        pair
    }

    #[track_caller]
    pub fn loaded(setup: &str) -> Self {
        let pair = Self::new(setup);
        pair.pipeline.catch_up();
        pair
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.source.connect().execute_batch(sql).unwrap();
    }

    #[track_caller]
    pub fn follow(&self) -> Running {
        let mut running = self.pipeline.start();
        running.until_following();
        running
    }

    #[track_caller]
    pub fn await_delivery(&self, running: &mut Running) {
        running.until("the copy is equal", || contents(&self.source) == contents(&self.copy));
    }

    #[track_caller]
    pub fn assert_equal(&self) {
        let (source, copy) = (contents(&self.source), contents(&self.copy));
        assert_eq!(copy.keys().collect::<Vec<_>>(), source.keys().collect::<Vec<_>>());
        for (table, rows) in source {
            let difference = rows.iter().zip(&copy[&table]).find(|(a, b)| a != b);
            assert_eq!((copy[&table].len(), difference), (rows.len(), None), "in {table}");
        }
    }

    /// Every change must have found its row, as the rules for one that does not would hide a fault.
    #[track_caller]
    pub fn catch_up_to_equal(&self) {
        let outcome = self.pipeline.catch_up();
        assert!(!outcome.stderr.contains("that the target lacks"), "{}", outcome.stderr);
        self.assert_equal();
    }

    pub fn log(&self) -> String {
        format!("afterimage_log_{}", self.pipeline.name)
    }

    /// To standard output, as Debezium's JSON.
    pub fn printer(&self) -> Afterimage {
        Afterimage::command(&["replicate", &self.source.url(), "-"])
    }
}

/// Each table's sorted rows, with every value's column, storage class and exact content.
pub fn contents(database: &SqliteFile) -> BTreeMap<String, Vec<String>> {
    let mut connection = database.connect();
    let snapshot = connection.transaction().unwrap();
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table'
               AND name NOT GLOB 'afterimage_*' AND name NOT GLOB 'sqlite_*'";
    let mut tables = snapshot.prepare(sql).unwrap();
    let read = |table: String| {
        let sql = format!("SELECT * FROM \"{}\"", table.replace('"', "\"\""));
        let mut query = snapshot.prepare(&sql).unwrap();
        let names: Vec<String> = query.column_names().map(String::from).collect();
        let describe = |row: &rusqlite::Row| {
            let cells = names.iter().map(|name| (name, row.get_unwrap::<_, Value>(name.as_str())));
            Ok(format!("{:?}", cells.collect::<BTreeMap<_, _>>()))
        };
        let mut rows: Vec<_> = query.query_map([], describe).unwrap().map(Result::unwrap).collect();
        rows.sort();
        (table, rows)
    };
    tables.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).map(read).collect()
}

/// Each of Debezium's changes to a row, as `[op, before, after]`.
pub fn changes(messages: &str) -> Vec<Json> {
    let parsed = messages.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
    let envelopes = parsed.map(|message| message.get("payload").cloned().unwrap_or(message));
    let changes = envelopes.filter(|envelope| envelope.get("op").is_some());
    changes.map(|it| serde_json::json!([it["op"], it["before"], it["after"]])).collect()
}
