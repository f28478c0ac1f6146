//! What the commands print. Data goes to standard output, and all else to standard error.

pub mod columns;
mod log;
mod output;
pub mod progress;
pub mod rows;
pub mod summary;
pub mod trail_action;

pub use log::{print_error, say, start_logging};
pub use output::{outlive_reader, print};
