//! Scripts, table rules and spelling.

#[path = "../sqdata/python.rs"]
#[expect(dead_code, reason = "these tests read no framed Avro")]
mod python;
#[path = "../support/mod.rs"]
mod support;

mod errors;
mod filters;
mod fixtures;
mod mapping;
mod memory;
mod metadata;
mod rules;
mod spelling;
mod topics;
