//! Opens a database file, and gives SQLite's errors their kind, their code and a remedy.

use std::path::{Path, PathBuf};
use std::time::Duration;

use afterimage_model::ErrorKind::{Denied, Fatal, Rejected, Transient};
use afterimage_model::{Error, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags};

pub(crate) const SCHEME: &str = "sqlite:";
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_PREPARED_STATEMENTS: usize = 512;

/// The canonical path of a file that may not exist yet. Being absolute, it is also never taken for
/// a URI or for `:memory:`.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let resolved = path.canonicalize().or_else(|missing| {
        let absolute = std::path::absolute(path)?;
        let (folder, name) = absolute.parent().zip(absolute.file_name()).ok_or(missing)?;
        folder.canonicalize().map(|folder| folder.join(name))
    });
    resolved.map_err(|error| {
        Error::new(format!("cannot open {}: {error}", path.display()))
            .fix("name a file in a folder that exists, as in sqlite:copy.db")
    })
}

pub(crate) fn address(path: &Path) -> String {
    format!("{SCHEME}{}", path.display())
}

pub(crate) fn open(path: &Path, extra_flags: OpenFlags) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | extra_flags;
    let opened = Connection::open_with_flags(path, flags).and_then(|connection| {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(MOST_PREPARED_STATEMENTS);
        // A replica takes rows in the source's order, which its foreign keys need not allow.
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = OFF;
             PRAGMA cache_size = -16384",
        )?;
        Ok(connection)
    });
    opened.map_err(|error| explain(error).at(path.display()))
}

/// The code is SQLite's extended result code.
pub(crate) fn explain(error: rusqlite::Error) -> Error {
    const CHECK_FILE: &str =
        "check that this is a file, and that both it and its folder can be written";
    let result = match &error {
        rusqlite::Error::SqlInputError { error, .. } => Some(error),
        other => other.sqlite_error(),
    };
    let (kind, advice) = match result.map(|result| result.code) {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            (Transient, Some("end the other program's transaction on this file"))
        }
        // A quota shows as a failure to write.
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            (Transient, Some("free some space, or check the disk"))
        }
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch) => {
            (Rejected, Some("mend the target's rows or relax its constraint, then run again"))
        }
        Some(ErrorCode::TooBig) => (Rejected, Some("leave the large column out with a rule")),
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => (Denied, Some(CHECK_FILE)),
        Some(ErrorCode::CannotOpen) => (Fatal, Some(CHECK_FILE)),
        Some(ErrorCode::NotADatabase) => {
            (Fatal, Some("name a SQLite database, or a file that is not there yet"))
        }
        _ => (Fatal, None),
    };
    let explained = advice.into_iter().fold(Error::new(error.to_string()), Error::fix);
    let code = result.map(|result| result.extended_code);
    code.into_iter().fold(explained, Error::with_code).with_kind(kind).with_cause(error)
}
