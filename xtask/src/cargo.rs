//! Runs cargo on the workspace.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use afterimage_testbed::host::{self, paths};
use anyhow::{Result, ensure};

use crate::install;

pub fn command() -> Result<Command> {
    let mut cargo = host::command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(paths::workspace());
    // These describe xtask. Build scripts that watch them would rerun after a plain `cargo build`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    install::expose_libraries(&mut cargo)?;
    Ok(cargo)
}

/// Builds the binary with the features that the tests use, so that the two share their work.
pub fn debug_binary() -> Result<PathBuf> {
    build("debug", &["--workspace", "--bin", "afterimage"])
}

pub fn release_binary() -> Result<PathBuf> {
    build("release", &["--release", "--locked", "--package", "afterimage"])
}

fn build(profile: &str, arguments: &[&str]) -> Result<PathBuf> {
    ensure!(command()?.arg("build").args(arguments).status()?.success(), "the build failed");
    Ok(paths::workspace().join("target").join(profile).join("afterimage"))
}
