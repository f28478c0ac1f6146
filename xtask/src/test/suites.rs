//! Runs the test binaries side by side, since tests mostly wait for servers.
//!
//! `cargo test` runs one binary at a time. `cargo-nextest` would do this job, and is not used for
//! two reasons. It starts a process for each test, while the tests of one binary share the JVM
//! that hosts Kafka's Java client, so every Kafka test would start a JVM of its own. And Debian 12
//! has no package of it: a machine without micromamba would spend many minutes compiling it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use afterimage_testbed::host::{command, paths};
use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::interruptible::status_of;
use crate::{cargo, install};

const AT_A_TIME: usize = 3;
const BUILD: &str = "test --workspace --no-run --message-format=json-render-diagnostics";
/// Each starts many servers of its own, or drives a large outside program.
const SLOW: [&str; 6] =
    ["debezium_connectors", "django", "failover", "jms_brokers", "kafka_cluster", "registry"];

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Usual,
    Slow,
}

struct Suite {
    name: String,
    command: Command,
}

struct Finished {
    name: String,
    has_passed: bool,
    seconds: u64,
}

pub fn run(pace: Pace, interrupted: &AtomicBool) -> Result<()> {
    let is_slow = |suite: &Suite| {
        SLOW.iter().any(|name| suite.name == format!("crates/afterimage/tests/{name}/main.rs"))
    };
    let (slow, mut suites): (Vec<_>, Vec<_>) = build(interrupted)?.into_iter().partition(is_slow);
    ensure!(slow.len() == SLOW.len(), "one of the slow suites has gone: {}", SLOW.join(", "));
    let mut documentation = cargo::command()?;
    documentation.args(["test", "--workspace", "--doc", "--no-fail-fast"]);
    suites.push(Suite { name: "the doc tests".to_owned(), command: documentation });
    if pace == Pace::Slow {
        suites = slow;
    }

    // The longest start first, so that none runs alone at the end. A new checkout can only guess.
    let last_times = fs::read(times_file()).unwrap_or_default();
    let mut last_times: BTreeMap<String, u64> =
        serde_json::from_slice(&last_times).unwrap_or_default();
    let guess = |name: &str| if name.contains("/tests/") { 60 } else { 0 };
    suites.sort_by_key(|it| Reverse(last_times.get(&it.name).copied().unwrap_or(guess(&it.name))));

    let finished = side_by_side(suites, interrupted)?;
    last_times.extend(finished.iter().map(|it| (it.name.clone(), it.seconds)));
    fs::write(times_file(), serde_json::to_vec_pretty(&last_times)?)?;
    verdict(&finished)
}

fn times_file() -> PathBuf {
    paths::state().join("test-seconds.json")
}

fn build(interrupted: &AtomicBool) -> Result<Vec<Suite>> {
    eprintln!("Building the tests");
    let messages = NamedTempFile::new()?;
    let status = status_of(
        cargo::command()?.args(BUILD.split(' ')).stdout(messages.reopen()?),
        interrupted,
    )?;
    ensure!(status.success(), "the tests' build ended with {status}");
    let mut suites = Vec::new();
    for line in fs::read_to_string(&messages)?.lines() {
        suites.extend(suite_in(&serde_json::from_str(line)?));
    }
    ensure!(!suites.is_empty(), "cargo named no test binary");
    suites.iter_mut().try_for_each(|suite| install::expose_libraries(&mut suite.command))?;
    Ok(suites)
}

/// Like cargo, it runs a test in its package's directory.
fn suite_in(message: &Value) -> Option<Suite> {
    let executable =
        message["executable"].as_str().filter(|_| message["profile"]["test"] == true)?;
    let source = Path::new(message["target"]["src_path"].as_str()?);
    let name = source.strip_prefix(paths::workspace()).unwrap_or(source).display().to_string();
    let mut command = command(executable);
    command.current_dir(Path::new(message["manifest_path"].as_str()?).parent()?);
    Some(Suite { name, command })
}

fn side_by_side(suites: Vec<Suite>, interrupted: &AtomicBool) -> Result<Vec<Finished>> {
    let waiting = Mutex::new(suites.into_iter());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let worker = || -> Vec<_> { std::iter::from_fn(next).map(|it| it.run(interrupted)).collect() };
    thread::scope(|scope| {
        let workers = [(); AT_A_TIME].map(|()| scope.spawn(worker));
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    })
}

fn verdict(finished: &[Finished]) -> Result<()> {
    let failed: Vec<_> = finished.iter().filter(|it| !it.has_passed).map(|it| &*it.name).collect();
    ensure!(failed.is_empty(), "tests failed in {}", failed.join(", "));
    eprintln!("All {} suites passed", finished.len());
    Ok(())
}

impl Suite {
    fn run(mut self, interrupted: &AtomicBool) -> Result<Finished> {
        let (started, mut output) = (Instant::now(), tempfile::tempfile()?);
        self.command.stdout(output.try_clone()?).stderr(output.try_clone()?);
        let status = status_of(&mut self.command, interrupted);
        let seconds = started.elapsed().as_secs();
        // The output is printed after an interruption too, since it shows which test was hanging.
        print_whole(&format!("{} ({seconds} s)", self.name), &mut output)?;
        Ok(Finished { name: self.name, has_passed: status?.success(), seconds })
    }
}

fn print_whole(title: &str, output: &mut File) -> io::Result<()> {
    if output.stream_position()? > 0 {
        let mut stdout = io::stdout().lock();
        println!("Ran {title}");
        output.rewind()?;
        io::copy(output, &mut stdout)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_failure_fails_the_run_and_stops_no_other_suite() {
        let suite = |name: &str| Suite { name: name.to_owned(), command: command(name) };
        let suites = ["true", "false", "true", "true", "true"].map(suite).into();
        let finished = side_by_side(suites, &AtomicBool::new(false)).unwrap();
        assert_eq!(finished.len(), 5);
        assert_eq!(verdict(&finished).unwrap_err().to_string(), "tests failed in false");
    }
}
