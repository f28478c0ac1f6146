//! Where a pipeline stands, by its checkpoint and the binary log.

use afterimage_engine::inspection::Status;
use afterimage_engine::{Checkpoint, timeout};
use afterimage_model::{ErrorKind, Result, TableSelection};
use afterimage_settings::Settings;
use jiff::Timestamp;

use super::backlog::{Backlog, BacklogSearch};
use crate::connection::{Connection, lock_name};
use crate::source::position::{Position, order};
use crate::source::state::{POSITION, TableStates};
use crate::source::{MysqlSource, continuity};

pub fn status(
    url: &str,
    pipeline_name: &str,
    settings: &Settings,
    checkpoint: Option<&Checkpoint>,
) -> Result<Status> {
    let source = &mut MysqlSource::connect(url, pipeline_name, settings)?;
    let lease = lock_name(&format!("source {pipeline_name}"));
    let server = source.sql.row(&format!("SELECT IS_FREE_LOCK({lease}), UNIX_TIMESTAMP()"))?;
    let mut status = Status { is_running: Some(server.text(0) == "0"), ..Status::default() };
    let Some(checkpoint) = checkpoint else { return Ok(status) };

    let states = &TableStates::read(checkpoint)?;
    status.tables = states.statuses();
    let Some(position) = checkpoint.read(&POSITION)? else { return Ok(status) };
    status.position = Some(describe(&position));
    let position = match continuity::check(source, position) {
        Err(gap) if gap.kind() == ErrorKind::Gap => {
            return Ok(Status { gap: Some(gap.message().into()), ..status });
        }
        position => position?,
    };
    status.lag_bytes = Some(bytes_after(&mut source.sql, &position)?);
    let scope = &source.scope(&TableSelection::default());
    let now = Timestamp::from_second(server.get(1)?).unwrap_or_default();
    match (Backlog { source, scope, states }).find_oldest(position, timeout(settings))? {
        BacklogSearch::Oldest(committed_at) => status.set_backlog(committed_at, now),
        BacklogSearch::TimedOut => {
            let note = "the lag is not known, as reading the log took over timeout.seconds";
            status.notes.push(note.to_owned());
        }
    }
    Ok(status)
}

fn describe(Position { file, offset, gtids, .. }: &Position) -> String {
    match gtids.clone().filter(|gtids| !gtids.is_empty()) {
        Some(gtids) => format!("{file}:{offset} (GTID {})", String::from(gtids)),
        None => format!("{file}:{offset}"),
    }
}

fn bytes_after(sql: &mut Connection, position: &Position) -> Result<u64> {
    let mut bytes = 0;
    for file in sql.rows("SHOW BINARY LOGS")? {
        if order(file.text(0), 0) >= order(&position.file, 0) {
            bytes += file.get::<u64>(1)?;
        }
    }
    Ok(bytes.saturating_sub(position.offset))
}
