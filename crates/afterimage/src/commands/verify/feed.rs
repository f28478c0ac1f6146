//! `afterimage verify FEED DATABASE`

use std::cell::Cell;
use std::thread::sleep;
use std::time::{Duration, Instant};

use afterimage_engine::inspection::Status;
use afterimage_engine::{Checkpoint, Endpoints, ON_MISSING_ROW, Target};
use afterimage_model::{Error, Result, TableName};
use afterimage_verify::{
    Comparison, Coverage, FeedProbe, PipelineState, Replay, ReplayPolicy, TableSummary,
};
use tracing::{info, warn};

use super::report::Report;
use crate::commands::outcome::Outcome;
use crate::inspectors::{self, FeedReader, Rules};
use crate::job::Job;
use crate::settings::{JSON, SOURCE, TARGET};

/// How long a pipeline is waited for when it has stopped, or its lag is not known.
const GRACE: Duration = Duration::from_secs(30);

pub fn run(job: &Job) -> Result<Outcome> {
    let reader = FeedReader::new(job)?;
    let mut target = open_target(job)?;
    let checkpoint = target.read_checkpoint()?;
    super::require_rules(job, &checkpoint, "verify")?;
    let lost_head = if reader.starts_at_head() { lost_head(job)? } else { None };
    if let Some(gap) = &lost_head {
        warn!("the feed has lost its first messages: {gap}");
    }
    let missing_row = job.settings.choice(&ON_MISSING_ROW);
    let policy = ReplayPolicy { lacks_head: lost_head.is_some(), missing_row };
    let replay = Replay::new(open_target(job)?, job.reader(&TARGET)?, policy)?;
    let probe = Probe { job, reader, replay: replay.clone(), events_at_start: Cell::new(0) };
    probe.catch_up()?;
    probe.events_at_start.set(replay.events());

    let mut comparison = Comparison {
        source: Box::new(replay.clone()),
        copy: job.reader(&TARGET)?,
        target,
        transform: None,
        are_alike: false,
        pipeline: probe.state(&checkpoint)?,
        repairs: false,
        has_unknown_rows: &|table| replay.coverage(table).is_partial(),
    };
    let mut report = Report::new(job.settings.switch(&JSON));
    let mut summaries =
        comparison.run(&job.options.tables, &mut |difference| report.print(&difference))?;
    summaries.iter_mut().for_each(|it| it.coverage = Some(replay.coverage(&it.table)));
    report.finish(&summaries)?;
    if let count @ 1.. = probe.reader.passed_over() {
        warn!("{count} of the feed's messages or transactions could not be read, and are left out");
    }
    outcome(&summaries)
}

/// Without the row store, which belongs to the pipeline.
fn open_target(job: &Job) -> Result<Box<dyn Target>> {
    job.endpoint(&TARGET).and_then(|target| target.connector.target(&target))
}

fn source_status(job: &Job, checkpoint: &Checkpoint) -> Result<Status> {
    job.endpoint(&SOURCE).and_then(|it| it.connector.source_status(&it, Some(checkpoint)))
}

/// The gap that a pipeline would be told of, if it had begun with the feed and read none of it.
fn lost_head(job: &Job) -> Result<Option<String>> {
    let mut begun = Checkpoint::default();
    begun.update([("verify".to_owned(), Some("begun".to_owned()))]);
    Ok(source_status(job, &begun)?.gap)
}

fn outcome(summaries: &[TableSummary]) -> Result<Outcome> {
    let is_unproven = |it: &&TableSummary| it.coverage.is_some_and(Coverage::is_partial);
    let unproven: Vec<&TableName> =
        summaries.iter().filter(is_unproven).map(|it| &it.table).collect();
    let outcome = super::outcome(summaries)?;
    let (Outcome::Done, [first, others @ ..]) = (&outcome, &unproven[..]) else {
        return Ok(outcome);
    };
    let others = match others.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    Err(Error::new(format!("the feed cannot prove the copy of {first}{others}")).fix(
        "give a feed that starts with a bulk load, or verify against the database that sends it",
    ))
}

struct Probe<'a> {
    job: &'a Job,
    reader: FeedReader<'a>,
    replay: Replay,
    events_at_start: Cell<u64>,
}

impl Probe<'_> {
    /// It waits for a running pipeline to deliver what has been replayed.
    fn state(&self, checkpoint: &Checkpoint) -> Result<PipelineState<'_>> {
        let name = &self.job.options.name;
        let Some(identity) = checkpoint.source_identity()? else {
            info!("the target has no pipeline named {name}, so no change is taken to be in flight");
            return Ok(PipelineState::Absent);
        };
        let source = self.job.source()?.describe();
        if identity != source.identity {
            warn!(
                "the pipeline {name} reads {identity}, so it may be ahead of this feed, or behind"
            );
            return Ok(PipelineState::Absent);
        } else if !source.replayable {
            return Ok(PipelineState::Absent);
        }
        let status = inspectors::status(self.job)?;
        if let Some(count @ 1..) = status.parked {
            warn!("the pipeline {name} has {count} parked, which may show as differences");
        }
        if status.is_running == Some(true) && self.job.options.until.is_none() {
            self.wait_for_pipeline()?;
            return Ok(PipelineState::FollowingFeed(self));
        }
        if status.is_behind == Some(true) && self.job.options.until.is_none() {
            warn!("the pipeline {name} is stopped; its undelivered changes show as differences");
        } else if let (None, Some(read), Some(held)) =
            (status.is_behind, status.position, self.position()?)
            && read != held
        {
            warn!("the pipeline {name} has read {read}, and this feed has {held}");
        }
        Ok(PipelineState::Absent)
    }

    fn position(&self) -> Result<Option<String>> {
        Ok(source_status(self.job, &self.replay.checkpoint())?.position)
    }
}

impl FeedProbe for Probe<'_> {
    fn catch_up(&self) -> Result<()> {
        self.reader.read(&self.replay, Rules::Applied)
    }

    fn has_moved(&self) -> bool {
        self.replay.events() != self.events_at_start.get()
    }

    /// On a busy topic the pipeline is always behind. It has delivered enough once its oldest
    /// unread message is younger than this wait.
    fn wait_for_pipeline(&self) -> Result<()> {
        let (began, mut last_seen) = (Instant::now(), Instant::now());
        let mut notice_due = Some(Duration::from_secs(5));
        loop {
            let waited = began.elapsed();
            let status = inspectors::status(self.job)?;
            let is_running = status.is_running == Some(true);
            let has_arrived = match status.lag_seconds {
                Some(lag) => {
                    status.is_behind == Some(false) || (0.0 < lag && lag < waited.as_secs_f64())
                }
                None => !is_running || waited > GRACE || status.position == self.position()?,
            };
            if has_arrived {
                return Ok(());
            } else if is_running {
                last_seen = Instant::now();
            } else if last_seen.elapsed() > GRACE {
                return Err(Error::new("the pipeline has stopped, with changes on their way")
                    .fix("start it, and verify again"));
            }
            if notice_due.take_if(|due| waited > *due).is_some() {
                info!("waiting for the pipeline to catch up");
            }
            sleep((waited / 4).clamp(Duration::from_millis(20), Duration::from_secs(2)));
        }
    }
}
