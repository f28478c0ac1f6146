//! PostgreSQL as a source and as a target.

mod address;
mod source;
mod target;
mod types;
mod wire;

pub use source::{PostgresSource, SETTINGS};
pub use target::target;
