//! Recognises the files that have been applied, by their content and not their names.
//!
//! Each run records how far it read a file, with the hash of all those bytes. Records are grouped by
//! the hash of the file's first message, so a file is compared only with those it might continue.

use std::collections::BTreeMap;

use afterimage_engine::{Checkpoint, KeyFamily, KeyOwner, Update};
use afterimage_model::Result;
use serde::{Deserialize, Serialize};

use crate::messages::{MessageReader, ReadStep};

const OWNER: KeyOwner = KeyOwner { name: "the file source", version: 1 };
/// An id is the hash of the first message, a slash, and the number of the record in that group.
pub(crate) const FILES: KeyFamily<Extent> = KeyFamily::new(OWNER, "file/");

/// The start of a file, up to the end of some message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub length: u64,
    pub hash: String,
}

#[derive(Default)]
pub(crate) struct AppliedFiles(BTreeMap<String, Extent>);

pub(crate) struct Recognition {
    /// How many bytes of the file are applied already.
    pub applied: u64,
    /// It starts like a file that was read further than `applied`, and then differs.
    pub seems_edited: bool,
    /// The id for this run's record.
    pub id: String,
}

impl AppliedFiles {
    pub fn new(checkpoint: &Checkpoint) -> Result<Self> {
        let records = checkpoint.read_all(&FILES)?.into_iter();
        Ok(Self(records.map(|(id, extent)| (id.to_owned(), extent)).collect()))
    }

    pub fn record(&mut self, id: &str, extent: Extent) -> Update {
        let update = FILES.set(id, &extent);
        self.0.insert(id.to_owned(), extent);
        update
    }

    pub fn recognise(&self, mut file: MessageReader) -> Result<Recognition> {
        let mut has_message = file.wait_for_next()? == ReadStep::Message;
        let group = format!("{}/", file.extent().hash);
        let records = self.0.range(group.clone()..).take_while(|(id, _)| id.starts_with(&group));
        let mut extents: Vec<_> = records.map(|(_, extent)| extent).collect();
        extents.sort_by_key(|extent| extent.length);
        let mut applied = 0;
        for &extent in &extents {
            while has_message && file.length() < extent.length {
                has_message = file.wait_for_next()? == ReadStep::Message;
            }
            if file.extent() == *extent {
                applied = extent.length;
            }
        }
        let seems_edited =
            file.length() > applied && extents.last().is_some_and(|it| it.length > applied);
        Ok(Recognition { applied, seems_edited, id: format!("{group}{}", extents.len()) })
    }
}
