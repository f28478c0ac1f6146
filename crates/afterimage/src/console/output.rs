//! Standard output, and what happens when its reader goes away.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_model::{Error, Result};

static OUTLIVES_READER: AtomicBool = AtomicBool::new(false);

/// Prints a line of data. A closed pipe is an error that ends the command quietly.
pub fn print(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{text}").or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe if OUTLIVES_READER.load(Ordering::Relaxed) => Ok(()),
        io::ErrorKind::BrokenPipe => Err(Error::output_closed()),
        _ => Err(Error::new(format!("cannot write standard output: {error}")).with_cause(error)),
    })
}

/// Makes [`print`] ignore a closed pipe. This is for a command that must finish its changes, or
/// whose exit status is its result.
pub fn outlive_reader() {
    OUTLIVES_READER.store(true, Ordering::Relaxed);
}
