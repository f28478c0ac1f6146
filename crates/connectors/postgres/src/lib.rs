//! PostgreSQL as a source and as a target.

mod address;
mod same_database;
mod source;
mod target;
mod types;
mod wire;

pub use same_database::is_same_database;
pub use source::{PostgresSource, SETTINGS};
pub use target::target;
