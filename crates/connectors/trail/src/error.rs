//! Turns the errors of files and of SQLite into ours, each with its kind and remedy.

use std::fmt::Display;
use std::io;
use std::path::Path;

use afterimage_engine::is_out_of_room;
use afterimage_model::{Error, ErrorKind};
use rusqlite::ErrorCode;

pub(crate) const RESTORE: &str =
    "restore it from a backup; `afterimage trail check` lists all the damage";
const FREE_SPACE: &str = "free some space, as `afterimage trail purge` does, then try again";

pub(crate) fn file_error(verb: &str, path: &Path, error: io::Error) -> Error {
    let check_folder = "check that the trail is a folder on a local disk, which this user may use";
    let message = format!("cannot {verb} {}: {error}", path.display());
    let ours = match error.kind() {
        _ if is_out_of_room(&error) => Error::new(message).fix(FREE_SPACE),
        io::ErrorKind::NotFound => {
            Error::new(message).fix("check the path, or restore what is missing from a backup")
        }
        io::ErrorKind::PermissionDenied => Error::denied(message).fix(check_folder),
        _ => Error::new(message).fix(check_folder),
    };
    ours.with_cause(error)
}

/// A pipeline waits for free space. An application is told at once, as it may be unable to wait.
pub(crate) fn transient_if_full(error: Error) -> Error {
    let is_full = error.cause_as().is_some_and(is_out_of_room)
        || error.cause_as().is_some_and(is_database_full);
    if is_full { error.with_kind(ErrorKind::Transient).fix(FREE_SPACE) } else { error }
}

/// SQLite reports a quota as a failure to write.
fn is_database_full(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

pub(crate) fn damage(path: &Path, offset: u64, what: impl Display) -> Error {
    Error::new(format!("{} is damaged at offset {offset}: {what}", path.display())).fix(RESTORE)
}

pub fn sql_error(error: rusqlite::Error) -> Error {
    let message = error.to_string();
    let ours = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Error::transient(message).fix("try again when the other writer's transaction has ended")
        }
        _ if is_database_full(&error) => Error::new(message).fix(FREE_SPACE),
        Some(ErrorCode::DatabaseCorrupt) => Error::new(message).fix("restore it from a backup"),
        Some(ErrorCode::NotADatabase) => Error::new(message).fix("name a SQLite database"),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            Error::denied(message).fix("check that the database and its folder can be written")
        }
        Some(ErrorCode::ConstraintViolation) => Error::rejected(message),
        _ => Error::new(message),
    };
    let code = error.sqlite_error().map(|it| it.extended_code);
    code.into_iter().fold(ours.with_cause(error), Error::with_code)
}
