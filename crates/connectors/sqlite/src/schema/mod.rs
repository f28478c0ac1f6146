//! A SQLite database's whole schema: reading it, and spelling one.

mod dialect;
mod read;

pub(crate) use dialect::SqliteSchema;
pub(crate) use read::{read, reader};
