//! Checks of files and folders. They create and change nothing.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, access};

use super::{Finding, Findings};

/// Whether a lease that is a lock on this file is held.
pub fn is_locked(path: &Path) -> Option<bool> {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Some(false),
        Ok(Err(TryLockError::WouldBlock)) => Some(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Some(false),
        Ok(Err(TryLockError::Error(_))) | Err(_) => None,
    }
}

/// Checks that the file, and others beside it, can be written. Returns whether its folder exists.
pub fn check_file(path: &Path, findings: &mut Findings) -> bool {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(&path);
    if !folder.is_dir() {
        let folder = folder.to_string_lossy();
        let missing = Finding::new(format!("there is no folder {folder}"));
        findings.problem(missing.shell(&["mkdir", "-p", &folder]));
        return false;
    }
    check_writable(folder, findings);
    check_writable(&path, findings);
    true
}

/// The folder is made if it is missing, with its parents.
pub fn check_folder(path: &Path, findings: &mut Findings) {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    match path.ancestors().find(|it| it.exists()) {
        Some(folder) if folder.is_dir() => check_writable(folder, findings),
        other => {
            let file = other.unwrap_or(&path).display();
            findings.problem(Finding::new(format!("{file} is no folder")).advice("name another"));
        }
    }
}

fn check_writable(path: &Path, findings: &mut Findings) {
    let (Ok(found), Err(why)) = (path.metadata(), access(path, Access::READ_OK | Access::WRITE_OK))
    else {
        return;
    };
    let (path, user) = (path.to_string_lossy(), rustix::process::getuid().as_raw());
    let finding = Finding::new(format!("cannot write to {path}: {why}"));
    findings.problem(match why.kind() {
        ErrorKind::PermissionDenied if found.uid() == user => {
            finding.shell(&["chmod", "u+rwX", &path])
        }
        ErrorKind::PermissionDenied => {
            finding.shell(&["sudo", "setfacl", "-m", &format!("u:{user}:rwX"), &path])
        }
        _ => finding.advice("name a place on a disk that can be written"),
    });
}
