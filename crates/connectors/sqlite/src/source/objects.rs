//! What one pipeline keeps in the source's database: three tables, and triggers.

use afterimage_engine::{Owner, to_json};
use afterimage_model::{Error, Result};
use afterimage_sql::Dialect;
use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::log::{ENTRY_COLUMNS, EntryKind, LOG_PREFIX, Log, NO_TABLE};
use super::shape::Layout;
use crate::catalog::rows;
use crate::connection::explain;
use crate::dialect::Sqlite;

/// The format of the three tables and all that they hold.
const FORMAT: u32 = 1;
const HEADER_KEY: &str = "header";
const REGISTER: &str = "afterimage_capture_";

/// The prefix of a temporary set's name. It cannot clash, as no pipeline's name has a dot.
const TEMPORARY: &str = "temporary.";

#[derive(Clone)]
pub(super) struct CaptureObjects {
    /// The pipeline's name in lower case, since SQLite ignores case in names.
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    format: u32,
    pub owner: Owner,
    /// The source's address when the pipeline began. A copy of the file has the same.
    pub identity: String,
}

/// A table that has triggers.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct CapturedTable {
    /// Marks its entries in the log, and is never used again.
    pub number: i64,
    pub name: String,
    pub layout: Layout,
    /// Each one's name and statement.
    pub triggers: Vec<(String, String)>,
}

impl CaptureObjects {
    pub fn temporary() -> Self {
        Self { name: format!("{TEMPORARY}{}", uuid::Uuid::new_v4().simple()) }
    }

    pub fn all_temporary(connection: &Connection) -> Result<Vec<Self>> {
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB ?1";
        let pattern = format!("{REGISTER}{TEMPORARY}*");
        let names = rows(connection, sql, &pattern, |row| row.get::<_, String>(0));
        let named = |table: String| Self { name: table[REGISTER.len()..].to_owned() };
        Ok(names.map_err(explain)?.into_iter().map(named).collect())
    }

    fn tables(&self) -> [String; 3] {
        [REGISTER, LOG_PREFIX, "afterimage_notes_"].map(|kind| [kind, &self.name].concat())
    }

    fn register(&self) -> String {
        Sqlite::quote(&self.tables()[0])
    }

    pub fn log(&self) -> String {
        Sqlite::quote(&self.tables()[1])
    }

    pub fn notes(&self) -> String {
        Sqlite::quote(&self.tables()[2])
    }

    pub fn trigger(&self, table_number: i64, moment: &str) -> String {
        format!("afterimage_{table_number}_{moment}_{}", self.name)
    }

    fn owns_trigger(&self, trigger: &str) -> bool {
        let pipeline = trigger.strip_prefix("afterimage_").and_then(|it| it.splitn(4, '_').nth(3));
        pipeline == Some(&self.name)
    }

    fn present_tables(&self, connection: &Connection) -> Result<Vec<String>> {
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name IN (?1, ?2, ?3)";
        let mut query = connection.prepare_cached(sql).map_err(explain)?;
        let names = query.query_map(self.tables(), |row| row.get(0)).map_err(explain)?;
        names.collect::<Result<_, _>>().map_err(explain)
    }

    pub fn is_whole(&self, connection: &Connection) -> Result<bool> {
        Ok(self.present_tables(connection)?.len() == self.tables().len())
    }

