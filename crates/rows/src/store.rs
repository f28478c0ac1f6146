//! A map from keys to values in a SQLite file, whose last commit can be undone.
//!
//! The keys lie in numbered *spaces*. Each write also notes the value that it replaced, and a space
//! is discarded by noting its number. The next transaction deletes those notes, and the discarded
//! spaces. It commits only once the target has confirmed the one before, so they are never needed
//! again.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use afterimage_engine::inspection::is_locked;
use afterimage_engine::{is_out_of_room, to_json};
use afterimage_model::{Error, ErrorKind, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// "AIrs", in the file's header.
const APPLICATION_ID: i64 = 0x4149_7273;
const VERSION: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE head (state TEXT NOT NULL);
    CREATE TABLE entries (space INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL,
                          UNIQUE (space, key));
    CREATE TABLE undo (space INTEGER NOT NULL, key BLOB NOT NULL, value BLOB);
    CREATE TABLE discarded (space INTEGER PRIMARY KEY);";
const PUT: &str = "INSERT INTO entries VALUES (?1, ?2, ?3)
                   ON CONFLICT (space, key) DO UPDATE SET value = excluded.value";
const DELETE: &str = "DELETE FROM entries WHERE space = ?1 AND key = ?2";
const PAGE_ENTRIES: usize = 1000;
const PAGE_BYTES: usize = 256 * 1024;

pub type Space = i64;

/// The one space that is not handed out.
pub const TABLES: Space = 0;

/// The pipeline that a store belongs to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Owner {
    pub id: String,
    pub name: String,
    pub target: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Head {
    pub owner: Owner,
    /// The random id of the last commit, and of the one that undoing it leads to.
    pub commit: Option<String>,
    pub previous: Option<String>,
    last_space: Space,
    #[serde(default)]
    pub content: Content,
}

/// Whose rows a store holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// Those that were sent, as the rules left them.
    #[default]
    Sent,
    /// A feed's own, for `partial_rows=complete`.
    Feed {
        /// The store has been there since the pipeline's first message.
        is_from_start: bool,
    },
}

pub struct Store {
    path: PathBuf,
    connection: Connection,
    head: Head,
}

/// An entry, with the value that its key has in a second space.
pub struct Paired {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    pub partner: Option<Vec<u8>>,
}

/// Keeps other processes from writing the store, for as long as it is held.
pub struct Lock(#[expect(dead_code, reason = "closing it ends the lock")] File);

impl Lock {
    /// `None` if another process has it.
    pub fn take(store: &Path) -> Result<Option<Self>> {
        let file = create(&beside(store, "-lock")).map_err(|error| file_error(store, error))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(file_error(store, error)),
        }
    }

    pub fn is_held(store: &Path) -> bool {
        is_locked(&beside(store, "-lock")) == Some(true)
    }
}

impl Store {
    /// `None` if there is no store yet. It changes nothing.
    pub fn read_head(path: &Path) -> Result<Option<Head>> {
        if !path.try_exists().map_err(|error| file_error(path, error))? {
            return Ok(None);
        }
        let failed = |error| explain(path, error);
        let connection = connect(path).map_err(failed)?;
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_application_id, pragma_user_version";
        match connection.query_row(sql, (), |row| row.try_into()).map_err(failed)? {
            (0, 0, 0_i64) => return Ok(None),
            (APPLICATION_ID, VERSION, _) => {}
            (APPLICATION_ID, version, _) => {
                let path = path.display();
                return Err(Error::new(format!(
                    "the row store {path} has format {version}, and this program reads {VERSION}"
                ))
                .fix("run the version of afterimage that wrote it"));
            }
            _ => return Err(no_store(path)),
        }
        let head: String =
            connection.query_row("SELECT state FROM head", (), |row| row.get(0)).map_err(failed)?;
        serde_json::from_str(&head).map(Some).map_err(|error| damaged(path, error))
    }

