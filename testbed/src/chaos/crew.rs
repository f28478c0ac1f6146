//! A pair's processes. Every wait here also checks that none has exited, and that the reader of
//! the copy is content.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Kind;
use super::check::{self, Watcher};
use super::process::Process;
use super::scene::Scene;
use super::servers::Servers;
use super::store::Store;

/// Enough for a broker's restart and the longest pause between retries, on a busy machine.
const PATIENCE: Duration = Duration::from_secs(75);
/// A file source ends at its end, so it is run again and again.
const PAUSE_BETWEEN_FILE_RUNS: Duration = Duration::from_millis(700);

pub struct Crew<'a> {
    pub scene: &'a Scene,
    /// The copy that faults strike. Only a file source's is ever missing for long.
    pub current: Option<Process>,
    feeder: Option<Process>,
    servers: &'a Servers,
    watcher: &'a Watcher,
    next_start: Instant,
}

impl<'a> Crew<'a> {
    pub fn start(scene: &'a Scene, servers: &'a Servers, watcher: &'a Watcher) -> Result<Self> {
        let next_start = Instant::now();
        let mut crew = Self { scene, current: None, feeder: None, servers, watcher, next_start };
        if let Some((_, feeder)) = &scene.feeder {
            let _steady = servers.steady(scene.pair);
            feeder.catch_up()?;
            crew.feeder = Some(feeder.start()?);
        }
        crew.await_process()?;
        Ok(crew)
    }

    pub fn await_process(&mut self) -> Result<()> {
        self.tend()?;
        if self.current.is_none() {
            sleep(self.next_start.saturating_duration_since(Instant::now()));
            let _steady = self.servers.steady(self.scene.pair);
            self.current = Some(self.scene.pipeline.start()?);
        }
        Ok(())
    }

    pub fn process(&mut self) -> Result<&mut Process> {
        self.current.as_mut().context("no copy is running")
    }

    /// Waits for `condition`, starting a copy whenever none runs.
    pub fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !condition() {
            ensure!(Instant::now() < deadline, "waited {PATIENCE:?} in vain until {what}");
            self.await_process()?;
            sleep(Duration::from_millis(25));
        }
        Ok(())
    }

    /// Says whether `condition` came within `limit`, while the current copy ran.
    pub fn sees(&mut self, limit: Duration, condition: impl Fn(&Process) -> bool) -> Result<bool> {
        let deadline = Instant::now() + limit;
        while let Some(process) = self.current.as_ref().filter(|_| Instant::now() < deadline) {
            if condition(process) {
                return Ok(true);
            }
            sleep(Duration::from_millis(10));
            self.tend()?;
        }
        Ok(false)
    }

    pub fn idle(&mut self, duration: Duration) -> Result<()> {
        sleep(duration);
        self.tend()
    }

    /// Waits until the target commits something more.
    pub fn await_progress(&mut self) -> Result<()> {
        let (target, watcher) = (&self.scene.target, self.watcher);
        let progress = || match &target.store {
            Store::Database(_) => Some(watcher.last_transfer()),
            Store::File(path) => check::committed_length(path).ok(),
            Store::Trail(folder) => check::last_notification(folder).ok(),
            Store::Kafka(_) | Store::Jms(_) => target.proxy.as_ref().map(|proxy| proxy.commits()),
        };
        let mut before = None;
        self.until("the target commits again", || {
            progress().is_some_and(|now| now > *before.get_or_insert(now))
        })
    }

    /// Checks a copy that is not the current one.
    pub fn has_finished(&self, process: &mut Process) -> Result<bool> {
        let has_finished = process.has_finished()?;
        ensure!(!has_finished || self.scene.pair.source == Kind::File, "a copy ended unasked");
        Ok(has_finished)
    }

    /// Stops each leg in turn, and has it deliver what is left.
    pub fn finish(mut self) -> Result<()> {
        self.tend()?;
        if let Some((feeder, (_, launcher))) = self.feeder.take().zip(self.scene.feeder.as_ref()) {
            feeder.stop()?;
            launcher.catch_up()?;
        }
        self.current.take().map_or(Ok(()), Process::stop)?;
        self.scene.pipeline.catch_up()
    }

    fn tend(&mut self) -> Result<()> {
        self.watcher.verdict()?;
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
