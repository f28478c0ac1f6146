//! Where a pipeline stands, by its checkpoint and the log table.

use std::path::Path;

use afterimage_engine::Checkpoint;
use afterimage_engine::inspection::Status;
use afterimage_model::Result;
use jiff::Timestamp;
use rusqlite::OptionalExtension;

use crate::connection::explain;
use crate::source::log::{Entry, EntryKind, Log, UNIX_EPOCH_IN_JULIAN_DAYS, lost_position};
use crate::source::objects::CaptureObjects;
use crate::source::state::{POSITION, Position, TableStates};
use crate::source::{join, open};
use crate::target_inspection::is_leased;

pub fn status(path: &Path, pipeline_name: &str, checkpoint: Option<&Checkpoint>) -> Result<Status> {
    let (path, _, connection) = open(path)?;
    let objects = CaptureObjects { name: pipeline_name.to_lowercase() };
    let log = Log { connection: &connection, objects: &objects };
    let is_running = is_leased(&path.with_added_extension("source"), &objects.name);
    let _snapshot = connection.unchecked_transaction().map_err(explain)?;
    let retained_bytes = objects.is_whole(&connection)?.then(|| size_of_log(&log)).transpose()?;
    let mut status = Status { is_running, retained_bytes, ..Status::default() };
    let Some(checkpoint) = checkpoint else { return Ok(status) };

    let states = TableStates::read(checkpoint)?;
    status.tables = states.statuses();
    let Some(Position { entry, .. }) = checkpoint.read(&POSITION)? else { return Ok(status) };
    status.position = Some(format!("entry {}", entry.seq));
    if !log.holds(entry)? {
        return Ok(Status { gap: Some(lost_position(entry).message().to_owned()), ..status });
    }
    let share = share_after(&log, entry)?;
    status.lag_bytes = retained_bytes.map(|bytes| (bytes as f64 * share).ceil() as u64);
    status.set_backlog(oldest_after(&log, entry, &states)?, Timestamp::now());
    Ok(status)
}

fn size_of_log(log: &Log) -> Result<u64> {
    let sql = "SELECT pgsize FROM dbstat WHERE name = 'afterimage_log_' || ?1 AND aggregate = 1";
    let bytes = log.connection.query_row(sql, [&log.objects.name], |row| row.get(0));
    bytes.map(i64::cast_unsigned).map_err(explain)
}

/// The fraction of the log's entries that follow `entry`. Their numbers have no holes.
fn share_after(log: &Log, entry: Entry) -> Result<f64> {
    let sql = format!(
        "SELECT (last - ?1) / (last - first + 1.0)
         FROM (SELECT min(seq) AS first FROM {0}), (SELECT max(seq) AS last FROM {0})",
        log.objects.log()
    );
    log.connection.query_row(&sql, [entry.seq], |row| row.get(0)).map_err(explain)
}

fn oldest_after(log: &Log, entry: Entry, states: &TableStates) -> Result<Option<Timestamp>> {
    let followed = states.values().filter_map(|state| Some(state.join_point()?.0.to_string()));
    let sql = format!(
        "SELECT CAST((at - {UNIX_EPOCH_IN_JULIAN_DAYS}) * 86400000 AS INTEGER) FROM {}
         WHERE seq > ?1 AND source IN ({}) AND kind <> {} ORDER BY seq LIMIT 1",
        log.objects.log(),
        join(followed, ", "),
        EntryKind::Start as i64,
    );
    let found = log.connection.query_row(&sql, [entry.seq], |row| row.get(0)).optional();
    Ok(found.map_err(explain)?.map(|at| Timestamp::from_millisecond(at).unwrap_or_default()))
}
