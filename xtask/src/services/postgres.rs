//! The shared PostgreSQL server.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use afterimage_testbed::host::{Cluster, env_file, paths};
use anyhow::{Result, ensure};
use rustix::process::Signal;

use super::daemon::Daemon;
use crate::install::{chosen_postgres_binaries, postgres_binaries};

/// An immediate shutdown, which waits for no client and still frees shared memory.
pub const DAEMON: Daemon = Daemon { name: "postgres", stop_signal: Signal::QUIT };

/// Returns the server's lines of `.testbed/env`.
pub fn start() -> Result<Vec<(&'static str, String)>> {
    let binaries = postgres_binaries()?;
    eprintln!("Starting PostgreSQL from {}", binaries.display());
    let mut cluster = Cluster::create(&binaries, &[])?;
    symlink(cluster.directory(), link())?;
    cluster.keep();
    let log = DAEMON.log_file();
    let mut server = DAEMON.spawn(&mut cluster.server_command(&log)?)?;
    cluster.await_ready(&mut server, &log)?;
    Ok(cluster.env_entries())
}

pub fn remove_data() -> Result<()> {
    fs::read_link(link()).map_or(Ok(()), |directory| super::remove_directory(&directory))
}

/// Refuses to let tests pass on one version when another was asked for.
pub fn ensure_chosen_binaries_are_running() -> Result<()> {
    let running = env_file::get("POSTGRES_BIN")?;
    ensure!(
        chosen_postgres_binaries()?.is_none_or(|chosen| chosen == Path::new(&running)),
        "PostgreSQL is already running from {running}, not from AFTERIMAGE_POSTGRES_BIN\n  \
         fix: cargo xtask services down"
    );
    Ok(())
}

/// Points to the server's directory, which may have to be outside the checkout.
fn link() -> PathBuf {
    paths::run().join("postgres")
}
