//! Errors of files and of SQLite, with their remedies.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use afterimage_engine::is_out_of_room;
use afterimage_model::{Error, Result};
use rusqlite::ErrorCode;

pub(crate) const RESTORE: &str =
    "restore it from a backup; `afterimage trail check` lists all the damage";
const FREE_SPACE: &str = "free some space, as `afterimage trail purge` does, then try again";

pub(crate) fn file_failure(verb: &str, path: &Path, error: &io::Error) -> Error {
    let fix = match error.kind() {
        _ if is_out_of_room(error) => FREE_SPACE,
        ErrorKind::NotFound => "check the path, or restore what is missing from a backup",
        _ => "check that the trail is a folder on a local disk, which this user may use",
    };
    Error::new(format!("cannot {verb} {}: {error}", path.display())).fix(fix)
}

/// A pipeline waits for room. An application is told at once, as it may not be able to wait.
pub(crate) fn passing_if_full(error: Error) -> Error {
    match error.remedy().map(ToString::to_string).as_deref() {
        Some(FREE_SPACE) => Error::transient(error.message()).fix(FREE_SPACE),
        _ => error,
    }
}

pub(crate) fn damage(path: &Path, offset: u64, what: impl Display) -> Error {
    Error::new(format!("{} is damaged at offset {offset}: {what}", path.display())).fix(RESTORE)
}

pub fn sql_failure(error: rusqlite::Error) -> Error {
    let message = error.to_string();
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Error::transient(message).fix("try again when the other writer's transaction has ended")
        }
        // A quota shows as a failure to write.
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            Error::new(message).fix(FREE_SPACE)
        }
        Some(ErrorCode::DatabaseCorrupt) => Error::new(message).fix("restore it from a backup"),
        Some(ErrorCode::NotADatabase) => Error::new(message).fix("name a SQLite database"),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            Error::new(message).fix("check that the database and its folder can be written")
        }
        _ => Error::new(message),
    }
}

pub(crate) trait Explain<T> {
    fn explained(self) -> Result<T>;
}

impl<T> Explain<T> for rusqlite::Result<T> {
    fn explained(self) -> Result<T> {
        self.map_err(sql_failure)
    }
}