    /// Makes an empty store, in place of any that is there.
    pub fn create(path: &Path, owner: Owner, content: Content) -> Result<Self> {
        remove(path, &["", "-wal", "-shm"])?;
        create(path).map_err(|error| file_error(path, error))?;
        let store = Self::open(path, Head { owner, content, ..Head::default() })?;
        store.run(&format!(
            "PRAGMA journal_mode = WAL; BEGIN; {SCHEMA}
             PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}"
        ))?;
        store.commit_head()?;
        Ok(store)
    }

    pub fn open(path: &Path, head: Head) -> Result<Self> {
        let connection = connect(path).map_err(|error| explain(path, error))?;
        let store = Self { path: path.to_owned(), connection, head };
        store.run(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -16384;
             PRAGMA journal_size_limit = 67108864",
        )?;
        Ok(store)
    }

    pub fn content(&self) -> Content {
        self.head.content
    }

    pub fn remove(path: &Path) -> Result<()> {
        remove(path, &["", "-wal", "-shm", "-lock"])
    }

    pub fn undo_last_commit(&mut self) -> Result<()> {
        self.run("BEGIN IMMEDIATE")?;
        self.with(|connection| {
            let mut notes = connection.prepare("SELECT * FROM undo ORDER BY rowid DESC")?;
            for note in notes.query_map((), |row| row.try_into())? {
                let (space, key, value): (Space, Vec<u8>, Option<Vec<u8>>) = note?;
                write(connection, space, &key, value.as_deref())?;
            }
            Ok(())
        })?;
        self.run("DELETE FROM undo; DELETE FROM discarded")?;
        self.head.commit = self.head.previous.take();
        self.commit_head()
    }

    pub fn get(&self, space: Space, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.begin()?;
        self.with(|connection| {
            let sql = "SELECT value FROM entries WHERE space = ?1 AND key = ?2";
            connection.prepare_cached(sql)?.query_row((space, key), |row| row.get(0)).optional()
        })
    }

    /// `old` is what [`Store::get`] gave. With no `new`, the entry is deleted.
    pub fn replace(
        &self,
        space: Space,
        key: &[u8],
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        self.begin()?;
        self.with(|connection| {
            let mut note = connection.prepare_cached("INSERT INTO undo VALUES (?1, ?2, ?3)")?;
            note.execute((space, key, old))?;
            write(connection, space, key, new)
        })
    }

    pub fn set(&self, space: Space, key: &[u8], new: Option<&[u8]>) -> Result<()> {
        self.replace(space, key, self.get(space, key)?.as_deref(), new)
    }

    /// The next few entries whose keys follow `after`. With `unpaired_only`, it passes over those
    /// whose keys are in `partners`.
    pub fn page(
        &self,
        space: Space,
        after: &[u8],
        partners: Option<Space>,
        unpaired_only: bool,
    ) -> Result<Vec<Paired>> {
        self.page_of(space, [&[], after], partners, unpaired_only)
    }

    /// The next few entries whose keys start with `prefix`, and are not in `except`.
    pub fn page_within(
        &self,
        space: Space,
        prefix: &[u8],
        after: &[u8],
        except: Option<Space>,
    ) -> Result<Vec<Paired>> {
        self.page_of(space, [prefix, after], except, true)
    }

    fn page_of(
        &self,
        space: Space,
        [prefix, after]: [&[u8]; 2],
        partners: Option<Space>,
        unpaired_only: bool,
    ) -> Result<Vec<Paired>> {
        self.begin()?;
        self.with(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT e.key, e.value, p.value
                 FROM entries e LEFT JOIN entries p ON p.space = ?3 AND p.key = e.key
                 WHERE e.space = ?1 AND e.key > ?2 AND (NOT ?4 OR p.key IS NULL) ORDER BY e.key",
            )?;
            let mut rows = query.query((space, after, partners, unpaired_only))?;
            let (mut page, mut bytes) = (Vec::new(), 0);
            while page.len() < PAGE_ENTRIES
                && bytes < PAGE_BYTES
                && let Some(row) = rows.next()?
            {
                let entry = Paired { key: row.get(0)?, value: row.get(1)?, partner: row.get(2)? };
                if !entry.key.starts_with(prefix) {
                    break;
                }
                bytes += entry.value.len();
                page.push(entry);
            }
            Ok(page)
        })
    }

    pub fn new_space(&mut self) -> Result<Space> {
        self.begin()?;
        self.head.last_space += 1;
        Ok(self.head.last_space)
    }

    pub fn discard(&self, space: Space) -> Result<()> {
        self.begin()?;
        self.run(&format!("INSERT INTO discarded VALUES ({space})"))
    }

    /// Commits durably, and returns the id for the checkpoint, unless that has it already.
    pub fn commit(&mut self) -> Result<Option<String>> {
        if self.head.commit.is_none() {
            self.begin()?;
        }
        if self.connection.is_autocommit() {
            return Ok(None);
        }
        self.head.previous = self.head.commit.replace(Uuid::new_v4().to_string());
        self.commit_head()?;
        Ok(self.head.commit.clone())
    }

    /// The error for a value that cannot be read.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        damaged(&self.path, cause)
    }

    fn begin(&self) -> Result<()> {
        if !self.connection.is_autocommit() {
            return Ok(());
        }
        self.run(
            "BEGIN IMMEDIATE; DELETE FROM undo;
             DELETE FROM entries WHERE space IN (SELECT space FROM discarded); DELETE FROM discarded",
        )
    }

    fn commit_head(&self) -> Result<()> {
        let sql = "REPLACE INTO head (rowid, state) VALUES (1, ?1)";
        self.with(|connection| connection.prepare_cached(sql)?.execute([to_json(&self.head)]))?;
        self.run("COMMIT")
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(sql))
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| explain(&self.path, error))
    }
}

