//! Where a pipeline stands, by its checkpoint and its slot.

use afterimage_capture::Continuity;
use afterimage_engine::inspection::{IdleSlot, Status};
use afterimage_engine::{Checkpoint, timeout};
use afterimage_model::{ErrorKind, Result};
use afterimage_settings::Settings;

use super::backlog::{Backlog, BacklogSearch};
use super::is_leased;
use crate::source::publication::Publication;
use crate::source::slot::Slot;
use crate::source::state::{POSITION, Position, TableStates};
use crate::source::{PostgresSource, continuity, failover, history};
use crate::wire::{Connection, identifier};

/// With no `checkpoint`, the slot stands in for it: that is at most a moment behind.
pub fn status(
    url: &str,
    pipeline_name: &str,
    settings: &Settings,
    checkpoint: Option<&Checkpoint>,
) -> Result<Status> {
    let source = &mut PostgresSource::connect(url, pipeline_name, settings)?;
    checkpoint.into_iter().try_for_each(|checkpoint| source.recall(checkpoint))?;
    let slot_name = &source.slot_name();
    let PostgresSource { sql, name, .. } = source;
    let is_running = !sql.query(&format!("SELECT WHERE {}", is_leased("$1")), &[name])?.is_empty();
    let states = checkpoint.map(TableStates::read).transpose()?;
    let mut status = Status {
        is_running: Some(is_running),
        tables: states.as_ref().map(TableStates::statuses).unwrap_or_default(),
        ..Status::default()
    };
    read_slots(sql, slot_name, &mut status)?;
    status.notes.extend(failover::stall(sql)?.map(|stall| stall.message));

    let slot = Slot(slot_name).status(sql)?.filter(|slot| slot.is_in_this_database);
    let (confirmed, end) = (slot.as_ref().and_then(|it| it.confirmed), history::end_of_log(sql)?);
    let stored = match checkpoint {
        Some(checkpoint) => checkpoint.read(&POSITION)?,
        None => confirmed.map(|lsn| Position { lsn, ..end }),
    };
    let Some(mut position) = stored else { return Ok(status) };
    status.position = Some(position.lsn.to_string());
    if is_running {
        // It may have moved the slot since the checkpoint was read, and has compared the log itself.
        position.lsn = position.lsn.max(confirmed.unwrap_or_default());
        position.server_start = end.server_start;
    }
    if checkpoint.is_none() && Publication(name).owner(sql)?.is_none() && source.given.is_none() {
        status.notes.push("the lag is not known, as the slot has no publication".to_owned());
        return Ok(status);
    }
    if let Some((checkpoint, states)) = checkpoint.zip(states.as_ref()) {
        sql.execute(&format!("SET statement_timeout = {}", timeout(settings).as_millis()))?;
        match continuity::check_position(source, slot, position, checkpoint, states) {
            Ok(Continuity::From(rejoined)) => position = rejoined,
            Ok(Continuity::Gap { error, .. }) => {
                return Ok(Status { gap: Some(error.message().to_owned()), ..status });
            }
            Ok(Continuity::Afresh) => {}
            Err(error) if error.is_transient() || error.kind() == ErrorKind::Denied => {
                status.notes.push(format!("a gap cannot be ruled out: {}", error.message()));
            }
            Err(error) => return Err(error),
        }
    }
    status.gap = (states.iter().flat_map(TableStates::iter))
        .find_map(|(name, state)| Some(format!("there is a gap: {name} {}", state.gap.as_ref()?)));
    status.lag_bytes = Some(end.lsn.0.saturating_sub(position.lsn.0));
    let publication = &identifier(source.publication_name());
    let (slot, position, states) = (slot_name, position.lsn, states.as_ref());
    let backlog = Backlog { slot, publication, position, states, is_running };
    match backlog.find_oldest(&mut source.sql, timeout(settings))? {
        BacklogSearch::Oldest { committed_at, now } => status.set_backlog(committed_at, now),
        BacklogSearch::Unknown(why) => status.notes.push(format!("the lag is not known, as {why}")),
    }
    Ok(status)
}

/// A slot is not active during its load, so the lease counts too.
fn read_slots(sql: &mut Connection, own: &str, status: &mut Status) -> Result<()> {
    let rows = sql.query(
        &format!(
            "SELECT slot_name, database, database = current_database(),
                pg_current_wal_lsn() - restart_lsn, active OR {}
         FROM pg_replication_slots
         WHERE (starts_with(slot_name, 'afterimage_') OR slot_name = $1) AND NOT temporary
         ORDER BY slot_name",
            is_leased("slot_name")
        ),
        &[own],
    )?;
    for row in rows {
        let (name, retained_bytes) = (row.text(0).to_owned(), row.get(3).ok());
        if name == own && row.is_true(2) {
            status.retained_bytes = retained_bytes;
        } else if !row.is_true(4) && name.starts_with("afterimage_") {
            let removal = format!(
                "SELECT pg_drop_replication_slot('{name}'); DROP PUBLICATION IF EXISTS {name};"
            );
            let database = row.text(1).to_owned();
            status.idle_slots.push(IdleSlot { name, database, retained_bytes, removal });
        }
    }
    Ok(())
}
