//! SQLite as a source: triggers copy each change into a log table. Start with [`database`].

mod alteration;
mod batch;
mod catalog;
mod cells;
mod checksums;
mod database;
mod health;
pub mod inspection;
mod install;
mod key_order;
mod log;
mod objects;
mod pruner;
mod reader;
mod renames;
mod scan;
mod shape;
mod state;
pub(crate) mod tokens;
mod triggers;
mod unique;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use afterimage_engine::{
    Checkpoint, HeldLease, Lease, Load, Options, Outlet, Owner, Source, SourceInfo, Start,
};
use afterimage_model::{Error, Result, UnmatchedPattern};
use afterimage_settings::{Settings, UserKeys};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use self::database::SqliteDatabase;
use self::log::Log;
pub(crate) use self::log::{LOG_PREFIX, append_marks};
use self::objects::CaptureObjects;
pub use self::reader::reader;
pub(crate) use self::reader::{DeclaredTable, declared_tables};
use crate::connection::{self, explain};
use crate::lease::LockFile;

struct SqliteSource {
    path: PathBuf,
    file: Option<FileId>,
    connection: Connection,
    objects: CaptureObjects,
    identity: String,
    keys: UserKeys,
    lease: Option<LockFile>,
}

/// A device and an inode.
type FileId = (u64, u64);

pub fn source(path: &Path, pipeline_name: &str, settings: &Settings) -> Result<Box<dyn Source>> {
    let (path, file, connection) = open(path)?;
    let objects = CaptureObjects { name: pipeline_name.to_lowercase() };
    let header = objects.header(&connection).map_err(|error| error.at(path.display()))?;
    let identity = header.map_or_else(|| connection::address(&path), |header| header.identity);
    let keys = UserKeys::new(settings)?;
    Ok(Box::new(SqliteSource { path, file, connection, objects, identity, keys, lease: None }))
}

/// Whether two paths lead to one file, through any kind of link.
pub fn is_same_database(first: &Path, second: &Path) -> Result<bool> {
    Ok(file_id(first).is_some_and(|first| file_id(second) == Some(first)))
}

fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

pub(crate) fn open(path: &Path) -> Result<(PathBuf, Option<FileId>, Connection)> {
    if matches!(path.try_exists(), Ok(false)) {
        return Err(Error::new(format!("there is no database at {}", path.display()))
            .fix("name the application's SQLite file, as in sqlite:app.db"));
    }
    let path = connection::resolve(path)?;
    let (file, connection) = (file_id(&path), connection::open(&path, OpenFlags::empty())?);
    Ok((path, file, connection))
}

impl SqliteSource {
    fn address(&self) -> String {
        connection::address(&self.path)
    }

    fn log(&self) -> Log<'_> {
        Log { connection: &self.connection, objects: &self.objects }
    }

    fn is_in_wal_mode(&self) -> Result<bool> {
        let mode = self.connection.query_row("PRAGMA journal_mode", [], |row| row.get(0));
        mode.map(|mode: String| mode == "wal").map_err(explain)
    }

    /// SQLite would go on reading a file that has lost its name to another.
    fn check_file(&self) -> Result<()> {
        if file_id(&self.path) == self.file {
            return Ok(());
        }
        Err(Error::transient(format!("{} was replaced, moved or deleted", self.path.display()))
            .fix("run again"))
    }

    /// This lock is separate from the lease of a pipeline that has this file as its target.
    fn lock(&self, objects: &CaptureObjects) -> Result<Option<LockFile>> {
        LockFile::take(&self.path.with_added_extension("source"), &objects.name)
    }

    fn remove_objects(&self, objects: &CaptureObjects) -> Result<Vec<String>> {
        let writing = begin_writing(&self.connection)?;
        let removed = objects.remove(&writing)?;
        writing.commit().map(|()| removed).map_err(explain)
    }

    /// Removes what a run to standard output left when it was killed.
    fn remove_abandoned(&self) -> Result<()> {
        for objects in CaptureObjects::all_temporary(&self.connection)? {
            if let Some(_lock) = self.lock(&objects)? {
                self.remove_objects(&objects)?;
            }
        }
        Ok(())
    }
}

impl Source for SqliteSource {
    fn describe(&self) -> SourceInfo {
        SourceInfo { address: self.address(), identity: self.identity.clone(), replayable: true }
    }

    fn fingerprint(&mut self) -> Result<Option<String>> {
        Ok(Some(self.address()))
    }

    fn check(&self, options: &Options) -> Result<()> {
        options.refuse_bounds()
    }

    fn owner(&mut self) -> Result<Option<Owner>> {
        Ok(self.objects.header(&self.connection)?.map(|header| header.owner))
    }

    fn lease(&mut self) -> Result<Lease> {
        if self.lease.is_none() {
            self.lease = self.lock(&self.objects)?;
        }
        Ok(if self.lease.is_some() { Lease::Held } else { Lease::Busy })
    }

    fn detach_lease(&mut self) -> Option<HeldLease> {
        Some(Box::new(self.lease.take()?))
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        let run = |source: &Self, outlet| {
            afterimage_capture::run(
                &mut SqliteDatabase::new(source, &start.target.address),
                start,
                outlet,
            )
        };
        if start.options.load == Load::Only {
            return run(self, outlet);
        }
        self.remove_abandoned()?;
        if !start.target.has_no_checkpoint {
            return run(self, outlet);
        }
        self.objects = CaptureObjects::temporary();
        self.lease()?;
        run(self, outlet).and(self.remove_objects(&self.objects).map(drop))
    }

    fn removal_by_hand(&self) -> Option<String> {
        Some(self.objects.removal_by_hand())
    }

    fn remove(&mut self, _: &Checkpoint) -> Result<Vec<String>> {
        self.remove_abandoned()?;
        self.remove_objects(&self.objects)
    }
}

fn begin_writing(connection: &Connection) -> Result<Transaction<'_>> {
    Transaction::new_unchecked(connection, TransactionBehavior::Immediate).map_err(explain)
}

/// A counter that rises with each change to the schema.
fn schema_version(connection: &Connection) -> Result<i64> {
    let sql = "SELECT schema_version FROM pragma_schema_version";
    let version =
        connection.prepare_cached(sql).and_then(|mut it| it.query_row([], |row| row.get(0)));
    version.map_err(explain)
}

fn no_such_table(pattern: &str) -> Error {
    let query = "SELECT name FROM sqlite_schema WHERE type = 'table'";
    Error::new(format!("--tables {pattern} matches no table at the source"))
        .with_cause(UnmatchedPattern)
        .fix(format!("list them with: afterimage sql SOURCE \"{query}\""))
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}
