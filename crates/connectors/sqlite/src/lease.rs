//! The lease: a lock on an empty file beside the database.
//!
//! The database file itself will not do, since closing any handle to it drops the locks that
//! SQLite holds. The holder deletes the side file while it still has the lock, so another process
//! may come to lock a file that has been deleted. It sees that, and tries again.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use afterimage_model::{Error, Result};

pub(crate) struct LockFile {
    path: PathBuf,
    _locked: File,
}

impl LockFile {
    /// `None` if another holds it.
    pub fn take(database: &Path, pipeline: &str) -> Result<Option<Self>> {
        let path = lock_path(database, pipeline);
        Self::lock(&path).map_err(|error| {
            Error::new(format!("cannot lock {}: {error}", path.display()))
                .fix("keep the database in a folder that can be written, on a local disk")
        })
    }

    fn lock(path: &Path) -> io::Result<Option<Self>> {
        loop {
            let file = File::options().append(true).create(true).open(path)?;
            match file.try_lock() {
                Ok(()) if file.metadata()?.nlink() == 0 => {}
                Ok(()) => return Ok(Some(Self { path: path.to_owned(), _locked: file })),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // One that is left behind holds no lock, and the next run reuses it.
        let _ = fs::remove_file(&self.path);
    }
}

pub(crate) fn lock_path(database: &Path, pipeline: &str) -> PathBuf {
    let spell = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let mut path = database.as_os_str().to_owned();
    path.push(format!("-{}.lock", String::from_iter(pipeline.bytes().map(spell))));
    path.into()
}
