//! The command line, files and the whole main job, as a user runs them.

#[path = "../support/mod.rs"]
mod support;
