//! Opens a database file, and sorts SQLite's errors.

use std::path::{Path, PathBuf};
use std::time::Duration;

use afterimage_model::{Error, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags};

pub(crate) const SCHEME: &str = "sqlite:";
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_PREPARED_STATEMENTS: usize = 512;

/// The one name of a file that may not be there yet. Being absolute, it is also never taken for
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

pub(crate) fn explain(error: rusqlite::Error) -> Error {
    let message = error.to_string();
    let fix = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            return Error::transient(message)
                .fix("end the other program's transaction on this file");
        }
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch) => {
            "mend the target's rows or relax its constraint, then run again"
        }
        Some(ErrorCode::NotADatabase) => "name a SQLite database, or a file that is not there yet",
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "check that this is a file, and that both it and its folder can be written"
        }
        // A quota shows as a failure to write.
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            return Error::transient(message).fix("free some space, or check the disk");
        }
        _ => return Error::new(message),
    };
    Error::new(message).fix(fix)
}
