//! Runs the product. A process is judged by its exit status, its `--json` output and its
//! `/status.json`. What it logs is copied to the pair's log, each line after its role and pid.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::path::PathBuf;
use std::process::{Child, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};
use serde_json::Value;

use super::log::Log;
use crate::free_port;
use crate::host::{command, poll};

/// Past its file-size limit, a process that ignores this signal gets an error, as on a full disk.
const IGNORING_SIGXFSZ: &str = r#"trap '' XFSZ; exec "$@""#;
/// How many of its last lines are quoted when a process fails.
const QUOTED_LINES: usize = 4;
const STATUS_TIMEOUT: Duration = Duration::from_secs(5);

/// Starts the commands of one pipeline.
#[derive(Clone)]
pub struct Launcher {
    /// What the log calls its processes.
    pub role: &'static str,
    pub binary: PathBuf,
    /// Each is `KEY=VALUE`. They include the name and both ends, so they suit every command.
    pub settings: Vec<String>,
    pub log: Log,
}

/// A process of the product, which is killed on drop.
pub struct Process {
    child: Child,
    role: &'static str,
    status_port: Option<u16>,
    stdout: File,
    /// Copies standard error to the log, and returns the last lines.
    logger: Option<JoinHandle<VecDeque<String>>>,
}

/// Whether a signal reached a live process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signalled {
    Alive,
    AlreadyFinished,
}

impl Launcher {
    /// Starts `replicate`, and returns once it has reached both ends or has finished. From then on
    /// it must survive any outage.
    pub fn start(&self) -> Result<Process> {
        let port = free_port();
        let mut process = self.spawn(&["replicate", &format!("--listen={port}")])?;
        process.status_port = Some(port);
        poll(&format!("the {} has connected", self.role), || {
            Ok(process.has_finished()?
                || process.status().is_ok_and(|it| it["state"] != "starting"))
        })?;
        Ok(process)
    }

    /// Runs `replicate --once`, and returns its summary.
    pub fn catch_up(&self) -> Result<Value> {
        self.json(&["replicate", "--once"])?.pop().context("replicate printed no summary")
    }

    /// Runs a command that must succeed with `--json`, and returns the lines that it printed.
    pub fn json(&self, arguments: &[&str]) -> Result<Vec<Value>> {
        let mut process = self.spawn(&[arguments, &["--set=json=true"]].concat())?;
        process.await_finish()?;
        process.stdout.rewind()?;
        let printed = io::read_to_string(&process.stdout)?;
        printed.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// Runs a command that must succeed.
    pub fn run(&self, arguments: &[&str]) -> Result<()> {
        self.spawn(arguments)?.await_finish()
    }

    /// Runs a command that may fail.
    pub fn exit_status(&self, arguments: &[&str]) -> Result<ExitStatus> {
        let mut process = self.spawn(arguments)?;
        poll(&format!("the {} has ended", self.role), || Ok(process.child.try_wait()?.is_some()))?;
        Ok(process.child.wait()?)
    }

    /// The same pipeline, with one more setting.
    pub fn with(&self, setting: impl Into<String>) -> Self {
        let mut launcher = self.clone();
        launcher.settings.push(setting.into());
        launcher
    }

    /// Starts a command, and does not wait for anything.
    pub fn spawn(&self, arguments: &[&str]) -> Result<Process> {
        let mut shell = command("sh");
        shell.args(["-c", IGNORING_SIGXFSZ, "sh"]).arg(&self.binary).args(arguments);
        shell.args(self.settings.iter().map(|setting| format!("--set={setting}")));
        let stdout = tempfile::tempfile()?;
        // Standard error is a pipe, since the file-size limit would stop a log file too.
        let mut child = shell.stdout(stdout.try_clone()?).stderr(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stderr.take().context("no pipe")?).lines();
        let (name, log) = (format!("{} {}", self.role, child.id()), self.log.clone());
        log.note(format!("{name} begins: {}", arguments.join(" ")));
        let logger = thread::spawn(move || {
            let mut last_lines = VecDeque::new();
            for line in lines.map_while(Result::ok) {
                log.note(format!("{name}: {line}"));
                last_lines.push_back(line);
                if last_lines.len() > QUOTED_LINES {
                    last_lines.pop_front();
                }
            }
            log.note(format!("{name} is gone"));
            last_lines
        });
        Ok(Process { child, role: self.role, status_port: None, stdout, logger: Some(logger) })
    }
}

impl Process {
    /// An exit with any status but 0 is an error.
    pub fn has_finished(&mut self) -> Result<bool> {
        let Some(status) = self.child.try_wait()? else { return Ok(false) };
        let last_lines = self.logger.take().and_then(|logger| logger.join().ok());
        let said = Vec::from(last_lines.unwrap_or_default()).join("\n");
        ensure!(status.success(), "{} {} ended with {status}: {said}", self.role, self.child.id());
        Ok(true)
    }

    /// Its `/status.json`. That is an error while it is starting, is paused or has ended.
    pub fn status(&self) -> Result<Value> {
        let port = self.status_port.context("the process serves no status")?;
        let request = ureq::get(format!("http://127.0.0.1:{port}/status.json")).config();
        let request = request.proxy(None).timeout_global(Some(STATUS_TIMEOUT)).build();
        Ok(serde_json::from_reader(request.call()?.into_body().into_reader())?)
    }

    /// How many of its attempts have ended in a transient error, if it answers.
    pub fn retries(&self) -> Option<u64> {
        self.status().ok()?["retries"].as_u64()
    }

    pub fn signal(&mut self, signal: Signal) -> Result<Signalled> {
        if self.has_finished()? {
            return Ok(Signalled::AlreadyFinished);
        }
        kill_process(Pid::from_child(&self.child), signal)?;
        Ok(Signalled::Alive)
    }

    /// Lets the process write no file past `bytes`. `None` lifts the limit.
    pub fn limit_files(&mut self, bytes: Option<u64>) -> Result<()> {
        let ours = getrlimit(Resource::Fsize);
        let limit = Rlimit { current: bytes.or(ours.current), ..ours };
        if !self.has_finished()? {
            prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, limit)?;
        }
        Ok(())
    }

    /// Asks the process to stop, which it must do cleanly.
    pub fn stop(mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        self.await_finish()
    }

    /// Sends SIGKILL, and returns once all that the process wrote is in the log. The status is
    /// the process's own if it had already ended.
    pub fn kill(mut self) -> Result<ExitStatus> {
        self.child.kill()?;
        let status = self.child.wait()?;
        if let Some(logger) = self.logger.take() {
            let _ = logger.join();
        }
        Ok(status)
    }

    fn await_finish(&mut self) -> Result<()> {
        poll(&format!("the {} has ended", self.role), || self.has_finished())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
