//! Whether the stream can go on from the checkpoint with nothing missing.

use std::collections::BTreeMap;

use afterimage_capture::{Condition, Continuity, Discovered, Phase, log_gap};
use afterimage_engine::Checkpoint;
use afterimage_model::Result;

use super::catalog::CatalogTable;
use super::given_publication::GIVEN;
use super::publication::{Entries, Publication};
use super::slot::{Slot, SlotStatus};
use super::state::{ConsistentPoint, POSITION, Position, PostgresTable, TableState, TableStates};
use super::{PostgresSource, adoption, history, upgrade};
use crate::wire::Connection;

const RESTORED: &str = "the source was restored or failed over to a point before that";

pub(super) fn check(
    source: &mut PostgresSource,
    checkpoint: &Checkpoint,
    states: &TableStates,
) -> Result<Continuity<Position>> {
    let name = &source.slot_name();
    if source.is_adopting {
        return adoption::position(&mut source.sql, name).map(|_| Continuity::Afresh);
    }
    let slot = Slot(name).status(&mut source.sql)?;
    if is_foreign(source, slot.as_ref(), Some(checkpoint))? {
        return Err(Slot(name).taken());
    }
    match checkpoint.read(&POSITION)? {
        Some(position) => check_position(source, slot, position, checkpoint, states),
        None => Ok(Continuity::Afresh),
    }
}

/// We make our slot only after our publication, or after committing the name of a given one. So a
/// slot is another's unless the pipeline has got that far. With no `checkpoint` it may have.
pub(super) fn is_foreign(
    source: &mut PostgresSource,
    slot: Option<&SlotStatus>,
    checkpoint: Option<&Checkpoint>,
) -> Result<bool> {
    let (Some(slot), Some(checkpoint)) = (slot, checkpoint) else {
        return Ok(slot.is_some_and(|slot| !slot.is_in_this_database));
    };
    let has_run = checkpoint.read(&POSITION)?.is_some()
        || checkpoint.read(&GIVEN)?.is_some()
        || matches!(Publication(&source.name).owner(&mut source.sql), Ok(Some(_)));
    Ok(!slot.is_in_this_database || !has_run)
}

pub(super) fn check_position(
    source: &mut PostgresSource,
    slot: Option<SlotStatus>,
    stored: Position,
    checkpoint: &Checkpoint,
    states: &TableStates,
) -> Result<Continuity<Position>> {
    let gap = |cause: &str, rest| {
        let error = log_gap(&format!("the target holds changes up to {}, but {cause}", stored.lsn));
        Ok(Continuity::Gap { error, rest })
    };
    let (name, has_moved) = (source.slot_name(), upgrade::has_moved(source, checkpoint)?);
    let position = match has_moved {
        true => history::end_of_log(&mut source.sql)?,
        false => match history::on_timeline(source, stored, states)? {
            Some(position) => position,
            None => return gap(RESTORED, None),
        },
    };
    let confirmed = match slot.map(|slot| slot.confirmed) {
        Some(Some(confirmed)) => confirmed,
        Some(None) => {
            return gap(&format!("the server has removed log that the slot {name} needed"), None);
        }
        None => {
            let why = match () {
                () if has_moved => ": the source is now in a new cluster",
                () if position.timeline != stored.timeline => ": the promoted standby had no copy",
                () => "",
            };
            return gap(&format!("the slot {name} is gone{why}"), None);
        }
    };
    if let Some(cause) = cause_in_publication(source, checkpoint, has_moved)? {
        return gap(&cause, None);
    }
    let at_slot = Position { lsn: confirmed, changes_end: None, last_commit: None, ..position };
    let has_restarted = position.server_start != stored.server_start;
    if has_moved {
        Ok(Continuity::From(at_slot))
    } else if confirmed > position.lsn {
        let cause = format!(
            "the slot {name} starts at {confirmed}: it was made again or moved, or the target was \
             restored or failed over to an earlier point"
        );
        gap(&cause, Some(at_slot))
    } else if has_restarted && history::is_rewritten(source, confirmed, position)? {
        gap(RESTORED, None)
    } else {
        Ok(Continuity::From(position))
    }
}

/// A slot cannot read through the time before a publication was made.
fn cause_in_publication(
    source: &mut PostgresSource,
    checkpoint: &Checkpoint,
    has_moved: bool,
) -> Result<Option<String>> {
    let name = source.publication_name().to_owned();
    let gone = Some(format!("the publication {name} is gone"));
    let Some(given) = &source.given else {
        let is_published = Publication(&name).owner(&mut source.sql)?.is_some();
        return Ok(gone.filter(|_| !is_published));
    };
    Ok(match (checkpoint.read(&GIVEN)?, given.record(&mut source.sql)?) {
        (_, None) => gone,
        (Some(was), Some(now)) if was.name == name && (was.oid == now.oid || has_moved) => None,
        (Some(was), _) if was.name == name => {
            Some(format!("the publication {name} was made again"))
        }
        _ => Some(format!("it got them through another publication than {name}")),
    })
}

/// Compares the `selected` tables with their states, for the planner.
pub(super) fn check_tables(
    sql: &mut Connection,
    entries: &Entries,
    selected: &[CatalogTable],
    states: &TableStates,
) -> Result<Vec<Discovered<PostgresTable>>> {
    let mut unselected: BTreeMap<_, _> = states.iter().collect();
    let mut discovered = Vec::new();
    for table in selected {
        let state = unselected.remove(&table.name);
        let gap = state.and_then(|state| {
            let cause = format!("it {}", cause_of_table_gap(state, table.oid, entries)?);
            // Whatever the slot still has for the table is sent.
            let mut resumed = state.clone();
            if resumed.gap.take().is_none() {
                let phase = Phase::Following(ConsistentPoint::default());
                resumed = TableState { phase, table: table.record() };
            }
            Some(Condition::Gap { cause, resumed: Some(resumed) })
        });
        let condition = gap.unwrap_or(Condition::Sound);
        discovered.push(Discovered { name: table.name.clone(), condition });
    }
    for (name, state) in unselected {
        if selected.iter().any(|table| table.oid == state.oid) {
            discovered.push(Discovered { name: name.clone(), condition: Condition::Renamed });
        } else if exists(sql, state.oid)? {
            // It has become a partition, or has a name that is not selected.
            discovered.push(Discovered { name: name.clone(), condition: Condition::Departed });
        }
    }
    Ok(discovered)
}

pub(super) fn exists(sql: &mut Connection, oid: u32) -> Result<bool> {
    Ok(!sql.query("SELECT 1 FROM pg_class WHERE oid = $1::oid", &[&oid.to_string()])?.is_empty())
}

/// Why a followed table may have changed without the log saying so. `oid` is that of the table
/// that has its name now.
pub(super) fn cause_of_table_gap<'a>(
    table: &'a PostgresTable,
    oid: u32,
    entries: &Entries,
) -> Option<&'a str> {
    if let Some(cause) = &table.gap {
        Some(cause)
    } else if table.has_moved {
        Some("may have changed while the source moved to a new cluster")
    } else if table.oid != oid {
        Some("was replaced by another table of that name")
    } else if table.publication_entry != 0 && entries.get(&oid) != Some(&table.publication_entry) {
        Some("was unpublished for a time")
    } else {
        None
    }
}
