//! A mailbox for a target on disk: a folder beside it, with a file for each entry.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown, lchown};
use std::path::{Path, PathBuf};

use afterimage_model::{Error, Result};

use super::{Mailbox, OpenMailbox};

const ENDING: &str = "json";

#[derive(Clone)]
pub struct FolderMailbox {
    folder: PathBuf,
    /// The target's own file or folder, whose owner is taken to be the pipeline's user.
    target: PathBuf,
}

impl FolderMailbox {
    /// The folder is made when the first entry is added.
    pub fn opener(folder: PathBuf, target: PathBuf) -> OpenMailbox {
        let mailbox = Self { folder, target };
        Box::new(move || Ok(Box::new(mailbox.clone())))
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(key).with_extension(ENDING)
    }

    fn read_files(&self) -> io::Result<Vec<String>> {
        let mut texts = Vec::new();
        for entry in unless_missing(fs::read_dir(&self.folder))?.into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == ENDING) {
                texts.extend(unless_missing(fs::read_to_string(path))?);
            }
        }
        Ok(texts)
    }

    /// What root makes is given to the target's owner, so that the pipeline can remove it. Nobody
    /// else may change an owner, and so that failure is passed over.
    fn write_file(&self, path: &Path, text: &str) -> io::Result<()> {
        let owner = self.target.metadata()?;
        let (user, group) = (Some(owner.uid()), Some(owner.gid()));
        match fs::create_dir(&self.folder) {
            Ok(()) => _ = lchown(&self.folder, user, group),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        let draft_path = path.with_extension("new");
        unless_missing(fs::remove_file(&draft_path))?;
        let mut draft = File::create_new(&draft_path)?;
        let _ = fchown(&draft, user, group);
        draft.write_all(text.as_bytes())?;
        draft.sync_all()?;
        fs::rename(draft_path, path)?;
        self.folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn explain(&self, verb: &str, error: io::Error) -> Error {
        Error::new(format!("cannot {verb} {}: {error}", self.folder.display()))
            .fix("run `afterimage reload` as the pipeline's user, who must own that folder")
            .with_cause(error)
    }
}

impl Mailbox for FolderMailbox {
    fn read(&mut self) -> Result<Vec<String>> {
        self.read_files().map_err(|error| self.explain("read", error))
    }

    fn add(&mut self, key: &str, text: &str) -> Result<()> {
        self.write_file(&self.path(key), text).map_err(|error| self.explain("write to", error))
    }

    /// The removal is durable, or a request could come back after its answer has been forgotten.
    fn remove(&mut self, key: &str) -> Result<()> {
        let removed =
            fs::remove_file(self.path(key)).and_then(|()| File::open(&self.folder)?.sync_all());
        unless_missing(removed).map(drop).map_err(|error| self.explain("write to", error))
    }

    fn delete(&mut self) -> Result<()> {
        let removed = unless_missing(fs::remove_dir_all(&self.folder));
        removed.map(drop).map_err(|error| self.explain("remove", error))
    }
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
