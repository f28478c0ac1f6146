//! What is done to the pipeline between two statements, and the checks of what it has done.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rand::RngExt;
use rand::rngs::StdRng;
use rustix::process::Signal;

use super::Counts;
use super::compare::{Side, differences};
use super::dialect::Dialect;
use super::model::Schema;
use super::reloads;
use crate::harness::process::{Launcher, Process};

/// Long enough for a running pipeline to poll PostgreSQL's catalog.
const CATALOG_POLL: Duration = Duration::from_millis(5_500);

pub struct Pipeline<'a> {
    launcher: Launcher,
    log_file: &'a Path,
    source: &'a Side,
    target: &'a Side,
    /// Chooses the actions. Nothing that depends on timing may draw from it.
    random: StdRng,
    process: Option<Process>,
    /// How many bytes of the log have been searched for reloads.
    searched: usize,
    needless_reloads: Vec<String>,
    counts: Counts,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        launcher: Launcher,
        log_file: &'a Path,
        source: &'a Side,
        target: &'a Side,
        random: StdRng,
    ) -> Self {
        Self {
            launcher,
            log_file,
            source,
            target,
            random,
            process: None,
            searched: 0,
            needless_reloads: Vec::new(),
            counts: Counts::default(),
        }
    }

    /// Does what the seed chooses while no statement is running, which may be to catch up.
    pub fn act(&mut self, schema: &mut Schema) -> Result<()> {
        if self.random.random_ratio(1, 40) { self.catch_up(schema) } else { self.disturb() }
    }

    /// Kills the pipeline, starts it, gives it time or leaves it as it is, as the seed chooses.
    pub fn disturb(&mut self) -> Result<()> {
        match (self.process.is_some(), self.random.random_range(0..400)) {
            (true, 0..20) => self.restart()?,
            (true, 20..36) => self.kill()?,
            (true, 36) if self.source.dialect == Dialect::Postgres => sleep(CATALOG_POLL),
            (true, 200..) => self.pause(60),
            (false, 0..80) => self.start()?,
            (true | false, _) => {}
        }
        Ok(())
    }

    pub fn restart(&mut self) -> Result<()> {
        self.kill()?;
        self.start()
    }

    /// Kills the pipeline and runs it with `--once`, after which the copy must be equal.
    pub fn catch_up(&mut self, schema: &mut Schema) -> Result<()> {
        self.kill()?;
        let outcome = self.launcher.run(&["replicate", "--once"]);
        self.count_reloads(schema)?;
        outcome.inspect_err(|_| self.counts.stops += 1).context("a run with --once failed")?;
        let found = differences(self.source, self.target, &schema.attached_tables)?;
        if !found.is_empty() {
            self.counts.differences += 1;
            bail!("the copy differs: {}", found.join("\n  "));
        }
        self.launcher.log.note("the copy is equal");
        schema.note_equal_copy();
        Ok(())
    }

    /// Returns the counts, and the announcements of the needless reloads.
    pub fn finish(mut self) -> (Counts, Vec<String>) {
        self.counts.needless_reloads = self.needless_reloads.len();
        (self.counts, self.needless_reloads)
    }

    /// Mostly waits until the process has connected. Otherwise, on a busy machine, nearly every
    /// kill would strike a process that had done nothing yet.
    fn start(&mut self) -> Result<()> {
        let started = if self.random.random_ratio(3, 4) {
            self.launcher.start()
        } else {
            self.launcher.spawn(&["replicate"])
        };
        let started = started.inspect_err(|_| self.counts.stops += 1);
        self.process = Some(started.context("the pipeline stopped as it was starting")?);
        self.pause(150);
        Ok(())
    }

    /// A process that had already ended is an error, whatever its exit status.
    fn kill(&mut self) -> Result<()> {
        let Some(process) = self.process.take() else { return Ok(()) };
        self.launcher.log.note("kill -9");
        let status = process.kill()?;
        if status.signal() != Some(Signal::KILL.as_raw()) {
            self.counts.stops += 1;
            bail!("the pipeline stopped by itself, with {status}");
        }
        self.counts.kills += 1;
        Ok(())
    }

    fn pause(&mut self, most_milliseconds: u64) {
        sleep(Duration::from_millis(self.random.random_range(0..most_milliseconds)));
    }

    fn count_reloads(&mut self, schema: &Schema) -> Result<()> {
        let log = fs::read_to_string(self.log_file)?;
        for reload in reloads::announced_in(&log[self.searched..]) {
            self.counts.reloads += 1;
            if !schema.may_need_reload(reload.table) {
                self.needless_reloads.push(reload.announcement.to_owned());
            }
        }
        self.searched = log.len();
        Ok(())
    }
}
