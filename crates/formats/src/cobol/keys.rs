//! The headers that carry what a record's own bytes do not say of it.

use std::collections::BTreeMap;

use afterimage_model::message::{Header, Message};
use afterimage_model::{Error, Result};

/// On a parked record, which has no RDW or line end: its number in its extract.
pub const RECORD_NUMBER: &str = "cobol.record_number";
const LEADING_KEYS: &str = "cobol.keys";

/// By table, the key columns that no field holds: the ancestors' keys, then any counter.
pub type LeadingKeys = BTreeMap<String, Vec<String>>;

pub fn header(keys: &LeadingKeys) -> Option<Header> {
    let json = serde_json::to_vec(keys).ok().filter(|_| !keys.is_empty())?;
    Some((LEADING_KEYS.to_owned(), json))
}

pub fn leading_keys(message: Message) -> Result<LeadingKeys> {
    Ok(json_header(message, LEADING_KEYS)?.unwrap_or_default())
}

pub fn record_number(message: Message) -> Result<Option<u64>> {
    json_header(message, RECORD_NUMBER)
}

fn json_header<T: serde::de::DeserializeOwned>(message: Message, name: &str) -> Result<Option<T>> {
    let value = message.headers.iter().find(|header| header.0 == name);
    value.map(|(_, json)| serde_json::from_slice(json)).transpose().map_err(|error| {
        Error::new(format!("the header {name} is malformed: {error}"))
            .fix("have the producer leave it out")
    })
}
