//! The ids of the latest messages, kept in the checkpoint so that a redelivery is known for one.
//!
//! Each has an entry of its own, so that a commit writes only what is new. An entry is used again
//! only once the broker has confirmed its message's acknowledgement, or has passed that message
//! over for hundreds of others.

use std::collections::{HashMap, VecDeque};

use afterimage_engine::Update;
use afterimage_engine::{Checkpoint, Outlet, to_json};
use afterimage_model::Result;

const PREFIX: &str = "received/";
/// How many entries there must be before any is used again.
const KEPT: usize = 512;

/// A message's number, counted over the pipeline's life, and its id.
type Stored = (u64, String);

#[derive(Clone)]
pub(crate) struct Receipt {
    key: String,
    pub number: u64,
    /// False for a late redelivery, whose entry has since gone to another message.
    owns_entry: bool,
}

#[derive(Default)]
pub(crate) struct Receipts {
    /// The receipts whose messages are not in hand, oldest first.
    spare: VecDeque<Receipt>,
    /// By id, what earlier runs committed and may not have acknowledged.
    inherited: HashMap<String, Receipt>,
    entries: usize,
    last_number: u64,
}

impl Receipts {
    pub fn new(checkpoint: &Checkpoint) -> Result<Self> {
        let mut stored = checkpoint.parse_all::<Stored>(PREFIX)?;
        stored.sort_by_key(|(_, (number, _))| *number);
        let mut receipts = Self { entries: stored.len(), ..Self::default() };
        for (key, (number, id)) in stored {
            let receipt = Receipt { key: key.to_owned(), number, owns_entry: true };
            receipts.spare.push_back(receipt.clone());
            receipts.inherited.insert(id, Receipt { owns_entry: false, ..receipt });
            receipts.last_number = number;
        }
        Ok(receipts)
    }

    /// The receipt of a message that the target already has.
    pub fn recognise(&mut self, id: &str) -> Option<Receipt> {
        let receipt = self.inherited.remove(id)?;
        let place = self.spare.iter().position(|spare| spare.number == receipt.number);
        place.and_then(|place| self.spare.remove(place)).or(Some(receipt))
    }

    pub fn issue(&mut self, id: &str) -> (Receipt, Update) {
        let reused = if self.entries >= KEPT { self.spare.pop_front() } else { None };
        let key = reused.map(|receipt| receipt.key).unwrap_or_else(|| {
            self.entries += 1;
            format!("{PREFIX}{}", self.entries)
        });
        self.last_number += 1;
        let entry = (key.clone(), Some(to_json(&(self.last_number, id))));
        (Receipt { key, number: self.last_number, owns_entry: true }, entry)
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
        Ok(outlet
            .committed_untyped::<Stored>(&self.key)?
            .is_some_and(|(number, _)| number >= self.number))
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
        assert_eq!(receipts.issue("new").0.key, format!("{PREFIX}{}", 2 * KEPT + 1));
    }

    #[test]
    fn a_late_redelivery_is_known_and_frees_nobody_elses_entry() {
        let mut receipts = Receipts::new(&checkpoint_of(KEPT)).unwrap();
        let (in_hand, _) = receipts.issue("new");
        let late = receipts.recognise("1").unwrap();
        assert_eq!(late.key, in_hand.key);
        receipts.retire(late);
        assert!((0..2 * KEPT).all(|_| receipts.issue("later").0.key != in_hand.key));
    }
}
