//! SQLite as a source.

#[path = "../support/mod.rs"]
mod support;

mod gaps;
mod harmless;
mod loads;
mod pair;
mod pipelines;
mod random;
mod replace;
mod schema_changes;
mod values;
