//! The shared MariaDB or MySQL server.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use afterimage_testbed::host::{MysqlInstance, env_file, paths};
use anyhow::{Result, ensure};
use rustix::process::Signal;

use super::daemon::Daemon;
use crate::install::{chosen_mysql_binaries, mysql_binaries};

/// Its data is deleted next, so there is nothing for a clean shutdown to save.
pub const DAEMON: Daemon = Daemon { name: "mysql", stop_signal: Signal::KILL };

/// To find a GTID the server reads its log file from the start, at each start of a pipeline.
const SMALL_LOG_FILES: &str = "--max-binlog-size=4M";

/// Returns the server's lines of `.testbed/env`.
pub fn start() -> Result<Vec<(&'static str, String)>> {
    let binaries = mysql_binaries()?;
    eprintln!("Starting MariaDB or MySQL from {}", binaries.display());
    MysqlInstance::make_template(&binaries)?;
    let mut instance = MysqlInstance::create(&binaries, &[SMALL_LOG_FILES])?;
    symlink(instance.directory(), link())?;
    instance.keep();
    let log = DAEMON.log_file();
    let mut server = DAEMON.spawn(&mut instance.server_command(&log)?)?;
    instance.await_ready(&mut server, &log)?;
    Ok(instance.env_entries())
}

pub fn remove_data() -> Result<()> {
    fs::read_link(link()).map_or(Ok(()), |directory| super::remove_directory(&directory))
}

/// Refuses to let tests pass on one server when another was asked for.
pub fn ensure_chosen_binaries_are_running() -> Result<()> {
    let running = env_file::get("MYSQL_BIN")?;
    ensure!(
        chosen_mysql_binaries()?.is_none_or(|chosen| chosen == Path::new(&running)),
        "a server is already running from {running}, not from AFTERIMAGE_MYSQL_BIN\n  \
         fix: cargo xtask services down"
    );
    Ok(())
}

/// Points to the server's directory, which may have to be outside the checkout.
fn link() -> PathBuf {
    paths::run().join("mysql")
}
