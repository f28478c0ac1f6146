//! The checkpoint: everything that a pipeline knows about itself.
//!
//! It is a flat map from keys to text, so that a target needs to store nothing else, and a commit
//! writes only the entries that changed however many tables there are. The engine owns the
//! `pipeline`, `run`, `transform` and `parked` entries; the rest are opaque to all but the part
//! that wrote them.

use std::collections::BTreeMap;

use afterimage_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Entries to set, or with `None` to delete. No entry is empty.
pub type Updates = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint(BTreeMap<String, String>);

/// The entry that says whose checkpoint this is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub format: u32,
    /// A GUID made when the pipeline first ran.
    pub id: String,
    pub source: String,
    pub target: String,
}

pub(crate) const IDENTITY_KEY: &str = "pipeline";
/// The entry that says which run committed last.
pub(crate) const RUN_KEY: &str = "run";
/// The number of the last thing parked.
pub(crate) const PARKED_KEY: &str = "parked";
pub(crate) const FORMAT: u32 = 1;

impl Checkpoint {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// An entry that was stored with [`to_entry`].
    pub fn parse<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.get(key).map(|text| from_entry(key, text)).transpose()
    }

    /// Every entry whose key starts with `prefix`, with its key.
    pub fn parse_all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(&str, T)>> {
        let entries = self.entries().filter(|(key, _)| key.starts_with(prefix));
        entries.map(|(key, text)| Ok((key, from_entry(key, text)?))).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn update(&mut self, updates: Updates) {
        for (key, value) in updates {
            match value {
                Some(value) => self.0.insert(key, value),
                None => self.0.remove(&key),
            };
        }
    }

    /// The pipeline's GUID. The checkpoint that a run starts from always has one.
    pub fn pipeline_id(&self) -> Result<Option<String>> {
        Ok(self.identity()?.map(|identity| identity.id))
    }

    /// The [identity](crate::SourceInfo::identity) of the source that it is tied to.
    pub fn source_identity(&self) -> Result<Option<String>> {
        Ok(self.identity()?.map(|identity| identity.source))
    }

    /// What the rules and script last committed, if the pipeline has any.
    pub fn transform_state(&self) -> Option<&str> {
        self.get(crate::transform::STATE_KEY)
    }

    /// Whether anything has ever been parked.
    pub fn has_parked(&self) -> bool {
        self.get(PARKED_KEY).is_some()
    }

    pub(crate) fn identity(&self) -> Result<Option<Identity>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        match self.parse(IDENTITY_KEY)? {
            Some(Versioned { format }) if format > FORMAT => Err(Error::new(format!(
                "the checkpoint has format {format}, and this version reads up to {FORMAT}"
            ))
            .fix("run the newer version of afterimage that wrote it")),
            _ => self.parse(IDENTITY_KEY),
        }
    }
}

impl FromIterator<(String, String)> for Checkpoint {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

/// A value as the text of an entry.
pub fn to_entry(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("checkpoint entries have no map keys but text")
}

fn from_entry<T: DeserializeOwned>(key: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        Error::new(format!("the checkpoint's entry {key} is damaged: {error}"))
            .fix("restore the target from a backup, or start again after `afterimage remove`")
    })
}
