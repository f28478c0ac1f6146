//! A process's peak memory.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Runs `command` to success, and returns the most memory that it had resident, in MiB.
pub fn peak_mebibytes(command: &mut Command) -> Result<f64> {
    let mut child = command.stdout(Stdio::null()).spawn().context("cannot start the program")?;
    let status_file = format!("/proc/{}/status", child.id());
    let mut peak = None;
    loop {
        // The kernel keeps the high-water mark, so sampling can miss only the last instant.
        peak = high_water_kibibytes(&status_file).or(peak);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{:?} ended with {status}", command.get_program());
            return Ok(peak.context("it ended before it was measured")? / 1024.0);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn high_water_kibibytes(status_file: &str) -> Option<f64> {
    let status = std::fs::read_to_string(status_file).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.trim().strip_suffix(" kB")?.parse().ok()
}
