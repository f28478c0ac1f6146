//! The ids of the latest messages, kept in the checkpoint to recognise a redelivery.
//!
//! A broker delivers a message again if the target committed it but the acknowledgement was lost.
//! Each id has an entry of its own, in a numbered slot, so that a commit writes only what is new. A
//! slot is used again only once the broker has confirmed its message's acknowledgement, or has
//! delivered hundreds of other messages instead of that one.

use std::collections::{HashMap, VecDeque};

use afterimage_engine::{Checkpoint, KeyFamily, KeyOwner, Outlet, Update};
use afterimage_model::Result;

pub(crate) const OWNER: KeyOwner = KeyOwner { name: "the JMS source", version: 1 };
/// By slot, a message's number, counted over the pipeline's life, and its id.
const RECEIVED: KeyFamily<(u64, String)> = KeyFamily::new(OWNER, "received/");
/// How many entries there must be before any is used again.
const KEPT: usize = 512;

#[derive(Clone)]
pub(crate) struct Receipt {
    slot: String,
    pub number: u64,
    /// False for a late redelivery, whose entry has since gone to another message.
    owns_entry: bool,
}

#[derive(Default)]
pub(crate) struct Receipts {
    /// The receipts whose messages await no acknowledgement, oldest first.
    spare: VecDeque<Receipt>,
    /// By id, what earlier runs committed and may not have acknowledged.
    inherited: HashMap<String, Receipt>,
    /// By id, what this connection has received and then given back.
    given_back: HashMap<String, Receipt>,
    entries: usize,
    pub last_number: u64,
}

impl Receipts {
    pub fn new(checkpoint: &Checkpoint) -> Result<Self> {
        let mut stored = checkpoint.read_all(&RECEIVED)?;
        stored.sort_by_key(|(_, (number, _))| *number);
        let mut receipts = Self { entries: stored.len(), ..Self::default() };
        for (slot, (number, id)) in stored {
            let receipt = Receipt { slot: slot.to_owned(), number, owns_entry: true };
            receipts.spare.push_back(receipt.clone());
            receipts.inherited.insert(id, Receipt { owns_entry: false, ..receipt });
            receipts.last_number = number;
        }
        Ok(receipts)
    }

    /// The receipt of a message that the target already has.
    pub fn recognise(&mut self, id: &str) -> Option<Receipt> {
        if let Some(receipt) = self.given_back.remove(id) {
            return Some(receipt);
        }
        let receipt = self.inherited.remove(id)?;
        let place = self.spare.iter().position(|spare| spare.number == receipt.number);
        place.and_then(|place| self.spare.remove(place)).or(Some(receipt))
    }

    /// Notes that a message will come again without having been acknowledged.
    pub fn give_back(&mut self, id: String, receipt: Receipt) {
        self.given_back.insert(id, receipt);
    }

    pub fn issue(&mut self, id: &str) -> (Receipt, Update) {
        let reused = if self.entries >= KEPT { self.spare.pop_front() } else { None };
        let slot = reused.map(|receipt| receipt.slot).unwrap_or_else(|| {
            self.entries += 1;
            self.entries.to_string()
        });
        self.last_number += 1;
        let entry = RECEIVED.set(&slot, &(self.last_number, id.to_owned()));
        (Receipt { slot, number: self.last_number, owns_entry: true }, entry)
    }

    /// Called once the broker has confirmed the acknowledgement.
    pub fn retire(&mut self, receipt: Receipt) {
        if receipt.owns_entry {
            self.spare.push_back(receipt);
        }
    }
}

impl Receipt {
    pub fn is_committed(&self, outlet: &Outlet) -> Result<bool> {
        let stored = outlet.committed(|it| it.read_member(&RECEIVED, &self.slot))?;
        Ok(stored.is_some_and(|(number, _)| number >= self.number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A checkpoint with the ids `1` to `count`, none of them acknowledged.
    fn checkpoint_of(count: usize) -> Checkpoint {
        let mut receipts = Receipts::default();
        let mut checkpoint = Checkpoint::default();
        checkpoint.update((1..=count).map(|id| receipts.issue(&id.to_string()).1));
        checkpoint
    }

    #[test]
    fn every_unacknowledged_id_is_kept() {
        let mut receipts = Receipts::new(&checkpoint_of(2 * KEPT)).unwrap();
        assert!((1..=2 * KEPT).all(|id| receipts.recognise(&id.to_string()).is_some()));
        assert!(receipts.recognise("new").is_none());
        assert_eq!(receipts.issue("new").1.0, format!("received/{}", 2 * KEPT + 1));
    }

    #[test]
    fn a_late_redelivery_is_known_and_frees_nobody_elses_entry() {
        let mut receipts = Receipts::new(&checkpoint_of(KEPT)).unwrap();
        let (outstanding, _) = receipts.issue("new");
        let late = receipts.recognise("1").unwrap();
        assert_eq!(late.slot, outstanding.slot);
        receipts.retire(late);
        assert!((0..2 * KEPT).all(|_| receipts.issue("later").0.slot != outstanding.slot));
    }
}
