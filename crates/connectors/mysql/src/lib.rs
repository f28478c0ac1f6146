//! MySQL and MariaDB as a source and as a target.

mod address;
mod binlog;
mod connection;
mod connector;
mod error;
mod kind;
mod lease;
mod quote;
mod role;
mod schema;
mod source;
mod syntax;
mod target;
mod watchdog;

use afterimage_engine::spool;
pub use connector::MySql;
#[cfg(fuzzing)]
pub use source::fuzzing;
pub use target::target;
