//! PostgreSQL as a source, on a real server, judged by a client that is not ours.

#[path = "../support/mod.rs"]
mod support;
