//! Whether the stream can go on from the checkpoint with nothing missing.

use std::collections::BTreeMap;

use afterimage_capture::{Condition, Continuity, Discovered, Phase, log_gap};
use afterimage_model::{Error, Result};

use super::PostgresSource;
use super::catalog::CatalogTable;
use super::lsn::Lsn;
use super::publication::{Entries, Publication};
use super::slot::{self, Slot, SlotStatus};
use super::state::{ConsistentPoint, Position, PostgresTable, TableState, TableStates};
use crate::wire::Connection;

pub(super) const RESTORED: &str = "the source was restored or failed over to a point before that";

pub(super) fn check(
    PostgresSource { sql, name, .. }: &mut PostgresSource,
    replication: &mut Connection,
    position: Option<Position>,
) -> Result<Continuity<Position>> {
    let slot = Slot(name).status(sql)?;
    let is_published = Publication(name).owner(sql)?.is_some();
    if is_foreign(slot.as_ref(), is_published || position.is_some()) {
        return Err(Slot(name).taken());
    }
    let Some(position) = position else { return Ok(Continuity::Afresh) };
    if !slot::history_includes(replication, position)? {
        return Ok(Continuity::Gap { error: gap(position.lsn, RESTORED), rest: None });
    }
    let timeline = slot::end_of_log(replication)?.timeline;
    let Some(cause) = cause_of_gap(name, slot.as_ref(), is_published, position.lsn) else {
        return Ok(Continuity::From(Position { timeline, ..position }));
    };
    let confirmed = slot.and_then(|slot| slot.confirmed).filter(|_| is_published);
    let rest = confirmed.map(|lsn| Position { lsn, timeline });
    Ok(Continuity::Gap { error: gap(position.lsn, &cause), rest })
}

/// We make our slot only after our publication. So a slot is another's unless the pipeline
/// `has_run` far enough to have a publication or a position.
pub(super) fn is_foreign(slot: Option<&SlotStatus>, has_run: bool) -> bool {
    slot.is_some_and(|slot| !slot.is_in_this_database || !has_run)
}

/// Why the slot cannot send all that follows `position`, if it cannot.
pub(super) fn cause_of_gap(
    name: &str,
    slot: Option<&SlotStatus>,
    is_published: bool,
    position: Lsn,
) -> Option<String> {
    Some(match slot.map(|slot| slot.confirmed) {
        None => format!("the slot {name} is gone"),
        Some(None) => format!("the server has removed log that the slot {name} needed"),
        Some(Some(_)) if !is_published => format!("the publication {name} is gone"),
        Some(Some(lsn)) if lsn > position => {
            format!("the slot {name} was made again or moved, and starts at {lsn}")
        }
        Some(Some(_)) => return None,
    })
}

pub(super) fn gap(position: Lsn, cause: &str) -> Error {
    log_gap(&format!("the target holds changes up to {position}, but {cause}"))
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
    } else if table.oid != oid {
        Some("was replaced by another table of that name")
    } else if table.publication_entry != 0 && entries.get(&oid) != Some(&table.publication_entry) {
        Some("was unpublished for a time")
    } else {
        None
    }
}
