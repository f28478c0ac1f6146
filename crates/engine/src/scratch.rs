//! Errors from temporary files. A full disk is transient, since space may be freed.

use std::io::{self, ErrorKind};

use afterimage_model::Error;

pub fn is_out_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}

pub fn scratch_error(error: io::Error) -> Error {
    let message = format!("cannot keep a temporary file in TMPDIR: {error}");
    if is_out_of_room(&error) { Error::transient(message) } else { Error::new(message) }
        .with_cause(error)
        .fix("set TMPDIR to a folder with room for the largest transaction or extract")
}
