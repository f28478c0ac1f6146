//! Reads what landed.

use std::path::PathBuf;

use afterimage_testbed::Database;
use rusqlite::types::ValueRef;
use tempfile::TempDir;

/// Values as text.
pub type Rows = Vec<Vec<Option<String>>>;

/// Expected rows, with `|` between values and `NULL` for a null.
pub fn rows(lines: &[&str]) -> Rows {
    let value = |text: &str| (text != "NULL").then(|| text.to_owned());
    lines.iter().map(|line| line.split('|').map(value).collect()).collect()
}

/// Each table has the same rows in both databases, as PostgreSQL prints them.
#[track_caller]
pub fn assert_same_tables(source: &Database, copy: &Database, tables: &[&str]) {
    for table in tables {
        let [expected, actual] = [source, copy].map(|database| {
            let mut rows = database.rows(&format!("SELECT * FROM {table}"));
            rows.sort();
            rows
        });
        let difference = expected.iter().zip(&actual).find(|(a, b)| a != b);
        assert_eq!((actual.len(), difference), (expected.len(), None), "in {table}");
    }
}

/// A place for a SQLite database that is not there yet.
pub struct SqliteFile(TempDir);

impl SqliteFile {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("copy.db")
    }

    pub fn url(&self) -> String {
        format!("sqlite:{}", self.path().display())
    }

    pub fn connect(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path()).unwrap()
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Rows {
        self.try_rows(sql).unwrap()
    }

    /// For a table that may not have come yet. A blob is written as PostgreSQL writes one.
    pub fn try_rows(&self, sql: &str) -> rusqlite::Result<Rows> {
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
        let connection = rusqlite::Connection::open_with_flags(self.path(), flags)?;
        let mut statement = connection.prepare(sql)?;
        let width = statement.column_count();
        let text = |value: ValueRef| match value {
            ValueRef::Null => None,
            ValueRef::Integer(number) => Some(number.to_string()),
            ValueRef::Real(number) => Some(format!("{number:?}")),
            ValueRef::Text(bytes) => Some(String::from_utf8(bytes.to_vec()).unwrap()),
            ValueRef::Blob(bytes) => {
                Some(bytes.iter().fold("\\x".to_owned(), |hex, b| hex + &format!("{b:02x}")))
            }
        };
        statement
            .query_map([], |row| (0..width).map(|column| row.get_ref(column).map(text)).collect())?
            .collect()
    }
}
