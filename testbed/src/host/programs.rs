//! Finds and runs programs, preferring those installed under `.testbed/`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::{paths, poll};

/// JVM flags that trade peak speed for a fast start and little CPU.
pub const QUICK_JVM: [&str; 4] = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
];

fn search_path() -> Vec<PathBuf> {
    let installed = [paths::build_tools(), paths::tools()].map(|prefix| prefix.join("bin"));
    let inherited = env::var_os("PATH").unwrap_or_default();
    installed.into_iter().filter(|bin| bin.is_dir()).chain(env::split_paths(&inherited)).collect()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    search_path().into_iter().map(|directory| directory.join(name)).find(|path| path.is_file())
}

/// A command with no input, whose own children search the same path.
pub fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    if let Ok(path) = env::join_paths(search_path()) {
        command.env("PATH", path);
    }
    command.stdin(Stdio::null());
    command
}

/// Runs `command` quietly and returns its standard output. An error holds all that it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} ended with {}:\n{stdout}{stderr}", output.status);
    Ok(stdout.trim().to_owned())
}

/// Signals the server in `slot`, and empties that once it has gone.
pub(crate) fn end_process(slot: &mut Option<Child>, signal: Signal, name: &str) -> Result<()> {
    let process = slot.as_mut().with_context(|| format!("{name} is not running"))?;
    if process.try_wait()?.is_none() {
        kill_process(Pid::from_child(process), signal)?;
    }
    poll(&format!("{name} has stopped"), || Ok(process.try_wait()?.is_some()))?;
    *slot = None;
    Ok(())
}
