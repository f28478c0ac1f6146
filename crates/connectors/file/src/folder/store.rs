//! What a folder target keeps on disk, and the steps that move it from one commit to the next.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use afterimage_engine::{Checkpoint, to_json};
use afterimage_model::{Error, Result};
use serde::{Deserialize, Serialize};

use super::names::{Destination, MANIFESTS};
use crate::parked::ParkedFile;
use crate::{file_error, sidecar};

const OWN_FOLDER: &str = ".afterimage";

/// `.afterimage/checkpoint`. Its format's version is the checkpoint's.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub pipeline: String,
    /// A part of each file's name.
    pub tag: String,
    /// The number of the last commit that had files.
    pub commit: u64,
    pub parked_length: u64,
    pub checkpoint: Checkpoint,
}

#[derive(Clone)]
pub(crate) struct Store {
    pub root: PathBuf,
}

impl Store {
    pub fn at(path: &Path) -> Result<Self> {
        let root = std::path::absolute(path).map_err(|error| file_error("find", path, error))?;
        Ok(Self { root })
    }

    /// Whether this is the subfolder of a folder target's manifests, which hold no messages.
    pub fn has_manifests(path: &Path) -> bool {
        path.ends_with(MANIFESTS) && path.with_file_name(OWN_FOLDER).is_dir()
    }

    fn own(&self, name: &str) -> PathBuf {
        self.root.join(OWN_FOLDER).join(name)
    }

    pub fn requests(&self) -> PathBuf {
        self.own("requests")
    }

    pub(super) fn parked(&self) -> ParkedFile {
        ParkedFile::at(self.own("parked"))
    }

    pub(super) fn staged(&self, destination: &Destination) -> PathBuf {
        self.own("staged").join(destination.staged_name())
    }

    pub(super) fn read(&self, pipeline: &str) -> Result<Option<State>> {
        let fix = "restore it, or start again with a new folder and another --name";
        match sidecar::read_json::<State>(&self.own("checkpoint"), fix)? {
            Some(State { pipeline: owner, .. }) if owner != pipeline => {
                Err(Error::new(format!("{} belongs to the pipeline {owner}", self.root.display()))
                    .fix(format!("write to another folder, or pass --name {owner}")))
            }
            state => Ok(state),
        }
    }

    /// Refuses a folder that has no checkpoint, and files that a new pipeline's would be mixed up with.
    pub fn check_is_free(&self, pipeline: &str) -> Result<()> {
        if self.read(pipeline)?.is_some() {
            return Ok(());
        }
        let entries = |path: &Path| fs::read_dir(path).into_iter().flatten().flatten();
        let name = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        for subfolder in entries(&self.root) {
            let is_ours = |file: &fs::DirEntry| {
                Destination { file: name(file), subfolder: name(&subfolder) }.commit().is_some()
            };
            if let Some(file) = entries(&subfolder.path()).find(is_ours) {
                return Err(Error::new(format!(
                    "{} is from an earlier pipeline",
                    file.path().display()
                ))
                .fix("move that pipeline's files and manifests away, or write to another folder"));
            }
        }
        Ok(())
    }

    pub(super) fn prepare(&self) -> Result<()> {
        let staged = self.own("staged");
        let made = fs::create_dir_all(&staged)
            .and_then(|()| staged.ancestors().take(4).try_for_each(sync));
        made.map_err(|error| file_error("write", &staged, error))
    }

    /// Commits `state` together with the staged `files`, and then publishes those in their order.
    pub(super) fn commit(&self, state: &State, files: &[Destination]) -> Result<()> {
        let folder = self.own("staged");
        for path in
            files.iter().map(|file| self.staged(file)).chain((!files.is_empty()).then_some(folder))
        {
            sync(&path).map_err(|error| file_error("write", &path, error))?;
        }
        let path = self.own("checkpoint");
        let written = sidecar::replace(&path, &self.own("checkpoint-new"), &to_json(state));
        written.map_err(|error| file_error("write", &path, error))?;
        files.iter().try_for_each(|file| self.publish(file))
    }

    /// A consumer may remove an empty subfolder at any moment, so a rename that misses it is tried again.
    fn publish(&self, destination: &Destination) -> Result<()> {
        let (from, subfolder) = (self.staged(destination), self.root.join(&destination.subfolder));
        let to = subfolder.join(&destination.file);
        loop {
            match fs::rename(&from, &to) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && from.exists() => {
                    fs::create_dir_all(&subfolder)
                        .map_err(|error| file_error("make", &subfolder, error))?
                }
                renamed => return renamed.map_err(|error| file_error("write", &to, error)),
            }
        }
    }

    /// Publishes the staged files of the commits up to `commit`, and deletes the rest.
    pub(super) fn recover(&self, commit: u64) -> Result<()> {
        let folder = self.own("staged");
        let list = || -> io::Result<Vec<_>> {
            // The writer may have died before its checkpoint was durable.
            sync(&self.own(""))?;
            fs::read_dir(&folder)?.map(|entry| Ok(entry?.file_name())).collect()
        };
        let names = list().map_err(|error| file_error("read", &folder, error))?;
        let mut files =
            Vec::from_iter(names.iter().filter_map(|it| Destination::of_staged(it.to_str()?)));
        files.sort();
        // Deleting comes first, since it may make the room that a new subfolder needs.
        let (committed, abandoned): (Vec<_>, Vec<_>) =
            files.iter().partition(|it| it.commit().is_some_and(|number| number <= commit));
        for path in abandoned.into_iter().map(|file| self.staged(file)) {
            fs::remove_file(&path).map_err(|error| file_error("remove", &path, error))?;
        }
        committed.into_iter().try_for_each(|file| self.publish(file))
    }

    /// Leaves the published files.
    pub(super) fn remove(&self) -> Result<()> {
        let own = self.root.join(OWN_FOLDER);
        match fs::remove_dir_all(&own) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(|error| file_error("remove", &own, error)),
        }
    }
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
