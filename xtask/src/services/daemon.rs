//! A server that outlives this process and is found again through a pid file.
//!
//! Pids are reused, so the file also holds the boot and the moment at which the process began.
//! A process that differs in either is someone else's and is never signalled.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use afterimage_testbed::host::{paths, poll};
use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

pub struct Daemon {
    pub name: &'static str,
    pub stop_signal: Signal,
}

impl Daemon {
    pub fn log_file(&self) -> PathBuf {
        paths::logs().join(format!("{}.log", self.name))
    }

    pub fn spawn(&self, server: &mut Command) -> Result<Child> {
        // In a group of its own, the server does not hear the terminal's Ctrl-C.
        let child = server.process_group(0).spawn();
        let mut child = child.with_context(|| format!("cannot start {}", self.name))?;
        let recorded = identity(Pid::from_child(&child))
            .with_context(|| format!("{} is not in /proc; see .testbed/logs", self.name))
            .and_then(|identity| Ok(fs::write(self.pid_file(), identity)?));
        if let Err(error) = recorded {
            child.kill()?;
            return Err(error);
        }
        Ok(child)
    }

    pub fn is_running(&self) -> bool {
        self.pid().is_some()
    }

    pub fn stop(&self) -> Result<()> {
        let Some(pid) = self.pid() else { return Ok(()) };
        match kill_process(pid, self.stop_signal) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => return Err(error).context(format!("cannot stop {}", self.name)),
        }
        poll(&format!("{} has stopped", self.name), || Ok(!self.is_running()))
    }

    fn pid_file(&self) -> PathBuf {
        paths::run().join(format!("{}.pid", self.name))
    }

    fn pid(&self) -> Option<Pid> {
        let recorded = fs::read_to_string(self.pid_file()).ok()?;
        let pid = Pid::from_raw(recorded.lines().next()?.parse().ok().filter(|&pid| pid > 0)?)?;
        (identity(pid)? == recorded).then_some(pid)
    }
}

/// Lines that single out a live process: its pid, its start time and the boot.
fn identity(pid: Pid) -> Option<String> {
    let pid = pid.as_raw_nonzero();
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The name, in brackets, may hold anything. The state and start time are fields 3 and 22.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let is_zombie = fields.next()? == "Z";
    let started = fields.nth(18)?;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    (!is_zombie).then(|| format!("{pid}\n{started}\n{boot}"))
}
