//! Scripts, table rules and spelling.

#[path = "../sqdata/python.rs"]
mod python;
#[path = "../support/mod.rs"]
mod support;

mod cleaning;
mod errors;
mod filters;
mod fixtures;
mod mainframe;
mod mapping;
mod memory;
mod metadata;
mod options;
mod rules;
mod spelling;
mod sqlite;
mod topics;
