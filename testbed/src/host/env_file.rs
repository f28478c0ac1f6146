//! `.testbed/env`: `KEY=value` lines that say where the running services are.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{SERVICES_FIX, paths};

pub fn path() -> PathBuf {
    paths::state().join("env")
}

pub fn get(key: &str) -> Result<String> {
    let text = fs::read_to_string(path())
        .with_context(|| format!("the test services are not running ({SERVICES_FIX})"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    value.map(str::to_owned).with_context(|| {
        format!(".testbed/env has no {key} (run `cargo xtask services down`, then {SERVICES_FIX})")
    })
}

/// Replaces the file in one step, so that a reader never sees half of it.
pub fn write(entries: &[(&str, String)]) -> Result<()> {
    let text: String = entries.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    // A temporary file is readable by its owner alone, which suits the passwords.
    let file = tempfile::NamedTempFile::new_in(paths::state())?;
    fs::write(&file, text)?;
    file.persist(path())?;
    Ok(())
}
