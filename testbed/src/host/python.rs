//! Python packages, each set in a virtual environment of its own.

use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;

use super::{command, output_of, paths};

/// An interpreter that has `packages`, which are installed under `name` on first use.
pub fn python_with(name: &str, packages: &[&str]) -> Result<Command> {
    fs::create_dir_all(paths::state())?;
    let home = paths::state().join(format!("python-{name}"));
    let (python, receipt) = (home.join("bin/python"), home.join("packages"));
    let lock = File::create(home.with_extension("lock"))?;
    lock.lock()?;
    if fs::read_to_string(&receipt).ok() != Some(packages.join(" ")) {
        output_of(command("python3").args(["-m", "venv", "--clear"]).arg(&home))?;
        output_of(command(&python).args(["-m", "pip", "install", "--no-compile"]).args(packages))?;
        fs::write(receipt, packages.join(" "))?;
    }
    Ok(command(python))
}
