//! A trail's folder: its manifest, and the names of its files.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use afterimage_engine::to_json;
use afterimage_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::{RESTORE, file_failure};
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
    /// Where the notifications are, from the folder, so that the two can be moved together.
    pub database: PathBuf,
}

impl Folder {
    pub fn new(path: &Path) -> Result<Self> {
        resolve(path).map(Self)
    }

    pub fn create(&self) -> Result<()> {
        let made = fs::create_dir_all(&self.0).and_then(|()| sync_parent(&self.0));
        made.map_err(|error| file_failure("make", &self.0, &error))
    }

    pub fn sequence_file(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number:08}.seq"))
    }

    pub fn sequence_files(&self) -> Result<Vec<u64>> {
        let names = names_in(&self.0)?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(".seq")?.parse().ok()).collect())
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

/// The one name of something that may not be there yet.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).map_err(|error| file_failure("find", path, &error))?;
    let resolved = absolute.ancestors().find_map(|ancestor| {
        let mut resolved = ancestor.canonicalize().ok()?;
        resolved.extend(absolute.strip_prefix(ancestor).ok()?);
        Some(resolved)
    });
    Ok(resolved.unwrap_or(absolute))
}

/// None, if there is no such folder.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    match fs::read_dir(folder).and_then(|all| all.map(|entry| entry.map(name)).collect()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        names => names.map_err(|error| file_failure("list", folder, &error)),
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
            Error::new(format!("{} is damaged: {error}", path.display())).fix(RESTORE)
        }),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(file_failure("read", path, &error)),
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
    written.map_err(|error| file_failure("write", path, &error))
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path).and_then(|()| sync_parent(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(|error| file_failure("remove", path, &error)),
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
    locked.map_err(|error| file_failure("lock", path, &error))
}
