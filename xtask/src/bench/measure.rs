//! What one run of a program costs.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Linux reports processor time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub struct Measurement {
    pub seconds: f64,
    /// It is unknown when a server does the work.
    pub process: Option<Usage>,
}

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub peak_mebibytes: f64,
}

/// Runs `command` to success, start-up included.
pub fn program(command: &mut Command) -> Result<Measurement> {
    run(command.stdout(Stdio::null()), 0)
}

/// As [`program`], with what it prints written to a new file.
pub fn program_into(command: &mut Command, path: &Path) -> Result<Measurement> {
    run(command.stdout(fs::File::create(path)?), 0)
}

/// As [`program`], and returns what it printed.
pub fn program_with_status(command: &mut Command, code: i32) -> Result<(Measurement, String)> {
    let output = tempfile::NamedTempFile::new()?;
    Ok((run(command.stdout(output.reopen()?), code)?, fs::read_to_string(&output)?))
}

fn run(command: &mut Command, code: i32) -> Result<Measurement> {
    let log = tempfile::NamedTempFile::new()?;
    let (began, cpu_before) = (Instant::now(), cpu_of_ended_children()?);
    let child = command.stderr(log.reopen()?).spawn();
    let mut child = child.context("cannot start the program")?;
    let status_file = format!("/proc/{}/status", child.id());
    let mut peak = None;
    loop {
        // The kernel keeps the high-water mark, so sampling can miss only the last instant.
        peak = high_water_kibibytes(&status_file).or(peak);
        if let Some(status) = child.try_wait()? {
            let (program, said) = (command.get_program(), fs::read_to_string(&log)?);
            ensure!(status.code() == Some(code), "{program:?} ended with {status}:\n{said}");
            let usage = Usage {
                cpu_seconds: cpu_of_ended_children()? - cpu_before,
                peak_mebibytes: peak.context("it ended before it was measured")? / 1024.0,
            };
            return Ok(Measurement {
                seconds: began.elapsed().as_secs_f64(),
                process: Some(usage),
            });
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn time(work: impl FnOnce() -> Result<()>) -> Result<Measurement> {
    let began = Instant::now();
    work()?;
    Ok(Measurement { seconds: began.elapsed().as_secs_f64(), process: None })
}

fn high_water_kibibytes(status_file: &str) -> Option<f64> {
    let status = fs::read_to_string(status_file).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.trim().strip_suffix(" kB")?.parse().ok()
}

/// Adds `cutime` and `cstime`, the 16th and 17th fields. They are counted from the end of the
/// second field, which is a name in brackets that may hold spaces.
fn cpu_of_ended_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit_once(") ").context("/proc/self/stat has no name")?.1.split(' ');
    let ticks: Result<f64, _> = fields.skip(13).take(2).map(str::parse::<f64>).sum();
    Ok(ticks? / TICKS_PER_SECOND)
}
