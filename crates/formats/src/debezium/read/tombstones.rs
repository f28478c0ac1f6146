//! Tells a tombstone that stands for a delete from one that only follows it.
//!
//! Debezium sends a tombstone after each delete. But compaction keeps only the last message of a
//! key, and the transform that flattens rows may send nothing else for a delete.

use std::collections::{HashMap, HashSet};

use afterimage_model::Fingerprint;
use afterimage_model::message::{DecoderState, Message};

/// In the decoder's state, this comes before a partition whose latest message is a delete.
const STATE_PREFIX: &str = "debezium/deleted/";
/// Between this many and twice as many deleted keys are remembered.
const GENERATION: usize = 4096;

#[derive(Default)]
pub struct Tombstones {
    /// The keys whose rows are deleted.
    recent: HashSet<Fingerprint>,
    older: HashSet<Fingerprint>,
    /// The key of each partition's delete whose tombstone is still to come, for the next run.
    awaited: HashMap<String, Fingerprint>,
}

type StateChanges = Vec<(String, Option<String>)>;

pub fn topic<'a>(message: &Message<'a>) -> &'a str {
    message.metadata.and_then(|it| it.topic.as_deref()).unwrap_or_default()
}

/// Of the message's key, within its topic.
pub fn key_id(message: &Message) -> Option<Fingerprint> {
    Some(Fingerprint::of([topic(message).as_bytes(), message.key?]))
}

impl Tombstones {
    pub fn resume(&mut self, state: &DecoderState) {
        for (entry, key) in state.iter().filter(|(entry, _)| entry.starts_with(STATE_PREFIX)) {
            let Ok(key) = key.parse().map(Fingerprint) else { continue };
            self.awaited.insert(entry.clone(), key);
            self.recent.insert(key);
        }
    }

    pub fn note_row(&mut self, message: &Message, is_delete: bool, changes: &mut StateChanges) {
        if self.recent.is_empty() && self.older.is_empty() && !is_delete {
            return;
        }
        let key = key_id(message);
        match key {
            Some(key) if is_delete => self.note_deleted(key),
            Some(key) => _ = self.recent.remove(&key) | self.older.remove(&key),
            None => {}
        }
        self.await_tombstone(message, key.filter(|_| is_delete), changes);
    }

    /// Notes a tombstone, and returns whether its row has yet to be deleted.
    pub fn note_tombstone(&mut self, message: &Message, changes: &mut StateChanges) -> bool {
        let Some(key) = key_id(message) else { return false };
        self.await_tombstone(message, None, changes);
        let is_deleted = self.recent.contains(&key) || self.older.contains(&key);
        self.note_deleted(key);
        !is_deleted
    }

    fn note_deleted(&mut self, key: Fingerprint) {
        if self.recent.len() >= GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(key);
    }

    fn await_tombstone(
        &mut self,
        message: &Message,
        key: Option<Fingerprint>,
        changes: &mut StateChanges,
    ) {
        if key.is_none() && self.awaited.is_empty() {
            return;
        }
        let partition = message.metadata.and_then(|it| it.partition).unwrap_or(0);
        let entry = format!("{STATE_PREFIX}{}/{partition}", topic(message));
        let earlier = match key {
            Some(key) => self.awaited.insert(entry.clone(), key),
            None => self.awaited.remove(&entry),
        };
        if earlier != key {
            changes.push((entry, key.map(|key| key.0.to_string())));
        }
    }
}
