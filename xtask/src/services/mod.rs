//! Starts and stops the servers that all the tests of one checkout share.
//!
//! `.testbed/env` is written last and removed first, so it exists only after a complete start.
//! Unless that file exists and every server is alive, `up` removes what is left and starts afresh.

mod certificates;
mod daemon;
pub mod java;
mod jms;
mod kafka;
mod mysql;
mod postgres;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use afterimage_testbed::host::{env_file, paths};
use anyhow::{Context, Result};

pub enum Startup {
    Fresh,
    Reused,
}

pub fn up() -> Result<Startup> {
    let _lock = lock()?;
    let daemons = [postgres::DAEMON, mysql::DAEMON, kafka::DAEMON, jms::DAEMON];
    if env_file::path().exists() && daemons.iter().all(daemon::Daemon::is_running) {
        postgres::ensure_chosen_binaries_are_running()?;
        mysql::ensure_chosen_binaries_are_running()?;
        java::build()?;
        eprintln!("The services are already up; see .testbed/env");
        return Ok(Startup::Reused);
    }
    clear()?;
    start().inspect_err(|_| {
        if let Err(error) = clear() {
            eprintln!("warning: {error:#}");
        }
    })?;
    eprintln!("The services are up; see .testbed/env");
    Ok(Startup::Fresh)
}

pub fn down() -> Result<()> {
    let _lock = lock()?;
    clear()?;
    eprintln!("The services are down");
    Ok(())
}

fn start() -> Result<()> {
    remove_directory(&paths::logs())?;
    fs::create_dir_all(paths::logs())?;
    fs::create_dir_all(paths::run())?;
    java::build()?;
    let ca_file = certificates::generate()?;
    let mut entries = postgres::start()?;
    entries.extend(mysql::start()?);
    entries.extend(kafka::start()?);
    entries.extend(jms::start()?);
    entries.push(("CA_FILE", ca_file.display().to_string()));
    env_file::write(&entries)
}

fn clear() -> Result<()> {
    unless_absent(fs::remove_file(env_file::path()))?;
    jms::DAEMON.stop()?;
    kafka::DAEMON.stop()?;
    mysql::DAEMON.stop()?;
    mysql::remove_data()?;
    postgres::DAEMON.stop()?;
    postgres::remove_data()?;
    remove_directory(&paths::run())
}

/// Makes a second `up` or `down` in this checkout wait its turn.
fn lock() -> Result<File> {
    fs::create_dir_all(paths::state())?;
    let file = File::create(paths::state().join("lock")).context("cannot write to .testbed")?;
    file.lock()?;
    Ok(file)
}

fn remove_directory(path: &Path) -> Result<()> {
    unless_absent(fs::remove_dir_all(path))
        .with_context(|| format!("cannot remove {}", path.display()))
}

fn unless_absent(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Does `work` with the services up, and stops them afterwards unless they were up before.
pub fn during(work: impl FnOnce() -> Result<()>) -> Result<()> {
    match up()? {
        Startup::Fresh => work().and(down()),
        Startup::Reused => work(),
    }
}
