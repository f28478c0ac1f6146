//! What a running pipeline can be asked, by `afterimage reload` and by SIGHUP, and what it tells of
//! its loads.

#[path = "../support/mod.rs"]
mod support;

mod fixtures;
mod hangup;
mod progress;
mod refusals;
mod repeats;
mod requests;
mod terminal;
