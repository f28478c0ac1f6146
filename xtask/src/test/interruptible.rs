//! Runs a program that a signal to this process must stop.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

pub fn status_of(command: &mut Command, interrupted: &AtomicBool) -> Result<ExitStatus> {
    ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
    // In a group of its own, one signal reaches the tests and whatever they started.
    let child = command.process_group(0).spawn();
    let mut child =
        child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if interrupted.load(Ordering::Relaxed) {
            kill_process_group(Pid::from_child(&child), Signal::INT)?;
            child.wait()?;
            bail!("interrupted");
        }
        sleep(Duration::from_millis(50));
    }
}
