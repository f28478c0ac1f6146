//! A small blocking PostgreSQL client.
//!
//! It is written by hand because no client library has replication mode, which the source needs,
//! so the login, TLS and framing have to be here anyway. Using them for plain SQL too gives one
//! way to connect and one set of errors.

mod bytes_reader;
mod choice;
mod connection;
mod error;
mod frames;
mod locks;
mod login;
mod quote;
mod socket;
mod tls;
mod watchdog;

pub use bytes_reader::BytesReader;
pub use connection::{Connection, Mode, TextRow};
pub use error::{INSUFFICIENT_PRIVILEGE, ServerError, UNDEFINED_OBJECT};
pub use frames::Input;
pub use locks::{AdvisoryLock, LeaseSession};
pub use quote::{identifier, literal, qualified};
