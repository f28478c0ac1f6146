//! Input as people save it, and its limits.

#[path = "../support/mod.rs"]
mod support;

mod errors;
mod feeds;
mod saved;
