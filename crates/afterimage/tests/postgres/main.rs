//! PostgreSQL as a source, on a real server, judged by a client that is not ours.

#[path = "../support/mod.rs"]
mod support;

mod crashes;
mod fixtures;
mod gaps;
mod identity;
mod loads;
mod logins;
mod names;
mod schema_changes;
mod unlogged_changes;
mod values;
