//! Judges a copy of the bank, with readers that share no code with the product.

mod books;
mod replay;
mod trail;
mod unisys;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::store::Store;
pub use books::Books;
pub use trail::last_notification;

/// Returns how many transfers the bank made, if the copy has each once and in order.
pub fn compare(bank: &Books, copy: &Store) -> Result<usize> {
    let copy = read(copy)?;
    copy.check_against(bank)?;
    Ok(copy.journal.len())
}

/// What a store holds, with its journal in the order of arrival. This empties a queue.
pub fn read(store: &Store) -> Result<Books> {
    match store {
        Store::Database(ledger) => Books::read(ledger, "rowid"),
        Store::Kafka(topic) => {
            let records = topic.read_committed();
            replay::books(unisys::transactions(records.iter().map(|record| record.text()))?)
        }
        Store::Jms(queue) => {
            let messages = queue.receive_all();
            replay::books(unisys::transactions(messages.iter().map(|it| it.text.as_str()))?)
        }
        // The whole file is read: after a clean end, nothing may lie past the committed length.
        Store::File(path) => {
            replay::books(unisys::transactions(fs::read_to_string(path)?.lines())?)
        }
        Store::Trail(folder) => replay::books(trail::transactions(folder)?),
    }
}

/// How many bytes of a file target are committed, according to its sidecar.
pub fn committed_length(file: &Path) -> Result<u64> {
    let sidecar = fs::read(file.with_added_extension("afterimage"))?;
    serde_json::from_slice::<serde_json::Value>(&sidecar)?["length"].as_u64().context("no length")
}
