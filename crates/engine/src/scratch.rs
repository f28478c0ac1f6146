//! Failures of files, where room may come back.

use std::io::{self, ErrorKind};

use afterimage_model::Error;

pub fn is_out_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}

/// Of the temporary file that a large transaction waits in.
pub fn scratch_failure(error: impl Into<io::Error>) -> Error {
    let error = error.into();
    let message = format!("cannot keep a transaction in a file in TMPDIR: {error}");
    if is_out_of_room(&error) { Error::transient(message) } else { Error::new(message) }
        .fix("set TMPDIR to a folder with room for the largest transaction")
}
