//! Which files have been applied, by their content.
//!
//! Each run records how far it read a file, with the hash of all that. Records are filed under the
//! hash of the file's first message, so a file is compared only with those that it might continue.

use std::collections::BTreeMap;

use afterimage_engine::Checkpoint;
use afterimage_model::Result;
use serde::{Deserialize, Serialize};

use crate::messages::Messages;

pub(crate) const PREFIX: &str = "file/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub length: u64,
    pub hash: String,
}

#[derive(Default)]
pub(crate) struct Memory(BTreeMap<String, Extent>);

pub(crate) struct Recollection {
    /// How many bytes of the file are applied already.
    pub applied: u64,
    /// It starts like a file that was read further than `applied`, and then differs.
    pub seems_edited: bool,
    /// The key for this run's record.
    pub key: String,
}

impl Memory {
    pub fn new(checkpoint: &Checkpoint) -> Result<Self> {
        let records = checkpoint.parse_all(PREFIX)?.into_iter();
        Ok(Self(records.map(|(key, extent)| (key.to_owned(), extent)).collect()))
    }

    pub fn remember(&mut self, key: &str, extent: Extent) {
        self.0.insert(key.to_owned(), extent);
    }

    pub fn recall(&self, mut file: Messages) -> Result<Recollection> {
        let mut has_message = file.wait_for_next()?;
        let family = format!("{PREFIX}{}/", file.extent().hash);
        let records =
            self.0.range(family.clone()..).take_while(|(key, _)| key.starts_with(&family));
        let mut extents: Vec<_> = records.map(|(_, extent)| extent).collect();
        extents.sort_by_key(|extent| extent.length);
        let mut applied = 0;
        for &extent in &extents {
            while has_message && file.length() < extent.length {
                has_message = file.wait_for_next()?;
            }
            if file.extent() == *extent {
                applied = extent.length;
            }
        }
        let seems_edited =
            file.length() > applied && extents.last().is_some_and(|it| it.length > applied);
        Ok(Recollection { applied, seems_edited, key: format!("{family}{}", extents.len()) })
    }
}
