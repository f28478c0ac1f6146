//! MySQL and MariaDB as a source and as a target.

mod address;
mod binlog;
mod connection;
mod fault;
mod kind;
mod quote;
mod same_database;
mod source;
mod spool;
mod syntax;
mod target;

pub use same_database::is_same_database;
pub use source::{SETTINGS, source, tables};
pub use target::target;
