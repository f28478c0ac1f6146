//! SQLite as a source: triggers copy each change into a log table. [`run`] has the argument.

mod alteration;
mod batch;
mod capture;
mod cells;
mod health;
pub mod inspection;
mod install;
mod load;
mod log;
mod plan;
mod pruner;
mod reader;
mod reconcile;
mod round;
mod run;
mod shape;
mod state;
mod tally;
mod tokens;
mod triggers;
mod unique;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use afterimage_engine::{Lease, Load, Options, Outlet, Owner, Source, SourceInfo, Start};
use afterimage_model::{Error, Result};
use afterimage_settings::{Settings, UserKeys};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use self::capture::Capture;
use self::log::{Entry, Log};
pub use self::reader::reader;
use self::run::Run;
use crate::connection::{self, explain};
use crate::lease::LockFile;

struct SqliteSource {
    path: PathBuf,
    file: Option<FileId>,
    connection: Connection,
    capture: Capture,
    identity: String,
    keys: UserKeys,
    lease: Option<LockFile>,
}

/// A device and an inode.
type FileId = (u64, u64);

pub fn source(path: &Path, pipeline_name: &str, settings: &Settings) -> Result<Box<dyn Source>> {
    let (path, file, connection) = open(path)?;
    let capture = Capture { name: pipeline_name.to_lowercase() };
    let header = capture.header(&connection).map_err(|error| error.at(path.display()))?;
    let identity = header.map_or_else(|| connection::address(&path), |header| header.identity);
    let keys = UserKeys::new(settings)?;
    Ok(Box::new(SqliteSource { path, file, connection, capture, identity, keys, lease: None }))
}

/// Whether two paths lead to one file, through any kind of link.
pub fn is_same_database(first: &Path, second: &Path) -> Result<bool> {
    Ok(file_id(first).is_some_and(|first| file_id(second) == Some(first)))
}

fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn open(path: &Path) -> Result<(PathBuf, Option<FileId>, Connection)> {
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
        Log { connection: &self.connection, capture: &self.capture }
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

    /// Apart from the lease of a pipeline that has this file as its target.
    fn lock(&self, capture: &Capture) -> Result<Option<LockFile>> {
        LockFile::take(&self.path.with_added_extension("source"), &capture.name)
    }

    fn remove_capture(&self, capture: &Capture) -> Result<Vec<String>> {
        let writing = begin_writing(&self.connection)?;
        let removed = capture.remove(&writing)?;
        writing.commit().map(|()| removed).map_err(explain)
    }

    /// Removes what a run to standard output left when it was killed.
    fn remove_abandoned(&self) -> Result<()> {
        for capture in Capture::all_temporary(&self.connection)? {
            if let Some(_lock) = self.lock(&capture)? {
                self.remove_capture(&capture)?;
            }
        }
        Ok(())
    }
}

impl Source for SqliteSource {
    fn describe(&self) -> SourceInfo {
        SourceInfo { address: self.address(), identity: self.identity.clone(), replayable: true }
    }

    fn check(&self, options: &Options) -> Result<()> {
        options.refuse_bounds()
    }

    fn owner(&mut self) -> Result<Option<Owner>> {
        Ok(self.capture.header(&self.connection)?.map(|header| header.owner))
    }

    fn lease(&mut self) -> Result<Lease> {
        if self.lease.is_none() {
            self.lease = self.lock(&self.capture)?;
        }
        Ok(if self.lease.is_some() { Lease::Held } else { Lease::Busy })
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        if start.options.load == Load::Only {
            return Run::new(self, start, outlet)?.run();
        }
        self.remove_abandoned()?;
        if !start.target.has_no_checkpoint {
            return Run::new(self, start, outlet)?.run();
        }
        self.capture = Capture::temporary();
        self.lease()?;
        let outcome = Run::new(self, start, outlet).and_then(Run::run);
        outcome.and(self.remove_capture(&self.capture).map(drop))
    }

    fn removal_by_hand(&self) -> Option<String> {
        Some(self.capture.removal_by_hand())
    }

    fn remove(&mut self) -> Result<Vec<String>> {
        self.remove_abandoned()?;
        self.remove_capture(&self.capture)
    }
}

fn begin_writing(connection: &Connection) -> Result<Transaction<'_>> {
    Transaction::new_unchecked(connection, TransactionBehavior::Immediate).map_err(explain)
}

/// It rises with each change to the schema.
fn schema_version(connection: &Connection) -> Result<i64> {
    let sql = "SELECT schema_version FROM pragma_schema_version";
    let version =
        connection.prepare_cached(sql).and_then(|mut it| it.query_row([], |row| row.get(0)));
    version.map_err(explain)
}

fn no_such_table(pattern: &str) -> Error {
    Error::new(format!("--tables {pattern} matches no table at the source")).with_cause(afterimage_model::UnmatchedPattern)
        .fix("list them with: afterimage sql SOURCE \"SELECT name FROM sqlite_schema WHERE type = 'table'\"")
}

fn whole_gap(why: &str) -> Error {
    Error::new(format!("there is a gap: {why}")).fix(
        "load every table again with --reload, or go on without what was missed with --accept-gap",
    )
}

fn lost_position(entry: Entry) -> Error {
    whole_gap(&format!(
        "the target holds changes up to entry {}, which the source's log lacks; \
         one of them was restored from a copy, or the log was removed",
        entry.seq
    ))
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}
