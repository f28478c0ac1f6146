//! `cargo xtask dist`: a tarball and a Debian package, in `target/dist`.

mod debian;
mod prefix;

use std::fs;
use std::path::{Path, PathBuf};

use afterimage_testbed::host::{command, output_of, paths};
use anyhow::{Result, ensure};

use crate::cargo;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run(binary: Option<&Path>) -> Result<()> {
    let binary =
        binary.map_or_else(cargo::release_binary, |path| Ok(std::path::absolute(path)?))?;
    let version = output_of(command(&binary).arg("--version"))?;
    ensure!(version == format!("afterimage {VERSION}"), "the binary is {version}, not {VERSION}");
    let output = paths::workspace().join("target/dist");
    fs::create_dir_all(&output)?;
    println!("{}", tarball(&binary, &output)?.display());
    println!("{}", debian::package(&binary, &output)?.display());
    Ok(())
}

/// The tarball holds one folder, laid out to be unpacked over `/usr/local`.
fn tarball(binary: &Path, output: &Path) -> Result<PathBuf> {
    let name = format!("afterimage-{VERSION}-{}-linux", std::env::consts::ARCH);
    let (stage, tarball) = (tempfile::tempdir_in(output)?, output.join(format!("{name}.tar.gz")));
    prefix::fill(&stage.path().join(&name), binary, "site-functions")?;
    let mut tar = command("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    output_of(tar.arg("--file").arg(&tarball).arg("--directory").arg(stage.path()).arg(name))?;
    Ok(tarball)
}
