//! The commands in the README and the guides, run as they stand.

#[path = "../support/mod.rs"]
mod support;

mod guides;
mod links;
mod readme;
mod shell;
