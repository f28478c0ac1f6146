//! Files, folders and standard streams as a transport.

mod blocks;
mod connector;
mod inbox;
mod inspection;
mod memory;
mod messages;
mod outbox;
mod parked;
mod sidecar;
mod stream_outbox;

use std::io;
use std::path::Path;

use afterimage_engine::is_out_of_room;
use afterimage_engine::transport::MessageTarget;
use afterimage_model::message::Route;
use afterimage_model::{Error, Result};

pub use connector::Files;

/// `-` is standard output. `size_limit` is the readers', so that what is written can be read.
fn outbox(path: &Path, pipeline_name: &str, size_limit: usize) -> Result<Box<dyn MessageTarget>> {
    let size_fix = "raise --max-message-bytes, for the file's readers too";
    let route = Route { number: 0, size_limit, size_fix };
    if path.is_dir() || path.extension().is_some_and(|ending| ending == "gz" || ending == "zst") {
        return Err(Error::usage(format!("cannot write to {}", path.display()))
            .fix("name a plain file, or write to - and pipe that into a compressor"));
    }
    Ok(if is_stream(path) {
        Box::new(stream_outbox::StreamTarget::open(path, route)?)
    } else {
        Box::new(outbox::FileTarget::new(path, pipeline_name, route)?)
    })
}

/// A standard stream, a pipe or a device: what cannot be read again or cut back.
fn is_stream(path: &Path) -> bool {
    path == "-"
        || path.starts_with("/dev/fd")
        || path.parent().is_some_and(|folder| folder == "/dev")
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn failure(verb: &str, path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot {verb} {}: {error}", path.display());
    match error.kind() {
        _ if is_out_of_room(error) => Error::transient(message).fix("free some space"),
        io::ErrorKind::NotFound => Error::new(message).fix("check the path"),
        io::ErrorKind::PermissionDenied => Error::new(message).fix("check its permissions"),
        _ => Error::new(message),
    }
}
