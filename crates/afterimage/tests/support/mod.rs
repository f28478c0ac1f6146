//! What the tests share.

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]

mod folder;
mod process;
mod store;
mod tables;
pub mod unisys;

pub use folder::Folder;
pub use process::{Afterimage, Outcome, Running};
pub use store::Store;
pub use tables::{Rows, SqliteFile, assert_same_tables, rows};

/// What a listening pipeline serves at `path`, or nothing if it does not answer.
pub fn get(port: u16, path: &str) -> String {
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let response = client.get(format!("http://127.0.0.1:{port}{path}")).call();
    response.and_then(|mut it| it.body_mut().read_to_string()).unwrap_or_default()
}
