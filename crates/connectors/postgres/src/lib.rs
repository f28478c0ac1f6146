//! PostgreSQL as a source and as a target.

mod address;
mod target;
mod types;
mod wire;

pub use target::target;
