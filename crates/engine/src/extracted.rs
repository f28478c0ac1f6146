//! What extracts leave in the checkpoint for a feed, which may take their pipeline over.

use std::collections::BTreeMap;

use afterimage_model::TableName;
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::checkpoint::ENGINE;

pub const EXTRACTED: Key<Extracted> = Key::new(ENGINE, "extracted");

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extracted {
    pub tables: Vec<TableName>,
    /// The names of the files that are partly loaded.
    pub unfinished: Vec<String>,
    /// Those of the latest extract.
    pub shaping: Shaping,
}

/// The settings that decide a record's tables and the spelling of its keys, by their own keys.
pub type Shaping = BTreeMap<String, String>;
