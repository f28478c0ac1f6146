//! An empty database, and an independent view of it.

use std::path::PathBuf;

use afterimage_engine::{Mismatch, MismatchKind, Target, Updates};
use afterimage_model::{Event, Result};
use afterimage_settings::Settings;
use afterimage_testbed::{Database, MysqlDatabase};
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::TempDir;

const STANDARD_QUOTES: &str = "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES'";

pub enum Bench {
    Sqlite(TempDir),
    Postgres(Box<Database>),
    Mysql(MysqlDatabase),
}

pub type Counts = Vec<(MismatchKind, u64)>;

impl Bench {
    pub fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub fn postgres() -> Self {
        Self::Postgres(Box::new(Database::create()))
    }

    pub fn mysql() -> Self {
        Self::Mysql(MysqlDatabase::create())
    }

    pub fn is_mysql(&self) -> bool {
        matches!(self, Self::Mysql(_))
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub fn file(&self) -> PathBuf {
        let Self::Sqlite(folder) = self else { panic!("only SQLite has a file") };
        folder.path().join("copy.db")
    }

    pub fn server(&self) -> &Database {
        let Self::Postgres(database) = self else { panic!("only PostgreSQL has a server") };
        database
    }

    pub fn connect(&self, pipeline: &str, settings: &[(&str, &str)]) -> Box<dyn Target> {
        let settings = Settings::from_pairs(&known_settings(), settings).unwrap();
        let target = match self {
            Self::Sqlite(_) => afterimage_sqlite::target(&self.file(), pipeline, &settings),
            Self::Postgres(server) => {
                afterimage_postgres::target(&server.url(), pipeline, &settings)
            }
            Self::Mysql(server) => afterimage_mysql::target(&server.url(), pipeline, &settings),
        };
        target.unwrap()
    }

    pub fn claimed(&self, settings: &[(&str, &str)]) -> Box<dyn Target> {
        let mut target = self.connect("default", settings);
        target.claim().unwrap();
        target
    }

    /// A claimed PostgreSQL target whose session has the rights of a role that is no superuser.
    pub fn unprivileged(&self) -> Box<dyn Target> {
        let url = format!("{}?options=-crole%3Dpg_database_owner", self.server().url());
        let settings = Settings::new(&known_settings());
        let mut target = afterimage_postgres::target(&url, "default", &settings).unwrap();
        target.claim().unwrap();
        target
    }

    /// Commits the events in a run of their own.
    pub fn try_apply(&self, settings: &[(&str, &str)], events: &[Event]) -> Result<Counts> {
        commit(&mut *self.claimed(settings), events)
    }

    #[track_caller]
    pub fn apply(&self, events: &[Event]) -> Counts {
        self.try_apply(&[], events).unwrap()
    }

    /// Checks that the events end in an error that has each of `words`.
    #[track_caller]
    pub fn refuses(&self, events: &[Event], words: &[&str]) {
        let error = self.try_apply(&[], events).unwrap_err().to_string();
        assert!(words.iter().all(|word| error.contains(word)), "{words:?} are not all in: {error}");
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(_) => Connection::open(self.file()).unwrap().execute_batch(sql).unwrap(),
            Self::Postgres(server) => server.execute(sql),
            Self::Mysql(server) => server.execute(&format!("{STANDARD_QUOTES}; {sql}")),
        }
    }

    /// Sorted, with `|` between cells and `~` for NULL.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let rows = match self {
            Self::Sqlite(_) => sqlite_rows(&Connection::open(self.file()).unwrap(), sql).unwrap(),
            Self::Postgres(server) => server.rows(sql),
            Self::Mysql(server) => server.rows(&format!("{STANDARD_QUOTES}; {sql}")),
        };
        let spell = |row: Vec<Option<String>>| {
            row.into_iter().map(|cell| cell.unwrap_or("~".into())).collect::<Vec<_>>().join("|")
        };
        let mut rows: Vec<_> = rows.into_iter().map(spell).collect();
        rows.sort();
        rows
    }

    #[track_caller]
    pub fn table(&self, name: &str) -> Vec<String> {
        self.rows(&format!("SELECT * FROM {name}"))
    }

    pub fn table_names(&self) -> Vec<String> {
        self.rows(match self {
            Self::Sqlite(_) => "SELECT name FROM sqlite_schema WHERE type = 'table'",
            Self::Postgres(_) => "SELECT relname FROM pg_stat_user_tables",
            Self::Mysql(_) => "SHOW TABLES",
        })
    }
}

pub fn commit(target: &mut dyn Target, events: &[Event]) -> Result<Counts> {
    target.apply(events)?;
    let mismatches = target.commit(Updates::new())?;
    Ok(mismatches.into_iter().map(|Mismatch { kind, count, .. }| (kind, count)).collect())
}

fn sqlite_rows(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<Vec<Option<String>>>> {
    let mut statement = connection.prepare(sql)?;
    let width = statement.column_count();
    let spell = |value| match value {
        Value::Null => None,
        Value::Integer(number) => Some(number.to_string()),
        Value::Real(number) => Some(format!("{number:?}")),
        Value::Text(text) => Some(text),
        Value::Blob(bytes) => Some(format!("{bytes:?}")),
    };
    statement.query_map([], |row| (0..width).map(|at| row.get(at).map(spell)).collect())?.collect()
}

pub fn known_settings() -> Vec<afterimage_settings::Setting> {
    [afterimage_engine::SETTINGS, afterimage_sql::SETTINGS].concat()
}
