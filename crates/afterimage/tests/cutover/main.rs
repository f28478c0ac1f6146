//! Leaving a database: whole schemas, the cut-over, and the way back.

#[path = "../support/mod.rs"]
mod support;

mod echoes;
mod exact;
mod fixtures;
mod following;
mod readiness;
mod routes;
mod settings;
