//! Installs what the build and the tests need: with apt if we may, otherwise with micromamba.

mod needs;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use afterimage_testbed::host::{command, find_program, output_of, paths};
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use needs::{FOR_BUILD, FOR_TESTS, Need};
pub use needs::{
    chosen_mysql_binaries, chosen_postgres_binaries, mysql_binaries, postgres_binaries,
};

pub fn missing_packages() -> Result<()> {
    install_needs()?;
    let needs_mysql = needs::is_mariadb(&mysql_binaries()?);
    let mysql = needs_mysql.then(|| ("mysql-server=8.4", paths::real_mysql()));
    for (package, prefix) in mysql.into_iter().chain([("postgresql=18", paths::newest_postgres())])
    {
        if prefix.join("bin").is_dir() {
            continue;
        }
        match find_program("micromamba") {
            Some(_) => install_from_conda_forge(&[package], &prefix)?,
            None => eprintln!(
                "warning: without micromamba to fetch {package}, the tests of its own features fail"
            ),
        }
    }
    Ok(())
}

fn install_needs() -> Result<()> {
    chosen_postgres_binaries()?;
    chosen_mysql_binaries()?;
    let packages = missing_debian_packages();
    if packages.is_empty() {
        return Ok(());
    }
    let listed = packages.join(" ");
    if let Some(launcher) = root_launcher().filter(|_| find_program("apt-get").is_some()) {
        eprintln!("Installing with apt-get: {listed}");
        install_with_apt(launcher, &packages)?;
    } else if find_program("micromamba").is_some() {
        install_with_micromamba(FOR_TESTS, &paths::tools())?;
        install_with_micromamba(FOR_BUILD, &paths::build_tools())?;
    } else {
        bail!(
            "packages are missing: {listed}\n  fix: sudo apt-get install {listed}   \
             or put micromamba on PATH to install them without root"
        );
    }
    let remaining = missing_debian_packages().join(" ");
    ensure!(
        remaining.is_empty(),
        "still missing or too old after installing: {remaining}\n  \
         fix: put them first on PATH; the JDK must be 17 or later"
    );
    Ok(())
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Server {
    Mysql,
    Postgres,
}

/// Installs one version of a server apart from all others, and prints where its binaries are.
pub fn fetch(kind: Server, version: &str) -> Result<()> {
    server(kind, version).map(|binaries| println!("{}", binaries.display()))
}

/// Returns the directory of its binaries.
pub fn server(kind: Server, version: &str) -> Result<PathBuf> {
    let package = match kind {
        Server::Mysql => "mysql-server",
        Server::Postgres => "postgresql",
    };
    ensure!(
        version.split('.').all(|part| part.parse::<u32>().is_ok()),
        "{version:?} is not a version\n  fix: write one such as 8.4 or 18"
    );
    let prefix = paths::fetched(package, version);
    if !prefix.join("bin").is_dir() {
        find_program("micromamba").context("fetching a server needs micromamba on PATH")?;
        install_from_conda_forge(&[&format!("{package}={version}")], &prefix)?;
    }
    Ok(prefix.join("bin"))
}

pub fn missing_rust_components() -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if output_of(command("cargo").args([subcommand, "--version"])).is_err() {
            eprintln!("Installing with rustup: {component}");
            output_of(command("rustup").args(["component", "add", component]))
                .with_context(|| format!("{component} is missing, and rustup cannot add it"))?;
        }
    }
    Ok(())
}

/// Lets `build`, and the programs it makes, find C libraries that came from micromamba.
pub fn expose_libraries(build: &mut Command) -> Result<()> {
    let searches = [
        ("PKG_CONFIG_PATH", "lib/pkgconfig"),
        ("CPATH", "include"),
        ("LIBRARY_PATH", "lib"),
        ("LD_LIBRARY_PATH", "lib"),
    ];
    for (variable, directory) in searches {
        let directory = paths::build_tools().join(directory);
        if directory.is_dir() {
            let inherited = env::var_os(variable);
            let inherited = inherited.iter().flat_map(env::split_paths);
            build.env(variable, env::join_paths([directory].into_iter().chain(inherited))?);
        }
    }
    Ok(())
}

fn missing(needs: &[Need]) -> impl Iterator<Item = &Need> {
    needs.iter().filter(|need| !(need.is_met)())
}

fn missing_debian_packages() -> Vec<&'static str> {
    missing(FOR_TESTS).chain(missing(FOR_BUILD)).map(|need| need.debian).collect()
}

/// The words that run a program as root without asking for a password, if any do.
fn root_launcher() -> Option<&'static [&'static str]> {
    if rustix::process::geteuid().is_root() {
        return Some(&["env"]);
    }
    output_of(command("sudo").args(["-n", "true"])).ok().map(|_| &["sudo", "-n", "env"][..])
}

fn install_with_apt(launcher: &[&str], packages: &[&str]) -> Result<()> {
    let apt_get = || {
        let mut apt_get = command(launcher[0]);
        apt_get.args(&launcher[1..]).args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
        apt_get.args(["--yes", "-o", "DPkg::Lock::Timeout=300"]);
        apt_get
    };
    // One unreachable repository fails the update, yet the others may have all we need.
    if let Err(error) = output_of(apt_get().arg("update")) {
        eprintln!("warning: {error:#}");
    }
    output_of(apt_get().args(["install", "--no-install-recommends"]).args(packages))
        .with_context(|| format!("apt-get cannot install {}", packages.join(" ")))?;
    Ok(())
}

fn install_with_micromamba(needs: &[Need], prefix: &Path) -> Result<()> {
    let packages: Vec<_> = missing(needs).flat_map(|need| need.conda).copied().collect();
    if packages.is_empty() { Ok(()) } else { install_from_conda_forge(&packages, prefix) }
}

fn install_from_conda_forge(packages: &[&str], prefix: &Path) -> Result<()> {
    eprintln!("Installing with micromamba: {}", packages.join(" "));
    let action = if prefix.join("conda-meta").is_dir() { "install" } else { "create" };
    let mut micromamba = command("micromamba");
    micromamba.args([action, "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
    micromamba.arg("--root-prefix").arg(paths::state().join("micromamba"));
    output_of(micromamba.arg("--prefix").arg(prefix).args(packages))?;
    Ok(())
}
