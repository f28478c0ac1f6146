//! A rule's `mode`, and tables that several pipelines share, on each kind of database.

#[path = "../support/mod.rs"]
mod support;

mod feeds;
mod fixtures;
mod history;
mod log;
mod migrations;
mod rules;
mod soft_delete;
mod tenants;
mod workload;
