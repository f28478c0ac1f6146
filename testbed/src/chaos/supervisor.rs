//! Keeps a pair's processes running. Every wait here also fails if one of them has exited, or if
//! the monitor has seen part of a transaction.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Kind;
use super::monitor::Monitor;
use super::servers::Servers;
use super::setup::Setup;
use crate::harness::check;
use crate::harness::process::Process;
use crate::harness::store::Store;

/// This allows for a broker's restart and the longest pause between retries, on a busy machine.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(75);
/// A pipeline exits at the end of its source file, so it is started again after this pause.
const PAUSE_BETWEEN_FILE_RUNS: Duration = Duration::from_millis(700);

pub struct Supervisor<'a> {
    pub setup: &'a Setup,
    /// The process that gets the faults. Only with a file source is there none for long.
    pub current: Option<Process>,
    feeder: Option<Process>,
    pub servers: &'a Servers,
    pub monitor: &'a Monitor,
    next_start: Instant,
}

/// How a wait for a condition ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Met,
    /// The time ran out, or the process finished.
    NotMet,
}

impl<'a> Supervisor<'a> {
    pub fn start(setup: &'a Setup, servers: &'a Servers, monitor: &'a Monitor) -> Result<Self> {
        let next_start = Instant::now();
        let mut supervisor =
            Self { setup, current: None, feeder: None, servers, monitor, next_start };
        if let Some((_, feeder)) = &setup.feeder {
            let _held = servers.hold(setup.pair);
            feeder.catch_up()?;
            supervisor.feeder = Some(feeder.start()?);
        }
        supervisor.await_process()?;
        Ok(supervisor)
    }

    /// Starts a process, unless one is running.
    pub fn await_process(&mut self) -> Result<()> {
        self.check_processes()?;
        if self.current.is_none() {
            sleep(self.next_start.saturating_duration_since(Instant::now()));
            let _held = self.servers.hold(self.setup.pair);
            self.current = Some(self.setup.pipeline.start()?);
        }
        Ok(())
    }

    pub fn process(&mut self) -> Result<&mut Process> {
        self.current.as_mut().context("no process is running")
    }

    /// Waits for `condition`, and starts a process whenever none is running.
    pub fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + RECOVERY_TIMEOUT;
        while !condition() {
            ensure!(Instant::now() < deadline, "waited {RECOVERY_TIMEOUT:?} in vain until {what}");
            self.await_process()?;
            sleep(Duration::from_millis(25));
        }
        Ok(())
    }

    /// Waits for `condition` for at most `limit`, and only while the current process runs.
    pub fn wait_for(
        &mut self,
        limit: Duration,
        condition: impl Fn(&Process) -> bool,
    ) -> Result<Wait> {
        let deadline = Instant::now() + limit;
        while let Some(process) = self.current.as_ref().filter(|_| Instant::now() < deadline) {
            if condition(process) {
                return Ok(Wait::Met);
            }
            sleep(Duration::from_millis(10));
            self.check_processes()?;
        }
        Ok(Wait::NotMet)
    }

    pub fn idle(&mut self, duration: Duration) -> Result<()> {
        sleep(duration);
        self.check_processes()
    }

    /// Waits until the target commits something more.
    pub fn await_progress(&mut self) -> Result<()> {
        let (target, monitor) = (&self.setup.target, self.monitor);
        let progress = || match &target.store {
            Store::Database(_) => Some(monitor.last_transfer()),
            Store::File(path) => check::committed_length(path).ok(),
            Store::Trail(folder) => check::last_notification(folder).ok(),
            Store::Kafka(_) | Store::Jms(_) => target.proxy.as_ref().map(|proxy| proxy.commits()),
        };
        let mut before = None;
        self.until("the target commits again", || {
            progress().is_some_and(|now| now > *before.get_or_insert(now))
        })
    }

    /// Whether `process` has finished, which is an error unless the source is a file.
    pub fn has_finished(&self, process: &mut Process) -> Result<bool> {
        let has_finished = process.has_finished()?;
        ensure!(!has_finished || self.setup.pair.source == Kind::File, "a process ended unasked");
        Ok(has_finished)
    }

    /// Stops the feeder and then the pipeline, and has each deliver what is left.
    pub fn finish(mut self) -> Result<()> {
        self.check_processes()?;
        if let Some((feeder, (_, launcher))) = self.feeder.take().zip(self.setup.feeder.as_ref()) {
            feeder.stop()?;
            launcher.catch_up()?;
        }
        self.current.take().map_or(Ok(()), Process::stop)?;
        self.setup.pipeline.catch_up().map(drop)
    }

    fn check_processes(&mut self) -> Result<()> {
        self.monitor.verdict()?;
        if let Some(feeder) = &mut self.feeder {
            ensure!(!feeder.has_finished()?, "the feeder ended unasked");
        }
        if let Some(mut process) = self.current.take() {
            match self.has_finished(&mut process)? {
                true => self.next_start = Instant::now() + PAUSE_BETWEEN_FILE_RUNS,
                false => self.current = Some(process),
            }
        }
        Ok(())
    }
}
