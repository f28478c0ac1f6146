//! A trail's folder: its manifest, its readers' records, its locks and the names of its files.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use afterimage_engine::{Owner, to_json};
use afterimage_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{RESTORE, file_error};
use crate::format;

/// The database of a trail that no application owns.
pub(crate) const OWN_DATABASE: &str = "notifications.db";
const MANIFEST: &str = "trail.json";

/// An absolute path.
#[derive(Clone, Debug)]
pub(crate) struct Folder(pub PathBuf);

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format: u32,
    pub id: String,
    /// The path of the database, relative to the folder, so that both can be moved together.
    pub database: PathBuf,
}

/// A pipeline that reads the trail, so that a purge can spare what it still needs. Each has a small
/// file of its own, because a reader must never wait for the writer's lock.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReaderRecord {
    #[serde(flatten)]
    pub owner: Owner,
    /// The last notification that its target is known to hold.
    pub position: u64,
}

impl Folder {
    pub fn new(path: &Path) -> Result<Self> {
        resolve(path).map(Self)
    }

    pub fn create(&self) -> Result<()> {
        let made = fs::create_dir_all(&self.0).and_then(|()| sync_parent(&self.0));
        made.map_err(|error| file_error("make", &self.0, error))
    }

    pub fn sequence_file(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number:08}.seq"))
    }

    pub fn sequence_files(&self) -> Result<Vec<u64>> {
        let names = names_in(&self.0)?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(".seq")?.parse().ok()).collect())
    }

    pub fn address(&self) -> String {
        format!("trail:{}", self.0.display())
    }

    pub fn writer_lock_path(&self, pipeline: &str) -> PathBuf {
        self.0.join("writers").join(format!("{pipeline}.lock"))
    }

    pub fn reader_lock_path(&self, pipeline: &str) -> PathBuf {
        self.reader_path(pipeline).with_extension("lock")
    }

    pub fn reader_path(&self, pipeline: &str) -> PathBuf {
        self.0.join("readers").join(format!("{pipeline}.json"))
    }

    pub fn reader(&self, pipeline: &str) -> Result<Option<ReaderRecord>> {
        read_json(&self.reader_path(pipeline))
    }

    pub fn readers(&self) -> Result<Vec<(String, ReaderRecord)>> {
        let mut readers = Vec::new();
        for file in names_in(&self.0.join("readers"))? {
            let Some(name) = file.strip_suffix(".json") else { continue };
            readers.extend(self.reader(name)?.map(|reader| (name.to_owned(), reader)));
        }
        Ok(readers)
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.0.join(MANIFEST)
    }

    pub fn manifest(&self) -> Result<Option<Manifest>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = self.manifest_path();
        if let Some(Versioned { format }) = read_json(&path)? {
            format::check_version(&path, format)?;
        }
        read_json(&path)
    }

    pub fn path_to(&self, file: &Path) -> PathBuf {
        let shared = self.0.components().zip(file.components()).take_while(|(a, b)| a == b).count();
        let up = self.0.components().skip(shared).map(|_| Component::ParentDir);
        up.chain(file.components().skip(shared)).collect()
    }
}

/// The canonical path of something that may not exist yet.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).map_err(|error| file_error("find", path, error))?;
    let resolved = absolute.ancestors().find_map(|ancestor| {
        let mut resolved = ancestor.canonicalize().ok()?;
        resolved.extend(absolute.strip_prefix(ancestor).ok()?);
        Some(resolved)
    });
    Ok(resolved.unwrap_or(absolute))
}

/// A folder that does not exist has no names.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    match fs::read_dir(folder).and_then(|all| all.map(|entry| entry.map(name)).collect()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        names => names.map_err(|error| file_error("list", folder, error)),
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
            Error::new(format!("{} is damaged: {error}", path.display())).fix(RESTORE)
        }),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(file_error("read", path, error)),
    }
}

/// Replaces the file whole, and durably. The caller holds a lock that covers it.
pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let draft = path.with_extension("new");
    let written = File::create(&draft).and_then(|mut file| {
        writeln!(file, "{}", to_json(value))?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        sync_parent(path)
    });
    written.map_err(|error| file_error("write", path, error))
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path).and_then(|()| sync_parent(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(|error| file_error("remove", path, error)),
    }
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// A lock that lasts as long as the file is open. `None` if another holds it.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>> {
    let locked = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
        let file = File::options().append(true).create(true).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    });
    locked.map_err(|error| file_error("lock", path, error))
}
