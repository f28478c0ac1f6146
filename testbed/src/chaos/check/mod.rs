//! Judges a copy, with readers that are not the product.

mod books;
mod replay;
mod trail;
mod unisys;
mod watcher;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::ledger::Ledger;
use super::store::Store;
use books::Books;
pub use trail::last_notification;
pub use watcher::Watcher;

/// Returns how many transfers the bank made, if the copy has each once and in order.
pub fn compare(bank: &Ledger, copy: &Store) -> Result<usize> {
    let copy = match copy {
        Store::Database(ledger) => Books::read(ledger, "rowid")?,
        Store::Kafka(topic) => {
            let records = topic.read_committed();
            replay::books(unisys::units(records.iter().map(|record| record.text()))?)?
        }
        Store::Jms(queue) => {
            let messages = queue.receive_all();
            replay::books(unisys::units(messages.iter().map(|message| message.text.as_str()))?)?
        }
        // After a clean end, nothing may lie past the committed length either.
        Store::File(path) => replay::books(unisys::units(fs::read_to_string(path)?.lines())?)?,
        Store::Trail(folder) => replay::books(trail::units(folder)?)?,
    };
    copy.check_against(&Books::read(bank, "transfer")?)?;
    Ok(copy.journal.len())
}

/// How much of a file target its sidecar calls committed.
pub fn committed_length(file: &Path) -> Result<u64> {
    let sidecar = fs::read(file.with_added_extension("afterimage"))?;
    serde_json::from_slice::<serde_json::Value>(&sidecar)?["length"].as_u64().context("no length")
}
