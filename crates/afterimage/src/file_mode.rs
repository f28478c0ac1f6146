//! `files.mode`: who may read the files and folders that the process creates.
//!
//! It becomes the umask, which covers every file, including those that libraries make. SQLite gives
//! a database's `-wal` and `-shm` files the mode of the database whatever the umask, so an
//! application can still use those beside a source.

use std::sync::Once;

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings};
use rustix::fs::{Mode, RawMode};

pub const MODE: Setting = Setting {
    key: "files.mode",
    kind: Kind::Text("OCTAL"),
    default: "",
    help: "The permissions of every file that is created, such as 0600. By default the umask decides.",
};

/// Only the first call takes effect, since settings that are read again later may yet be refused.
pub fn apply(settings: &Settings) -> Result<()> {
    static FIRST: Once = Once::new();
    let mask = settings.is_given(&MODE).then(|| umask_for(settings.text(&MODE))).transpose()?;
    FIRST.call_once(|| _ = mask.map(rustix::process::umask));
    Ok(())
}

/// Whoever may read the files may also enter the folders.
fn umask_for(text: &str) -> Result<Mode> {
    let mode = RawMode::from_str_radix(text, 8).ok().filter(|mode| mode & !0o066 == 0o600);
    let mode = mode.ok_or_else(|| {
        Error::usage(format!("{} cannot be {text:?}", MODE.key)).fix(
            "use a mode that lets the owner read and write and nobody execute: \"0600\", \"0640\"",
        )
    })?;
    Ok(Mode::from_raw_mode(0o777 & !(mode | (mode & 0o444) >> 2)))
}
