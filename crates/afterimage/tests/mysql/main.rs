//! MariaDB or MySQL as a source and a target, on a real server, judged by what it prints itself.

#[path = "../support/mod.rs"]
mod support;

mod connecting;
mod crashes;
mod every_type;
mod fixtures;
mod gaps;
mod schema_changes;
mod transactions;
mod type_map;
mod values;
