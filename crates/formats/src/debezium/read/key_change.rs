//! Finds the two halves of a key change, which comes as a delete, a tombstone and a create.
//!
//! If the create lacks large values, only the row that the delete would destroy has them. So such a
//! delete is provisional, and the create takes its place as an update. The feed's position stays
//! before the delete until then, so a restart loses nothing that is remembered here.

use std::collections::{HashMap, HashSet};

use afterimage_model::message::{Message, Role};
use afterimage_model::{Fingerprint, Type};

use super::envelope::{Document, Envelope, header};
use super::tombstones::{key_id, topic};
use crate::debezium::decimal::from_unscaled;
use crate::debezium::{NEW_KEY_HEADER, OLD_KEY_HEADER};
use crate::json;

/// A producer that sends no tombstones would otherwise fill the set.
const MOST_AWAITED: usize = 4096;

#[derive(Default)]
pub struct KeyChanges {
    /// The keys of provisional deletes whose tombstones are still to come.
    awaited: HashSet<Fingerprint>,
    /// Each topic's latest provisional delete: its table, unless it is a tombstone, and its key.
    latest: HashMap<String, (String, String)>,
}

pub fn has_headers(message: &Message) -> bool {
    header(message, NEW_KEY_HEADER).or(header(message, OLD_KEY_HEADER)).is_some()
}

/// Whether a key and a header name the same row. A header has a decimal's digits, not base64.
fn is_same_key(key: &str, header: &str) -> bool {
    let is_same_decimal = |base64: &str, digits: &str| {
        let unscaled = from_unscaled(&json::string(base64)?, 0)?;
        Some(Type::Decimal(None).canonical(&digits.replace('.', "")).ok()? == unscaled)
    };
    let (Ok(key), Ok(header)) = (json::members(key), json::members(header)) else { return false };
    key.len() == header.len()
        && key.iter().zip(&header).all(|((name, value), (other_name, other))| {
            name == other_name && (value == other || is_same_decimal(value, other) == Some(true))
        })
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
            Some(key) => self.provisional(String::new(), key, message, false),
            None => Role::Ordinary,
        }
    }

    /// `is_partial` says that the new row lacks values.
    pub fn role_of_row(
        &mut self,
        envelope: &Envelope,
        message: &Message,
        is_partial: bool,
    ) -> Role {
        let key = key_id(message);
        if let Some(key) = key {
            self.awaited.remove(&key);
        }
        let Some(old_key) = envelope.old_key(message) else { return Role::Ordinary };
        let table = envelope.source.table.as_ref().map_or("", |it| &it.0);
        let table = format!("{}.{table}", envelope.source.schema());
        if envelope.op == "d" {
            if self.awaited.len() == MOST_AWAITED {
                self.awaited.clear();
            }
            self.awaited.extend(key);
            return self.provisional(table, old_key, message, envelope.source.is_partial());
        } else if !is_partial {
            return Role::Ordinary;
        }
        let latest = self.latest.get(topic(message)).filter(|(its_table, key)| {
            (its_table.is_empty() || *its_table == table) && is_same_key(key, old_key.payload)
        });
        Role::Superseding(match latest {
            Some((table, key)) => format!("{table} {key}"),
            None => format!("{table} {}", old_key.payload),
        })
    }

    fn provisional(
        &mut self,
        table: String,
        key: Document,
        message: &Message,
        needs_successor: bool,
    ) -> Role {
        let row = format!("{table} {}", key.payload);
        self.latest.insert(topic(message).to_owned(), (table, key.payload.to_owned()));
        Role::Provisional { row, needs_successor }
    }
}
