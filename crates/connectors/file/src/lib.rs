//! Files, folders and standard streams as a transport.

mod applied;
mod blocks;
mod connector;
mod extracts;
mod folder;
mod inspection;
mod listing;
mod messages;
mod parked;
mod sidecar;
mod source;
mod stream_target;
mod target;

use std::io;
use std::path::Path;

use afterimage_engine::is_out_of_room;
use afterimage_model::Error;

pub use connector::Files;
pub use folder::COMPRESSION;

/// A standard stream, a pipe or a device, which cannot be read again or truncated.
fn is_stream(path: &Path) -> bool {
    path == "-"
        || path.starts_with("/dev/fd")
        || path.parent().is_some_and(|folder| folder == "/dev")
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn file_error(verb: &str, path: &Path, error: io::Error) -> Error {
    let message = format!("cannot {verb} {}: {error}", path.display());
    let ours = match error.kind() {
        _ if is_out_of_room(&error) => Error::transient(message).fix("free some space"),
        io::ErrorKind::NotFound => Error::new(message).fix("check the path"),
        io::ErrorKind::PermissionDenied => Error::denied(message).fix("check its permissions"),
        _ => Error::new(message),
    };
    ours.with_cause(error)
}
