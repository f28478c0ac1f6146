//! One running copy of a pipeline.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};

use super::log::Log;
use crate::host::{command, poll};

/// Past its file-size limit, a process that ignores this signal gets an error, as on a full disk.
const IGNORING_SIGXFSZ: &str = r#"trap '' XFSZ; exec "$@""#;
const RETRY: &str = "trying again";
/// A process that has said one of these has reached both ends, and must now outlast any outage.
const GREETINGS: [&str; 4] = ["starting the pipeline", "resuming the pipeline", "standby", RETRY];

#[derive(Clone)]
pub struct Launcher {
    pub role: &'static str,
    pub binary: PathBuf,
    pub arguments: Vec<String>,
    pub log: Log,
}

/// Killed on drop.
pub struct Process {
    child: Child,
    role: &'static str,
    heard: Arc<Heard>,
    listener: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Heard {
    greeting: AtomicBool,
    retries: AtomicU64,
    error: Mutex<String>,
}

impl Launcher {
    /// Returns once the process has reached both ends, or has ended.
    pub fn start(&self) -> Result<Process> {
        let mut process = self.spawn(&[])?;
        poll(&format!("the {} has connected", self.role), || {
            Ok(process.heard.greeting.load(SeqCst) || process.has_finished()?)
        })?;
        Ok(process)
    }

    pub fn catch_up(&self) -> Result<()> {
        self.spawn(&["--once"])?.await_finish()
    }

    fn spawn(&self, more_arguments: &[&str]) -> Result<Process> {
        let mut shell = command("sh");
        shell.args(["-c", IGNORING_SIGXFSZ, "sh"]).arg(&self.binary);
        shell.args(&self.arguments).args(more_arguments);
        // A pipe, since the file-size limit would stop a log file too.
        let mut child = shell.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stderr.take().context("no pipe")?).lines();
        let (name, log) = (format!("{} {}", self.role, child.id()), self.log.clone());
        log.note(format!("{name} begins {}", more_arguments.join(" ")));
        let heard = Arc::<Heard>::default();
        let listener = thread::spawn({
            let heard = Arc::clone(&heard);
            move || {
                for line in lines.map_while(Result::ok) {
                    log.note(format!("{name}: {line}"));
                    heard.note(line);
                }
                log.note(format!("{name} is gone"));
            }
        });
        Ok(Process { child, role: self.role, heard, listener: Some(listener) })
    }
}

impl Heard {
    fn note(&self, line: String) {
        self.greeting.fetch_or(GREETINGS.iter().any(|words| line.contains(words)), SeqCst);
        self.retries.fetch_add(line.contains(RETRY).into(), SeqCst);
        if line.contains("error:") || line.contains("panicked") {
            *self.error.lock().unwrap_or_else(PoisonError::into_inner) = line;
        }
    }
}

impl Process {
    /// An exit with any status but 0 is an error.
    pub fn has_finished(&mut self) -> Result<bool> {
        let Some(status) = self.child.try_wait()? else { return Ok(false) };
        self.check(status).map(|()| true)
    }

    pub fn retries(&self) -> u64 {
        self.heard.retries.load(SeqCst)
    }

    /// Says whether the process was there to get it.
    pub fn signal(&mut self, signal: Signal) -> Result<bool> {
        let is_alive = !self.has_finished()?;
        if is_alive {
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        Ok(is_alive)
    }

    /// No file can be written past `bytes`. `None` lifts the limit.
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

    fn await_finish(mut self) -> Result<()> {
        poll(&format!("the {} has ended", self.role), || self.has_finished())
    }

    fn check(&mut self, status: ExitStatus) -> Result<()> {
        let _ = self.listener.take().map(JoinHandle::join);
        let error = self.heard.error.lock().unwrap_or_else(PoisonError::into_inner);
        ensure!(status.success(), "{} {} ended with {status}: {error}", self.role, self.child.id());
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
