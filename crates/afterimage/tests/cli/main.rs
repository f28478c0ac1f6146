//! The command line, files and the whole main job, as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod bank;
mod command_line;
mod connectors;
mod crashes;
mod file_modes;
mod files;
mod shapes;
mod target_names;
