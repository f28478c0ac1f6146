//! PostgreSQL as a source and as a target.

mod address;
mod connector;
mod origin;
mod schema;
mod source;
mod target;
mod types;
mod wire;

pub use connector::Postgres;
#[cfg(fuzzing)]
pub use source::fuzzing;
pub use target::target;

const DIALECT: &str = "postgres";
