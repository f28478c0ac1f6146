//! `FILE.afterimage`: a file target's checkpoint, and how much of the file is committed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use afterimage_engine::{Checkpoint, to_json};
use afterimage_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{file_error, parked};

const ENDING: &str = "afterimage";
const DRAFT_ENDING: &str = "afterimage-new";
/// The folder of reload requests.
pub(crate) const REQUESTS_ENDING: &str = "afterimage-requests";

/// Its format's version is the checkpoint's.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sidecar {
    pub pipeline: String,
    pub length: u64,
    /// The hash of the last committed bytes, to tell our file from another put in its place.
    pub tail_hash: String,
    pub parked_length: u64,
    pub checkpoint: Checkpoint,
}

impl Sidecar {
    pub fn path(file: &Path) -> PathBuf {
        file.with_added_extension(ENDING)
    }

    pub fn is_one(path: &Path) -> bool {
        path.extension().is_some_and(|ending| {
            [ENDING, DRAFT_ENDING, REQUESTS_ENDING, parked::ENDING].iter().any(|own| ending == *own)
        })
    }

    pub fn read(file: &Path) -> Result<Option<Self>> {
        read_json(
            &Self::path(file),
            "restore it, or start again with a new file and another --name",
        )
    }

    /// How much of a file may be read: what a pipeline has not committed may yet be cut off.
    pub fn readable_length(path: &Path) -> Result<u64> {
        let Some(sidecar) = Self::read(path)? else { return Ok(u64::MAX) };
        let file = File::open(path).map_err(|error| file_error("read", path, error))?;
        Ok(if sidecar.describes(&file) { sidecar.length } else { u64::MAX })
    }

    pub fn describes(&self, file: &File) -> bool {
        tail_hash(file, self.length).is_ok_and(|hash| hash == self.tail_hash)
    }

    pub fn write(&self, file: &Path) -> io::Result<()> {
        replace(&Self::path(file), &file.with_added_extension(DRAFT_ENDING), &to_json(self))
    }
}

/// `None` if there is no such file. `fix` is for one that is damaged.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, fix: &str) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(content) => serde_json::from_slice(&content).map_err(|error| {
            Error::new(format!("{} is damaged: {error}", path.display())).fix(fix)
        }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(file_error("read", path, error)),
    }
}

/// Replaces a file durably, by way of a draft beside it. The rename is the commit.
pub(crate) fn replace(path: &Path, draft_path: &Path, content: &str) -> io::Result<()> {
    let mut draft = File::create(draft_path)?;
    draft.write_all(content.as_bytes())?;
    draft.sync_data()?;
    fs::rename(draft_path, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

pub(crate) fn tail_hash(file: &File, length: u64) -> io::Result<String> {
    let mut tail = vec![0; length.min(1024) as usize];
    let start = length - tail.len() as u64;
    file.read_exact_at(&mut tail, start)?;
    Ok(blake3::hash(&tail).to_hex()[..32].to_owned())
}
