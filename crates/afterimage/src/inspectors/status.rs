//! Puts a pipeline's status together from its two ends.

use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::{Inspector, Status};
use afterimage_engine::reload::Requests;
use afterimage_engine::{Checkpoint, Endpoints, LoadTotals};
use afterimage_model::{ErrorKind, Result};

use crate::job::Job;
use crate::settings::{SOURCE, TARGET};

/// It changes nothing, logs nothing, and leaves a running pipeline undisturbed.
///
/// A target that is down is no error, as that is when the source's log piles up.
pub fn status(job: &Job) -> Result<Status> {
    status_with_mailbox(job, false)
}

/// As [`status`], with the reload requests, which take one more connection.
pub fn full_status(job: &Job) -> Result<Status> {
    status_with_mailbox(job, true)
}

fn status_with_mailbox(job: &Job, reads_mailbox: bool) -> Result<Status> {
    let target = job.endpoint(&TARGET)?;
    if target.capabilities.is_stream {
        let notes = vec!["a stream keeps no checkpoint to tell by".to_owned()];
        return Ok(Status { notes, ..Status::default() });
    }
    let source = job.endpoint(&SOURCE)?;
    let opened_source = job.source()?;
    let mut inspector = match job.target() {
        Ok(opened_target) => Inspector::new(opened_source, opened_target, &job.options.name),
        Err(error) if error.kind() != ErrorKind::Usage => {
            let status = source.connector.source_status(&source, None)?;
            return Ok(Status { is_behind: None, target_error: Some(error), ..status });
        }
        Err(error) => return Err(error),
    };
    let mut read = || -> Result<Status> {
        let stored = inspector.checkpoint()?;
        let mut status = read_status(&source, &target, &mut inspector, stored.clone())?;
        if reads_mailbox && let Some((open, id)) = job.mailbox()?.zip(stored.pipeline_id()?) {
            match Requests::new(open, id).list(&stored) {
                Ok(requests) => status.reloads = requests,
                Err(error) => {
                    status.notes.push(format!("reload requests are not known: {}", error.message()))
                }
            }
        }
        Ok(status)
    };
    let status = read()?;
    // The source may have let go of its log just after the checkpoint was read.
    if status.gap.is_some() { read() } else { Ok(status) }
}

fn read_status(
    source: &Endpoint,
    target: &Endpoint,
    inspector: &mut Inspector,
    stored: Checkpoint,
) -> Result<Status> {
    let source_status =
        |checkpoint: Option<&Checkpoint>| source.connector.source_status(source, checkpoint);
    if stored.pipeline_id()?.is_none() {
        let mut status = Status { exists: Some(false), ..source_status(Some(&stored))? };
        status.notes = Vec::from_iter(inspector.check_name().err().map(|it| it.message().into()));
        return Ok(Status { is_running: Some(false), ..status });
    }
    let checkpoint = target.connector.latest_checkpoint(target, stored)?;
    let mut status = Status { exists: Some(true), ..source_status(checkpoint.as_ref())? };
    let may_have_parked = checkpoint.as_ref().map_or(Ok(true), Checkpoint::has_parked)?;
    status.parked = Some(if may_have_parked { inspector.parked()? } else { 0 });
    if status.is_running.is_none() {
        status.is_running = target.connector.is_target_leased(target)?;
    }
    match checkpoint {
        None => {
            status.is_behind = None;
            status.notes.push("the writer holds the checkpoint, which has the rest".to_owned());
        }
        Some(checkpoint) if status.is_loading() => {
            (status.is_behind, status.load) =
                (Some(true), Some(load_totals(&status, &checkpoint)?));
        }
        Some(_) => {}
    }
    Ok(status)
}

/// Only the pipeline knows its rate, and which of the finished tables were part of this load. Until
/// it has committed its totals, they are those of the unfinished tables.
fn load_totals(status: &Status, checkpoint: &Checkpoint) -> Result<LoadTotals> {
    let unfinished = LoadTotals::of(status.tables.iter().filter(|it| it.phase.is_unfinished()));
    let totals = checkpoint.load_totals()?.filter(|it| it.tables_total >= unfinished.tables_total);
    let mut totals = totals.unwrap_or(unfinished);
    totals.tables_done = totals.tables_total - unfinished.tables_total;
    totals.seconds_left = totals.seconds_left.filter(|_| status.is_running != Some(false));
    Ok(totals)
}
