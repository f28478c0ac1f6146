//! Puts a pipeline's status together from its two ends.

use afterimage_engine::inspection::{Onlooker, Status, is_locked};
use afterimage_engine::{Checkpoint, Endpoints};
use afterimage_file::inspection::is_stream;
use afterimage_model::{ErrorKind, Result};

use crate::connectors::Connectors;
use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::settings::{SOURCE, TARGET};

/// It changes nothing, logs nothing, and leaves a running pipeline undisturbed.
///
/// A target that is down is no error, as that is when the source's log piles up.
pub fn status(job: &Job) -> Result<Status> {
    let target = Endpoint::from_setting(&job.settings, &TARGET)?;
    if matches!(target, Endpoint::Messages(path) if is_stream(path)) {
        let notes = vec!["a stream keeps no checkpoint to tell by".to_owned()];
        return Ok(Status { notes, ..Status::default() });
    }
    let connectors = Connectors::new(&job.settings, &job.options)?.reshaped(&job.reshaping);
    let source = connectors.source()?;
    let mut onlooker = match connectors.target() {
        Ok(target) => Onlooker::new(source, target, &job.options.name),
        Err(error) if error.kind() != ErrorKind::Usage => {
            let status = source_status(job, None)?;
            return Ok(Status { is_behind: None, target_error: Some(error), ..status });
        }
        Err(error) => return Err(error),
    };
    let status = look(job, &mut onlooker)?;
    // The source may have let go of its log just after the checkpoint was read.
    if status.gap.is_some() { look(job, &mut onlooker) } else { Ok(status) }
}

fn look(job: &Job, onlooker: &mut Onlooker) -> Result<Status> {
    let stored = onlooker.checkpoint()?;
    if stored.pipeline_id()?.is_none() {
        let mut status = Status { exists: Some(false), ..source_status(job, Some(&stored))? };
        status.notes = Vec::from_iter(onlooker.check_name().err().map(|it| it.message().into()));
        return Ok(Status { is_running: Some(false), ..status });
    }
    let checkpoint = latest(job, stored)?;
    let mut status = Status { exists: Some(true), ..source_status(job, checkpoint.as_ref())? };
    let may_have_parked = checkpoint.as_ref().is_none_or(Checkpoint::has_parked);
    status.parked = Some(if may_have_parked { onlooker.parked()? } else { 0 });
    if status.is_running.is_none() {
        status.is_running = target_is_leased(job)?;
    }
    if checkpoint.is_none() {
        status.is_behind = None;
        status.notes.push("the writer holds the checkpoint, which has the rest".to_owned());
    } else if status.is_loading() {
        status.is_behind = Some(true);
    }
    Ok(status)
}

/// On JMS, only an early checkpoint can always be read. `None` while a writer holds the latest.
fn latest(job: &Job, stored: Checkpoint) -> Result<Option<Checkpoint>> {
    match Endpoint::from_setting(&job.settings, &TARGET)? {
        #[cfg(feature = "jms")]
        Endpoint::Jms(_) if target_is_leased(job)? == Some(true) => Ok(None),
        #[cfg(feature = "jms")]
        Endpoint::Jms(url) => {
            afterimage_jms::inspection::resting_checkpoint(url, &job.options.name, &job.settings)
        }
        _ => Ok(Some(stored)),
    }
}

fn source_status(job: &Job, checkpoint: Option<&Checkpoint>) -> Result<Status> {
    let Job { settings, options, .. } = job;
    let name = &options.name;
    match Endpoint::from_setting(settings, &SOURCE)? {
        #[cfg(feature = "postgres")]
        Endpoint::Postgres(url) => {
            afterimage_postgres::source_inspection::status(url, name, settings, checkpoint)
        }
        #[cfg(feature = "mysql")]
        Endpoint::MySql(url) => {
            afterimage_mysql::source_inspection::status(url, name, settings, checkpoint)
        }
        #[cfg(feature = "kafka")]
        Endpoint::Kafka(url) => {
            afterimage_kafka::inspection::source_status(url, name, settings, checkpoint)
        }
        Endpoint::Jms(_) => {
            let notes = vec!["the lag is not known; the broker's console shows it".to_owned()];
            Ok(Status { notes, ..Status::default() })
        }
        Endpoint::Sqlite(path) => {
            afterimage_sqlite::source_inspection::status(path, name, checkpoint)
        }
        Endpoint::Trail(folder) => {
            afterimage_trail::inspection::source_status(folder, options, checkpoint)
        }
        Endpoint::Messages(_) => afterimage_file::inspection::source_status(checkpoint),
        #[allow(unreachable_patterns, reason = "a build may leave out a connector")]
        other => Err(other.left_out()),
    }
}

fn target_is_leased(job: &Job) -> Result<Option<bool>> {
    let name = &job.options.name;
    Ok(match Endpoint::from_setting(&job.settings, &TARGET)? {
        #[cfg(feature = "postgres")]
        Endpoint::Postgres(url) => {
            Some(afterimage_postgres::target_inspection::is_leased(url, name, &job.settings)?)
        }
        #[cfg(feature = "mysql")]
        Endpoint::MySql(url) => {
            Some(afterimage_mysql::target_inspection::is_leased(url, name, &job.settings)?)
        }
        Endpoint::Jms(_) => {
            let lease = Connectors::new(&job.settings, &job.options)?.target()?.lease()?;
            Some(lease == afterimage_engine::Lease::Busy)
        }
        Endpoint::Sqlite(path) => afterimage_sqlite::target_inspection::is_leased(path, name),
        Endpoint::Trail(folder) => afterimage_trail::inspection::target_is_leased(folder, name),
        Endpoint::Messages(path) => is_locked(path),
        _ => None,
    })
}
