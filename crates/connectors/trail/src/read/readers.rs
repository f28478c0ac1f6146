//! The pipelines that read a trail, so that a purge can spare what they still need.
//!
//! Each is a small file of its own: a reader must never wait for the writer's lock.

use std::path::PathBuf;

use afterimage_engine::Owner;
use afterimage_model::Result;
use serde::{Deserialize, Serialize};

use crate::{Trail, folder};

#[derive(Serialize, Deserialize)]
pub(crate) struct Reader {
    #[serde(flatten)]
    pub owner: Owner,
    /// The last notification that its target is known to hold.
    pub position: u64,
}

impl Trail {
    pub(crate) fn reader_path(&self, name: &str) -> PathBuf {
        self.folder.0.join("readers").join(format!("{name}.json"))
    }

    pub(super) fn reader(&self, name: &str) -> Result<Option<Reader>> {
        folder::read_json(&self.reader_path(name))
    }

    pub(crate) fn readers(&self) -> Result<Vec<(String, Reader)>> {
        let mut readers = Vec::new();
        for file in folder::names_in(&self.folder.0.join("readers"))? {
            let Some(name) = file.strip_suffix(".json") else { continue };
            readers.extend(self.reader(name)?.map(|reader| (name.to_owned(), reader)));
        }
        Ok(readers)
    }
}
