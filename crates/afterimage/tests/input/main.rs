//! Input as people save it, and its limits.

#[path = "../support/mod.rs"]
mod support;

mod faults;
mod feeds;
mod saved;
