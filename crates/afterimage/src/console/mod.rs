//! What people see. Data goes to standard output, and all else to standard error.

pub mod columns;
mod log;
pub mod progress;
pub mod rows;
pub mod summary;
pub mod trail_action;

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_model::{Error, Result};

pub use log::{complain, say, start_logging};

static OUTLIVES_READER: AtomicBool = AtomicBool::new(false);

/// A line of data.
pub fn print(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{text}").or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe if OUTLIVES_READER.load(Ordering::Relaxed) => Ok(()),
        io::ErrorKind::BrokenPipe => Err(Error::output_closed()),
        _ => Err(Error::new(format!("cannot write standard output: {error}"))),
    })
}

/// Drops what a closed pipe will not take, for a command that must finish its changes, or whose
/// exit status is its verdict.
pub fn outlive_reader() {
    OUTLIVES_READER.store(true, Ordering::Relaxed);
}
