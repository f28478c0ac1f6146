//! Puts a pipeline's status together from its two ends.

use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::{Inspector, Status};
use afterimage_engine::{Checkpoint, Endpoints};
use afterimage_model::{ErrorKind, Result};

use crate::job::Job;
use crate::settings::{SOURCE, TARGET};

/// It changes nothing, logs nothing, and leaves a running pipeline undisturbed.
///
/// A target that is down is no error, as that is when the source's log piles up.
pub fn status(job: &Job) -> Result<Status> {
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
    let status = read_status(&source, &target, &mut inspector)?;
    // The source may have let go of its log just after the checkpoint was read.
    if status.gap.is_some() { read_status(&source, &target, &mut inspector) } else { Ok(status) }
}

fn read_status(source: &Endpoint, target: &Endpoint, inspector: &mut Inspector) -> Result<Status> {
    let source_status =
        |checkpoint: Option<&Checkpoint>| source.connector.source_status(source, checkpoint);
    let stored = inspector.checkpoint()?;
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
    if checkpoint.is_none() {
        status.is_behind = None;
        status.notes.push("the writer holds the checkpoint, which has the rest".to_owned());
    } else if status.is_loading() {
        status.is_behind = Some(true);
    }
    Ok(status)
}
