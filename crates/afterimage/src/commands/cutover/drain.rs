//! Waits until the source is quiet and the target has all of its changes.
//!
//! A running pipeline is watched. For one that is stopped, this process does the work.

use std::thread::sleep;
use std::time::{Duration, Instant};

use afterimage_engine::inspection::{LoadPhase, Status};
use afterimage_engine::schema::LAST_WRITE;
use afterimage_engine::{Endpoints, Options, Pipeline, Report, Stop};
use afterimage_model::{Error, Result};
use tracing::info;

use crate::commands::verify;
use crate::inspectors;
use crate::job::Job;
use crate::settings::SOURCE;

const PAUSE: Duration = Duration::from_millis(250);

pub struct Drain<'a> {
    job: &'a Job,
    quiet_for: Duration,
    deadline: Instant,
}

/// What was so at a moment when nothing was on its way.
#[derive(PartialEq)]
pub struct Drained {
    last_write: Option<i64>,
    pub parked: u64,
}

impl<'a> Drain<'a> {
    /// Fails unless the job is that of a pipeline that has run.
    pub fn new(job: &'a Job, quiet_for: Duration, deadline: Instant) -> Result<Self> {
        let (name, checkpoint) = (&job.options.name, job.target()?.read_checkpoint()?);
        if checkpoint.pipeline_id()?.is_none() {
            return Err(Error::new(format!("the target has no pipeline named {name}"))
                .fix("give its --name, or first run `afterimage replicate SOURCE TARGET --set copy.schema=full`"));
        }
        verify::require_rules(job, &checkpoint, "cutover")?;
        let carried = job.carried_tables(&checkpoint)?;
        if let Some(table) = carried.iter().find(|table| !job.options.tables.includes(table)) {
            return Err(Error::usage(format!(
                "the pipeline carries {table}, and --tables leaves it out"
            ))
            .fix("give the pipeline's own --tables"));
        }
        Ok(Self { job, quiet_for, deadline })
    }

    /// The inner error says why that did not happen in time.
    pub fn wait(&self) -> Result<Result<Drained>> {
        let (mut quiet, mut has_told) = (None::<(Drained, Instant)>, false);
        loop {
            let state = match self.look()? {
                Err(obstacle) if Instant::now() > self.deadline || !obstacle.is_transient() => {
                    return Ok(Err(obstacle));
                }
                state => state.ok(),
            };
            match (quiet.take(), state) {
                (Some((before, since)), Some(now))
                    if before == now && since.elapsed() >= self.quiet_for =>
                {
                    return Ok(Ok(now));
                }
                (Some((before, since)), Some(now)) if before == now => {
                    quiet = Some((before, since))
                }
                (Some(_), _) if Instant::now() > self.deadline => return Ok(Err(still_written())),
                (before, now) => {
                    if (before.is_some() || now.is_none())
                        && !std::mem::replace(&mut has_told, true)
                    {
                        info!("waiting for the source to be quiet, and for the pipeline to drain");
                    }
                    quiet = now.map(|it| (it, Instant::now()));
                }
            }
            sleep(PAUSE);
        }
    }

    /// Whether nothing has changed at the source since.
    pub fn is_still(&self, drained: &Drained) -> Result<bool> {
        Ok(self.look()?.is_ok_and(|now| now == *drained))
    }

    /// The inner error is transient if waiting may help.
    fn look(&self) -> Result<Result<Drained>> {
        let mut status = inspectors::status(self.job)?;
        let is_copy = status.tables.iter().any(|table| table.phase == LoadPhase::Copied);
        let has_backlog = |status: &Status| status.is_behind == Some(true) || status.gap.is_some();
        if status.is_running != Some(true)
            && !is_copy
            && (has_backlog(&status) || status.is_behind.is_none())
        {
            if let Err(obstacle) = self.catch_up()? {
                return Ok(Err(obstacle));
            }
            status = inspectors::status(self.job)?;
        }
        if status.is_loading() {
            return Ok(Err(
                Error::transient("a load is not finished").fix("run this again when it is")
            ));
        } else if has_backlog(&status) && !is_copy {
            return Ok(Err(still_written()));
        }
        let last_write = self.job.target()?.read_checkpoint()?.read(&LAST_WRITE)?;
        Ok(Ok(Drained { last_write, parked: status.parked.unwrap_or(0) }))
    }

    /// It takes on no table, since this command may lack the pipeline's `--tables`.
    fn catch_up(&self) -> Result<Result<()>> {
        let job = self.job;
        let carried = job.carried_tables(&job.target()?.read_checkpoint()?)?;
        let tables = job.reader(&SOURCE)?.tables(&job.options.tables)?;
        if let Some(table) = tables.iter().find(|table| !carried.contains(&table.name)) {
            return Ok(Err(Error::new(format!(
                "the pipeline is stopped, and does not carry {}",
                table.name
            ))
            .fix("run `afterimage replicate` with --once, or give the pipeline's --tables")));
        }
        let options = &Options { once: true, ..job.options.clone() };
        let (report, stop) = (&Report::default(), &Stop::default());
        Ok(Pipeline { endpoints: job, options, report, stop }.replicate())
    }
}

fn still_written() -> Error {
    Error::transient("the source is still being written to, or the pipeline is behind")
        .fix("stop the application, and run this again; --wait allows more time")
}
