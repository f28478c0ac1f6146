//! What an operator sees: `--listen`, the logs and the help.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod browser;
mod clients;
mod fixtures;
mod help;
mod metrics;
mod output;
mod page;
mod trail;
