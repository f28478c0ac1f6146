//! Recognises the files that have been applied, by their content and not their names.
//!
//! Each run records how far it read a file, with the hash of all those bytes. Records are grouped by
//! the hash of the file's first message, so a file is read ahead only as far as it might continue one.

use std::collections::{HashMap, HashSet};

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
    /// The hash up to the first message that is more than a heartbeat, which any file may start with.
    /// A record that lacks it goes by the file's first message.
    #[serde(default)]
    pub lead: Option<String>,
}

#[derive(Default)]
pub(crate) struct AppliedFiles {
    groups: HashMap<String, Group>,
    hashes: HashSet<String>,
    /// By lead, the longest extent that has it.
    leads: HashMap<String, u64>,
}

#[derive(Clone, Copy, Default)]
struct Group {
    records: usize,
    longest: u64,
}

/// What is known of the file that is being read.
pub(crate) struct Recognition {
    /// How many bytes of the file are applied already.
    pub applied: u64,
    /// It starts like a file that was read further than `applied`, and then differs.
    pub seems_edited: bool,
    /// The hashes of the records that it matches.
    pub matches: Vec<String>,
    /// The id for this run's record.
    id: String,
    lead: Option<String>,
    recorded: Option<Extent>,
}

impl AppliedFiles {
    pub fn new(checkpoint: &Checkpoint) -> Result<Self> {
        let mut files = Self::default();
        checkpoint.read_all(&FILES)?.into_iter().for_each(|(id, extent)| files.add(id, extent));
        Ok(files)
    }

    pub fn hashes(&self) -> &HashSet<String> {
        &self.hashes
    }

    fn add(&mut self, id: &str, extent: Extent) {
        let first_message = id.split('/').next().unwrap_or(id);
        let group = self.groups.entry(first_message.to_owned()).or_default();
        *group = Group { records: group.records + 1, longest: group.longest.max(extent.length) };
        let longest = self.leads.entry(extent.lead.unwrap_or(first_message.into())).or_default();
        *longest = extent.length.max(*longest);
        self.hashes.insert(extent.hash);
    }

    /// Called when a file has been read to its end.
    pub fn close(&mut self, file: Recognition) {
        if let Some(extent) = file.recorded {
            self.add(&file.id, extent);
        }
    }

    pub fn recognise(&self, mut file: MessageReader) -> Result<Recognition> {
        let mut has_message = file.wait_for_next()? == ReadStep::Message;
        let first_message = file.extent().hash;
        let group = self.groups.get(&first_message).copied().unwrap_or_default();
        let (mut applied, mut matches, mut lead) = (0, Vec::new(), None);
        while has_message && group.records > 0 {
            let Extent { length, hash, .. } = file.extent();
            lead = self.leads.get_key_value(&hash).or(lead);
            if self.hashes.contains(&hash) {
                applied = length;
                matches.push(hash);
            }
            has_message = length < group.longest && file.wait_for_next()? == ReadStep::Message;
        }
        Ok(Recognition {
            applied,
            seems_edited: file.length() > applied && lead.is_some_and(|(_, it)| *it > applied),
            matches,
            id: format!("{first_message}/{}", group.records),
            lead: lead.map(|(hash, _)| hash.clone()),
            recorded: None,
        })
    }
}

impl Recognition {
    pub fn record(&mut self, extent: Extent) -> Update {
        let lead = Some(self.lead.as_ref().unwrap_or(&extent.hash).clone());
        FILES.set(&self.id, self.recorded.insert(Extent { lead, ..extent }))
    }

    /// The message that was recorded last is more than a heartbeat.
    pub fn note_content(&mut self) {
        if self.lead.is_none() {
            self.lead = self.recorded.as_ref().map(|extent| extent.hash.clone());
        }
    }
}
