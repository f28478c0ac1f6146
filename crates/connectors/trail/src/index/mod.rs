//! What a trail keeps in SQLite: the notifications, and a catalog that commits with them.

mod catalog;
mod notifications;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use afterimage_model::Result;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row};

use crate::error::sql_error;

pub(crate) use catalog::{Counters, FileEntry, TableEntry};
pub use notifications::Notification;
pub(crate) use notifications::PAGE_ROWS;

pub(crate) const SCHEMA: &str = include_str!("schema.sql");
/// A busy writer releases the lock only for moments, so we try for it often.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const BUSY_PAUSES: i32 = 10_000;

pub(crate) struct Index {
    pub connection: Connection,
    waits_for_locks: Arc<AtomicBool>,
}

impl Index {
    pub fn open(path: &Path, may_create: bool) -> Result<Self> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, may_create);
        let is_new = may_create && !path.metadata().is_ok_and(|file| file.len() > 0);
        let opened = Connection::open_with_flags(path, flags).map_err(sql_error).and_then(
            |mut connection| {
                connection.set_prepared_statement_cache_capacity(64);
                let waits_for_locks = Arc::new(AtomicBool::new(true));
                let shared = waits_for_locks.clone();
                let wait = move |pauses| shared.load(Ordering::Relaxed) && pause(pauses);
                connection.busy_handler(Some(wait)).map_err(sql_error)?;
                let index = Self { connection, waits_for_locks };
                index.script(
                    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = OFF;
                 PRAGMA cache_size = -16384",
                )?;
                if is_new {
                    index.use_write_ahead_log()?;
                }
                Ok(index)
            },
        );
        opened.map_err(|error| error.at(path.display()))
    }

    /// WAL mode lets readers work beside a writer. SQLite does not wait for the lock that it needs.
    fn use_write_ahead_log(&self) -> Result<()> {
        let mut pauses = 0..;
        loop {
            match self.script("PRAGMA journal_mode = WAL") {
                Err(error) if error.is_transient() && pauses.next().is_some_and(pause) => {}
                outcome => return outcome,
            }
        }
    }

    pub fn without_waiting<T>(&self, work: impl FnOnce() -> T) -> T {
        self.waits_for_locks.store(false, Ordering::Relaxed);
        let outcome = work();
        self.waits_for_locks.store(true, Ordering::Relaxed);
        outcome
    }

    pub fn script(&self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(sql_error)
    }

    pub fn run(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        self.connection
            .prepare_cached(sql)
            .and_then(|mut it| it.execute(parameters))
            .map_err(sql_error)
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut query = self.connection.prepare_cached(sql).map_err(sql_error)?;
        query.query_map(parameters, read).and_then(Iterator::collect).map_err(sql_error)
    }

    /// The first column of the first row.
    pub fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        let mut query = self.connection.prepare_cached(sql).map_err(sql_error)?;
        Ok(query.query_row(parameters, |row| row.get(0)).optional().map_err(sql_error)?.flatten())
    }

    pub fn has_table(&self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM main.sqlite_schema WHERE type = 'table' AND name = ?1";
        Ok(self.value::<u8>(sql, [name])?.is_some())
    }

    pub fn in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    /// Some errors end the transaction by themselves.
    pub fn roll_back(&self) -> Result<()> {
        if self.in_transaction() { self.script("ROLLBACK") } else { Ok(()) }
    }

    /// Runs `work` in the transaction that `begin` starts.
    pub fn transaction<T>(&self, begin: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run(begin, [])?;
        let outcome = work().and_then(|value| self.run("COMMIT", []).map(|_| value));
        let rolled_back = self.roll_back();
        outcome.and_then(|value| rolled_back.map(|()| value))
    }
}

fn pause(pauses: i32) -> bool {
    std::thread::sleep(BUSY_PAUSE);
    pauses < BUSY_PAUSES
}
