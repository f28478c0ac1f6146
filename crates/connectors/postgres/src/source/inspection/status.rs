//! Where a pipeline stands, by its checkpoint and its slot.

use afterimage_engine::inspection::{IdleSlot, Status};
use afterimage_engine::{Checkpoint, timeout};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use super::backlog::{Backlog, BacklogSearch};
use super::is_leased;
use crate::source::lsn::Lsn;
use crate::source::publication::Publication;
use crate::source::slot::Slot;
use crate::source::state::{POSITION, TableStates};
use crate::source::{PostgresSource, continuity};
use crate::wire::Connection;

/// With no `checkpoint`, the slot stands in for it: that is at most a moment behind.
pub fn status(
    url: &str,
    pipeline_name: &str,
    settings: &Settings,
    checkpoint: Option<&Checkpoint>,
) -> Result<Status> {
    let PostgresSource { sql, name, .. } =
        &mut PostgresSource::connect(url, pipeline_name, settings)?;
    let is_running = !sql.query(&format!("SELECT WHERE {}", is_leased("$1")), &[name])?.is_empty();
    let states = checkpoint.map(TableStates::read).transpose()?;
    let mut status = Status {
        is_running: Some(is_running),
        tables: states.as_ref().map(TableStates::statuses).unwrap_or_default(),
        ..Status::default()
    };
    read_slots(sql, name, &mut status)?;

    let slot = Slot(name).status(sql)?.filter(|slot| slot.is_in_this_database);
    let confirmed = slot.as_ref().and_then(|slot| slot.confirmed);
    let position = match checkpoint {
        Some(checkpoint) => checkpoint.read(&POSITION)?.map(|it| it.lsn),
        None => confirmed,
    };
    let Some(position) = position else { return Ok(status) };
    status.position = Some(position.to_string());

    // A running pipeline may have moved the slot since the checkpoint was read.
    let position = position.max(confirmed.filter(|_| is_running).unwrap_or_default());
    let end = end_of_log(sql)?;
    let is_published = Publication(name).owner(sql)?.is_some();
    let why = match end < position {
        true => Some(continuity::RESTORED.to_owned()),
        false => continuity::cause_of_gap(name, slot.as_ref(), is_published, position),
    };
    if let Some(why) = why {
        status.gap = Some(continuity::gap(position, &why).message().to_owned());
        return Ok(status);
    }
    status.gap = (states.iter().flat_map(TableStates::iter))
        .find_map(|(name, state)| Some(format!("there is a gap: {name} {}", state.gap.as_ref()?)));
    status.lag_bytes = Some(end.0 - position.0);
    let backlog = Backlog { slot: name, position, states: states.as_ref(), is_running };
    match backlog.find_oldest(sql, timeout(settings))? {
        BacklogSearch::Oldest { committed_at, now } => status.set_backlog(committed_at, now),
        BacklogSearch::Unknown(why) => status.notes.push(format!("the lag is not known, as {why}")),
    }
    Ok(status)
}

fn end_of_log(sql: &mut Connection) -> Result<Lsn> {
    let rows = sql.execute("SELECT pg_current_wal_lsn()")?;
    rows.first().ok_or_else(|| Error::new("PostgreSQL did not say where its log ends"))?.get(0)
}

/// A slot is not active during its load, so the lease counts too.
fn read_slots(sql: &mut Connection, own: &str, status: &mut Status) -> Result<()> {
    let rows = sql.execute(&format!(
        "SELECT slot_name, database, database = current_database(),
                pg_current_wal_lsn() - restart_lsn, active OR {}
         FROM pg_replication_slots WHERE starts_with(slot_name, 'afterimage_') AND NOT temporary
         ORDER BY slot_name",
        is_leased("slot_name")
    ))?;
    for row in rows {
        let (name, retained_bytes) = (row.text(0).to_owned(), row.get(3).ok());
        if name == own && row.is_true(2) {
            status.retained_bytes = retained_bytes;
        } else if !row.is_true(4) {
            let removal = format!(
                "SELECT pg_drop_replication_slot('{name}'); DROP PUBLICATION IF EXISTS {name};"
            );
            let database = row.text(1).to_owned();
            status.idle_slots.push(IdleSlot { name, database, retained_bytes, removal });
        }
    }
    Ok(())
}