fn write(to: &Connection, space: Space, key: &[u8], value: Option<&[u8]>) -> rusqlite::Result<()> {
    match value {
        Some(value) => to.prepare_cached(PUT)?.execute((space, key, value)).map(drop),
        None => to.prepare_cached(DELETE)?.execute((space, key)).map(drop),
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(connection)
}

/// Only its owner may read it, since it holds every row.
fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn remove(path: &Path, suffixes: &[&str]) -> Result<()> {
    suffixes.iter().try_for_each(|suffix| match fs::remove_file(beside(path, suffix)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(file_error(path, error)),
        _ => Ok(()),
    })
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

const CHECK_PATH: &str = "set rows.store to a file in a folder that exists and can be written";

fn file_error(path: &Path, error: io::Error) -> Error {
    let kind = if is_out_of_room(&error) { ErrorKind::Transient } else { ErrorKind::Fatal };
    Error::new(format!("cannot write the row store {}: {error}", path.display()))
        .with_kind(kind)
        .fix(CHECK_PATH)
}

fn no_store(path: &Path) -> Error {
    Error::new(format!("{} is no row store", path.display())).fix(
        "set rows.store to a file that is not there yet; if it was one, delete it and --reload",
    )
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::gap(format!("the row store {} is damaged: {cause}", path.display()))
        .fix("delete it, and fill a new one with --reload")
}

/// A failure of the store must not look like a rejection, or a sound transaction would be parked.
fn explain(path: &Path, error: rusqlite::Error) -> Error {
    let failed = Error::new(format!("cannot use the row store {}: {error}", path.display()));
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => failed
            .with_kind(ErrorKind::Transient)
            .fix("end the other program's transaction on this file"),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            failed.with_kind(ErrorKind::Transient).fix("free some space, or check the disk")
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            failed.with_kind(ErrorKind::Usage).fix(CHECK_PATH)
        }
        Some(ErrorCode::TooBig) => Error::rejected("the row is too large for the row store")
            .fix("leave its large column out with a rule, or run without rows.store"),
        Some(ErrorCode::NotADatabase) => no_store(path),
        _ => damaged(path, error),
    }
}
