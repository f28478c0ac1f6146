//! The binary log: its events, and the transactions and rows in them.
//!
//! The client library fetches the events, but they are decoded by hand. Its decoder misreads a
//! negative `MEDIUMINT`, the `YEAR` 0 and negative times, and knows none of MariaDB's events.

mod bytes;
mod compression;
mod dump;
pub mod event;
mod gtid;
mod json;
pub mod numbers;
mod query;
mod rows;
mod table_map;
pub mod temporal;
mod transactions;
mod value;

pub use dump::Dump;
pub use gtid::{Gtid, GtidSet};
pub use query::Query;
pub use rows::RowsEvent;
pub use table_map::{LoggedColumn, TableMap};
pub use transactions::{Assembler, Ended, Session, Work};
pub use value::{Storage, Value};
