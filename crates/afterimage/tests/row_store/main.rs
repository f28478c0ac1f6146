//! `rows.store` between real servers, judged by what a consumer makes of the messages.

#[path = "../support/mod.rs"]
mod support;

mod fixtures;
mod following;
mod reloads;
