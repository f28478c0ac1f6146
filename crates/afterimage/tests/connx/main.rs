//! CONNX feeds and the SQL schemas that type them, as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod feeds;
mod schemas;
