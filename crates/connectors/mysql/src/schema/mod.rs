//! A MySQL or MariaDB database's whole schema: reading it, and spelling one.

mod alter;
mod dialect;
mod read;
mod source;

pub(crate) use dialect::MySqlSchema;
pub(crate) use read::read;
pub(crate) use source::{NULL_FOR_ZERO_DATES, reader};
