//! CONNX feeds and the SQL schemas that type them, as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod adabas;
mod definitions;
mod drafts;
mod feeds;
mod omissions;
mod schemas;
