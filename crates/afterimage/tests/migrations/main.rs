//! Ordinary migrations, each while the pipeline runs and while it is stopped and behind.

#[path = "../support/mod.rs"]
mod support;

mod cascades;
mod concealment;
mod definitions;
mod healing;
mod messages;
mod migration;
mod partitions;
mod renames;
mod rewrites;
mod strangers;
mod types;
