//! The Debian package.

use std::fs;
use std::path::{Path, PathBuf};

use afterimage_testbed::host::{command, output_of, paths};
use anyhow::{Context, Result};

use super::{VERSION, prefix};

pub fn package(binary: &Path, output: &Path) -> Result<PathBuf> {
    let architecture = output_of(command("dpkg").arg("--print-architecture"))
        .context("a Debian package needs dpkg and dpkg-dev")?;
    let (stage, sources) =
        (tempfile::tempdir_in(output)?, paths::workspace().join("packaging/debian"));
    let root = stage.path().join("root");
    prefix::fill(&root.join("usr"), binary, "vendor-completions")?;
    fs::copy(sources.join("copyright"), root.join("usr/share/doc/afterimage/copyright"))?;
    fs::create_dir_all(root.join("etc/afterimage"))?;

    let usage = output_of(command("du").args(["-sk", "--apparent-size", "."]).current_dir(&root))?;
    let control = fs::read_to_string(sources.join("control"))?
        .replace("{version}", VERSION)
        .replace("{architecture}", &architecture)
        .replace("{kibibytes}", usage.trim_end_matches(['.', '\t']))
        .replace("{libraries}", &libraries(stage.path(), binary)?);
    prefix::write(&root.join("DEBIAN/control"), &control)?;
    for script in ["postinst", "prerm", "postrm"] {
        fs::copy(sources.join(script), root.join("DEBIAN").join(script))?;
    }
    prefix::make_public(&root)?;

    let package = output.join(format!("afterimage_{VERSION}_{architecture}.deb"));
    output_of(command("dpkg-deb").args(["--root-owner-group", "--build"]).arg(root).arg(&package))?;
    Ok(package)
}

/// The packages of the libraries that `binary` loads, at the versions that its symbols need.
fn libraries(stage: &Path, binary: &Path) -> Result<String> {
    // dpkg-shlibdeps works only in what looks like a source package.
    prefix::write(&stage.join("debian/control"), "")?;
    let found = output_of(command("dpkg-shlibdeps").current_dir(stage).arg("-O").arg(binary))?;
    let depends = found.lines().find_map(|line| line.strip_prefix("shlibs:Depends="));
    depends.map(str::to_owned).context("dpkg-shlibdeps named no library")
}
