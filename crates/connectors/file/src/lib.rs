//! Files, folders and standard streams as a transport.

mod blocks;
mod inbox;
mod memory;
mod messages;
mod outbox;
mod sidecar;
mod stream_outbox;

use std::io;
use std::path::Path;

use afterimage_engine::transport::Outbox;
use afterimage_model::message::Route;
use afterimage_model::{Error, Result};

pub use inbox::FileInbox;

/// The longest message that is written or read.
const MESSAGE_LIMIT: usize = 1 << 30;

const ONLY_ROUTE: Route =
    Route { number: 0, size_limit: MESSAGE_LIMIT, size_fix: "leave the table out with --tables" };

/// `-` is standard output.
pub fn outbox(path: &Path, pipeline_name: &str) -> Result<Box<dyn Outbox>> {
    if path.is_dir() || path.extension().is_some_and(|ending| ending == "gz" || ending == "zst") {
        return Err(Error::usage(format!("cannot write to {}", path.display()))
            .fix("name a plain file, or write to - and pipe that into a compressor"));
    }
    Ok(if is_stream(path) {
        Box::new(stream_outbox::StreamOutbox::open(path)?)
    } else {
        Box::new(outbox::FileOutbox::new(path, pipeline_name)?)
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
        io::ErrorKind::StorageFull => Error::passing(message).fix("free some space"),
        io::ErrorKind::NotFound => Error::new(message).fix("check the path"),
        io::ErrorKind::PermissionDenied => Error::new(message).fix("check its permissions"),
        _ => Error::new(message),
    }
}