    pub fn header(&self, connection: &Connection) -> Result<Option<Header>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        if !self.present_tables(connection)?.contains(&self.tables()[0]) {
            return Ok(None);
        }
        let sql = format!("SELECT value FROM {} WHERE key = ?1", self.register());
        let text = connection.query_row(&sql, [HEADER_KEY], |row| row.get(0)).optional();
        let text: String = text.map_err(explain)?.unwrap_or_default();
        match self.parse(&text)? {
            Versioned { format } if format > FORMAT => Err(Error::new(format!(
                "{} has format {format}, and this version reads up to {FORMAT}",
                self.tables()[0]
            ))
            .fix("run the newer version of afterimage that wrote it")),
            _ => self.parse(&text).map(Some),
        }
    }

    fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        serde_json::from_str(text).map_err(|error| {
            Error::new(format!("{} at the source is damaged: {error}", self.tables()[0]))
                .fix(format!("{}; then use --reload", self.removal_by_hand()))
        })
    }

    pub fn captured(&self, connection: &Connection) -> Result<Vec<CapturedTable>> {
        if !self.is_whole(connection)? {
            return Ok(Vec::new());
        }
        let sql = format!("SELECT value FROM {} WHERE key <> ?1", self.register());
        let texts = rows(connection, &sql, HEADER_KEY, |row| row.get::<_, String>(0));
        texts.map_err(explain)?.iter().map(|text| self.parse(text)).collect()
    }

    pub fn create(&self, connection: &Connection, owner: &Owner, identity: &str) -> Result<()> {
        let (register, log, notes) = (self.register(), self.log(), self.notes());
        let index = |role| Sqlite::quote(&format!("afterimage_{role}_{}", self.name));
        let (writers, victims) = (index("writers"), index("victims"));
        let sql = format!(
            "CREATE TABLE {register} (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
             CREATE TABLE {log} (seq INTEGER PRIMARY KEY, {ENTRY_COLUMNS}, v1);
             CREATE TABLE {notes} (source, writer, victim, v1);
             CREATE INDEX {writers} ON {notes} (source, writer);
             CREATE INDEX {victims} ON {notes} (source, victim);"
        );
        connection.execute_batch(&sql).map_err(explain)?;
        let header = Header { format: FORMAT, owner: owner.clone(), identity: identity.to_owned() };
        self.store(connection, HEADER_KEY, &header)?;
        Log { connection, objects: self }.append(EntryKind::Start, NO_TABLE, None).map(drop)
    }

    fn store(&self, connection: &Connection, key: &str, value: &impl Serialize) -> Result<()> {
        let sql = format!("INSERT INTO {} VALUES (?1, ?2)", self.register());
        connection.execute(&sql, [key, &to_json(value)]).map(drop).map_err(explain)
    }

    pub fn add_triggers(&self, connection: &Connection, table: &CapturedTable) -> Result<()> {
        let sql = "SELECT name FROM pragma_table_info(?1) WHERE name GLOB 'v[0-9]*'";
        let slots = rows(connection, sql, &self.tables()[1], |_| Ok(())).map_err(explain)?.len();
        let widenings = (slots + 1..=table.layout.columns.len()).flat_map(|slot| {
            [self.log(), self.notes()].map(|own| format!("ALTER TABLE {own} ADD COLUMN v{slot}"))
        });
        for sql in widenings.chain(table.triggers.iter().map(|(_, sql)| sql.clone())) {
            connection.execute(&sql, []).map_err(|error| explain(error).at(&table.name))?;
        }
        self.store(connection, &table.number.to_string(), table)
    }

    pub fn drop_triggers(&self, connection: &Connection, table: &CapturedTable) -> Result<()> {
        table.triggers.iter().try_for_each(|(name, _)| drop_object(connection, "TRIGGER", name))?;
        let sql = format!("DELETE FROM {} WHERE key = ?1", self.register());
        connection.execute(&sql, [table.number.to_string()]).map(drop).map_err(explain)
    }

    /// Names what there was to remove.
    pub fn remove(&self, connection: &Connection) -> Result<Vec<String>> {
        let sql = "SELECT name FROM sqlite_schema WHERE type = ?1";
        let mut triggers: Vec<String> =
            rows(connection, sql, "trigger", |row| row.get(0)).map_err(explain)?;
        triggers.retain(|name| self.owns_trigger(name));
        triggers.iter().try_for_each(|name| drop_object(connection, "TRIGGER", name))?;
        let tables = self.present_tables(connection)?;
        tables.iter().try_for_each(|name| drop_object(connection, "TABLE", name))?;
        let triggers = (!triggers.is_empty()).then(|| format!("{} triggers", triggers.len()));
        Ok(triggers.into_iter().chain(tables.iter().map(|it| format!("the table {it}"))).collect())
    }

    pub fn removal_by_hand(&self) -> String {
        format!(
            "at the source, drop the triggers named afterimage_*_{}, and only then the tables {}",
            self.name,
            self.tables().join(", ")
        )
    }
}

fn drop_object(connection: &Connection, kind: &str, name: &str) -> Result<()> {
    let sql = format!("DROP {kind} IF EXISTS {}", Sqlite::quote(name));
    connection.execute(&sql, []).map(drop).map_err(explain)
}
