//! A MySQL or MariaDB database's whole schema: reading it, and spelling one.

mod alter;
mod dialect;
mod read;

pub(crate) use dialect::MySqlSchema;
pub(crate) use read::{read, reader};
