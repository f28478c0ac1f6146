//! What `check` and `status` ask. Nothing here claims, fences or writes.

mod onlooker;
mod status;

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

pub use onlooker::Onlooker;
pub use status::{IdleSlot, LoadPhase, Status, TableStatus};

/// Whether a lease that is a lock on this file is held. It does not make the file.
pub fn is_locked(path: &Path) -> Option<bool> {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Some(false),
        Ok(Err(TryLockError::WouldBlock)) => Some(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Some(false),
        Ok(Err(TryLockError::Error(_))) | Err(_) => None,
    }
}
