//! What the tests share.

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]

mod process;
pub mod registry;
mod store;
mod tables;
pub mod unisys;

pub use process::{Afterimage, Outcome, Running};
pub use store::Store;
pub use tables::{Rows, SqliteFile, assert_same_tables, rows};
