//! MySQL and MariaDB as a source and as a target.

mod address;
mod binlog;
mod connection;
mod fault;
mod kind;
mod lease;
mod quote;
mod same_database;
mod source;
mod spool;
mod syntax;
mod target;
mod watchdog;

pub use same_database::is_same_database;
#[cfg(fuzzing)]
pub use source::fuzzing;
pub use source::{SETTINGS, inspection as source_inspection, reader, source};
pub use target::{inspection as target_inspection, target};
