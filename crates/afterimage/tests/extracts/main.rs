//! Extracts: loading them, comparing one with the next, and following them with a feed.

#[path = "../support/mod.rs"]
mod support;

mod bank;
mod fixtures;
mod hierarchy;
mod loads;
mod snapshots;
mod takeover;
