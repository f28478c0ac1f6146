//! `cargo xtask test`: every check that a change must pass.

mod suites;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use afterimage_testbed::host::{command, paths, python_with};
use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::{install, services};

const PYTHON_TOOLS: &[&str] = &["ruff==0.17.8", "mypy==2.5.0"];
const PYTHON_STEPS: [&str; 3] = [
    "ruff format --no-cache --check .",
    "ruff check --no-cache .",
    "mypy --strict --cache-dir .testbed/mypy testbed/peers",
];
const STEPS: [&str; 3] = [
    "fmt --all --check",
    "clippy --workspace --all-targets -- -D warnings",
    "clippy -p afterimage --no-default-features -- -D warnings",
];

pub fn run() -> Result<()> {
    install::missing_packages()?;
    install::missing_rust_components()?;
    PYTHON_STEPS.into_iter().try_for_each(run_python_step)?;

    // From here on a signal must not end this process before it has stopped the services.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
    }
    services::during(|| {
        STEPS.iter().try_for_each(|step| run_step(step, &interrupted))?;
        suites::run_all(&interrupted)
    })
}

fn run_python_step(step: &str) -> Result<()> {
    eprintln!("Running {step}");
    let mut python = python_with("lint", PYTHON_TOOLS)?;
    let status = python.current_dir(paths::workspace()).arg("-m").args(step.split(' ')).status()?;
    ensure!(status.success(), "`{step}` ended with {status}");
    Ok(())
}

fn run_step(step: &str, interrupted: &AtomicBool) -> Result<()> {
    eprintln!("Running cargo {step}");
    let status = status_of(cargo()?.args(step.split(' ')), interrupted)?;
    ensure!(status.success(), "`cargo {step}` ended with {status}");
    Ok(())
}

fn status_of(command: &mut Command, interrupted: &AtomicBool) -> Result<ExitStatus> {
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

pub fn cargo() -> Result<Command> {
    let mut cargo = command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(paths::workspace());
    // These describe xtask. Build scripts that watch them would rerun after a plain `cargo build`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    install::expose_libraries(&mut cargo)?;
    Ok(cargo)
}
