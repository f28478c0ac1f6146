//! Whether the stream can go on from the checkpoint with nothing missing.

use afterimage_engine::Start;
use afterimage_model::{Error, Result, TableSelection};

use super::lsn::Lsn;
use super::publication::Publication;
use super::slot::{self, Slot, SlotStatus};
use super::state::{POSITION_KEY, Position};
use crate::wire::Connection;

pub(super) const RESTORED: &str = "the source was restored or failed over to a point before that";

/// Returns where to resume, or `None` if a slot must be made, having dropped any old one.
pub(super) fn check(
    sql: &mut Connection,
    replication: &mut Connection,
    name: &str,
    start: &Start,
) -> Result<Option<Position>> {
    let slot = Slot(name);
    let status = slot.status(sql)?;
    let is_published = Publication(name).owner(sql)?.is_some();
    let position = start.checkpoint.parse::<Position>(POSITION_KEY)?;
    if is_foreign(status.as_ref(), is_published || position.is_some()) {
        return Err(slot.taken());
    }

    if let Some(position) = position {
        let is_restored = !slot::history_includes(replication, position)?;
        let why = match is_restored {
            true => Some(RESTORED.to_owned()),
            false => break_in(name, status.as_ref(), is_published, position.lsn),
        };
        let Some(why) = why else { return Ok(Some(position)) };
        let confirmed = status.and_then(|status| status.confirmed);
        let rest = confirmed.filter(|_| is_published && !is_restored);
        let rest = rest.map(|lsn| Position { lsn, ..position });
        let gap = describe_gap(position.lsn, &why);
        let reloads_all = start.options.reload.as_ref().is_some_and(TableSelection::is_everything);
        if !reloads_all && !start.options.accept_gap {
            return Err(Error::new(gap).fix(
                "load every table again with --reload, or go on without what was missed with --accept-gap",
            ));
        }
        tracing::warn!("{gap}; {}", if reloads_all { "loading again" } else { "going on" });
        if rest.is_some() && !reloads_all {
            return Ok(rest);
        }
    }
    slot.remove(sql)?;
    Ok(None)
}

/// Our slot is always made after our publication, so one that has no `precedent` is another's.
pub(super) fn is_foreign(slot: Option<&SlotStatus>, precedent: bool) -> bool {
    slot.is_some_and(|slot| !slot.is_in_this_database || !precedent)
}

/// Why the slot cannot send all that follows `position`, if it cannot.
pub(super) fn break_in(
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

pub(super) fn describe_gap(position: Lsn, why: &str) -> String {
    format!("there is a gap: the target holds changes up to {position}, but {why}")
}
