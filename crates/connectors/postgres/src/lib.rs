//! PostgreSQL as a source and as a target.

mod address;
mod same_database;
mod source;
mod target;
mod types;
mod wire;

pub use same_database::is_same_database;
#[cfg(fuzzing)]
pub use source::fuzzing;
pub use source::{PostgresSource, SETTINGS, inspection as source_inspection};
pub use target::{inspection as target_inspection, target};
