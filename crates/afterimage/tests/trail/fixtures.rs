//! What the trail's tests share.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Afterimage, Outcome, SqliteFile};

/// A place for a trail that is not there yet.
pub struct Trail(TempDir);

impl Trail {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn url(&self) -> String {
        format!("trail:{}", self.path().display())
    }

    pub fn file(&self, number: u64) -> PathBuf {
        self.path().join(format!("{number:08}.seq"))
    }

    pub fn command(&self, action: &str, arguments: &[&str]) -> Afterimage {
        Afterimage::command(&["trail", action, self.path().to_str().unwrap()]).with(arguments)
    }

    #[track_caller]
    pub fn json(&self, action: &str, arguments: &[&str]) -> Vec<Value> {
        let output = self.command(action, arguments).with(&["--json"]).run().succeeds().stdout;
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Some members of each line, with spaces between them.
    #[track_caller]
    pub fn lines(&self, action: &str, arguments: &[&str], pointers: &[&str]) -> Vec<String> {
        let text = |line: &Value, pointer| match line.pointer(&format!("/{pointer}")) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => "-".to_owned(),
        };
        let line = |line| pointers.iter().map(|it| text(line, it)).collect::<Vec<_>>().join(" ");
        self.json(action, arguments).iter().map(line).collect()
    }

    #[track_caller]
    pub fn ids(&self, arguments: &[&str]) -> Vec<String> {
        let mut ids = self.lines("list", arguments, &["transaction_id"]);
        ids.dedup();
        ids
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let outcome = self.command("check", &[]).run();
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
    }

    /// A pipeline to a new database.
    pub fn reader(&self) -> (Afterimage, SqliteFile) {
        let copy = SqliteFile::new();
        (Afterimage::replicate(self.url(), copy.url()), copy)
    }

    /// A new database, with all that the trail holds.
    #[track_caller]
    pub fn copy(&self) -> SqliteFile {
        let (pipeline, copy) = self.reader();
        pipeline.catch_up();
        copy
    }
}

/// An application's database, and its trail.
pub struct App {
    pub database: SqliteFile,
    pub trail: Trail,
}

impl App {
    /// `schema` is run before the audit starts.
    pub fn new(schema: &str) -> Self {
        let app = Self { database: SqliteFile::new(), trail: Trail::new() };
        app.database.connect().execute_batch(schema).unwrap();
        app
    }

    pub fn sql(&self, sql: &str) -> Afterimage {
        let trail = self.trail.path().to_str().unwrap();
        Afterimage::command(&["sql", &self.database.url(), "--trail", trail, sql])
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> Outcome {
        self.sql(sql).run().succeeds()
    }

    /// Each table has the same values in `copy`, in the same storage classes.
    #[track_caller]
    pub fn assert_copied(&self, copy: &SqliteFile, tables: &[&str]) {
        for table in tables {
            let names = format!("SELECT name FROM pragma_table_info('{table}') ORDER BY name");
            let columns = self.database.rows(&names);
            assert_eq!(copy.rows(&names), columns, "in {table}");
            let columns = columns.into_iter().flatten().flatten();
            let values: Vec<_> = columns.map(|it| format!(r#""{it}", typeof("{it}")"#)).collect();
            let [expected, actual] = [&self.database, copy].map(|database| {
                let mut rows = database.rows(&format!("SELECT {} FROM {table}", values.join(",")));
                rows.sort();
                rows
            });
            assert_eq!(actual, expected, "in {table}");
        }
    }
}

pub const NOTES: &str = "CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT)";

/// The notes in a database, which may have no table yet.
pub fn notes(database: &SqliteFile) -> Vec<u32> {
    let rows = database.try_rows("SELECT id FROM note ORDER BY id").unwrap_or_default();
    rows.into_iter().flatten().map(|id| id.unwrap().parse().unwrap()).collect()
}

/// One transaction for each note.
pub fn add_notes(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter().map(|id| format!("INSERT INTO note VALUES ({id}, 'note {id}');")).collect()
}
