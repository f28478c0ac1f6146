//! Leaving a database: whole schemas, the cut-over, and the way back.

#[path = "../support/mod.rs"]
mod support;

mod echoes;
