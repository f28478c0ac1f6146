//! Finds the two halves of a key change, which comes as a delete, a tombstone and a create.
//!
//! If the create lacks large values, only the row that the delete would destroy has them. So such a
//! delete is provisional, and the create takes its place as an update. The feed's position stays
//! before the delete until then, so a restart loses nothing that is remembered here.

use std::collections::HashSet;

use afterimage_model::Fingerprint;
use afterimage_model::message::{Message, Role};

use super::envelope::{Document, Envelope, header};
use super::tombstones::key_id;
use crate::debezium::{NEW_KEY_HEADER, OLD_KEY_HEADER};

/// A producer that sends no tombstones would otherwise fill the set.
const MOST_AWAITED: usize = 4096;

#[derive(Default)]
pub struct KeyChanges {
    /// The keys of provisional deletes whose tombstones are still to come.
    awaited: HashSet<Fingerprint>,
    /// The latest provisional delete: its place in the source's log, and its row.
    latest: Option<(Fingerprint, String)>,
}

pub fn has_headers(message: &Message) -> bool {
    header(message, NEW_KEY_HEADER).or(header(message, OLD_KEY_HEADER)).is_some()
}

/// A header's JSON may be spaced otherwise than a key's.
fn row_of(key: Document) -> String {
    format!("{:?}", crate::json::members(key.payload).ok())
}

impl KeyChanges {
    pub fn is_idle(&self) -> bool {
        self.awaited.is_empty()
    }

    pub fn role_of_tombstone(&mut self, message: &Message) -> Role {
        if key_id(message).is_none_or(|key| self.awaited.remove(&key)) {
            return Role::Empty;
        }
        // The delete itself was compacted away, or flattened into this tombstone.
        match header(message, NEW_KEY_HEADER).and(message.key).and_then(Document::key) {
            Some(key) => Role::Provisional { row: row_of(key), needs_successor: false },
            None => Role::Ordinary,
        }
    }

    /// `place` is the envelope's in the source's log, and `is_partial` says that it lacks values.
    pub fn role_of_row(
        &mut self,
        envelope: &Envelope,
        message: &Message,
        place: Option<Fingerprint>,
        is_partial: bool,
    ) -> Role {
        let key = key_id(message);
        if let Some(key) = key {
            self.awaited.remove(&key);
        }
        let Some(row) = envelope.old_key(message).map(row_of) else { return Role::Ordinary };
        if envelope.op == "d" {
            if self.awaited.len() == MOST_AWAITED {
                self.awaited.clear();
            }
            self.awaited.extend(key);
            self.latest = place.map(|place| (place, row.clone()));
            return Role::Provisional { row, needs_successor: envelope.source.is_partial() };
        }
        // A header spells a decimal or a date otherwise than a key does, so the place is surer.
        let at_same_place = self.latest.take().filter(|(at, _)| Some(*at) == place);
        match is_partial {
            true => Role::Superseding(at_same_place.map_or(row, |(_, row)| row)),
            false => Role::Ordinary,
        }
    }
}
