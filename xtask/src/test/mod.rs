//! `cargo xtask test`: every check that a change must pass.

mod interruptible;
mod suites;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use afterimage_testbed::host::{paths, python_with};
use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::interruptible::status_of;
use self::suites::Pace;
use crate::{cargo, install, services};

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

    with_services(|interrupted| {
        STEPS.iter().try_for_each(|step| run_step(step, interrupted))?;
        suites::run(Pace::Usual, interrupted)
    })
}

pub fn run_slow() -> Result<()> {
    install::missing_packages()?;
    install::server(install::Server::Postgres, "17")?;
    with_services(|interrupted| suites::run(Pace::Slow, interrupted))
}

fn with_services(work: impl FnOnce(&AtomicBool) -> Result<()>) -> Result<()> {
    // From here on a signal must not end this process before it has stopped the services.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
    }
    services::during(|| work(&interrupted))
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
    let status = status_of(cargo::command()?.args(step.split(' ')), interrupted)?;
    ensure!(status.success(), "`cargo {step}` ended with {status}");
    Ok(())
}
