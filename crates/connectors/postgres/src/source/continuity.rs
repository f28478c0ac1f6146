//! Whether the stream can go on from the checkpoint with nothing missing.

use afterimage_engine::Start;
use afterimage_model::{Error, Result, TableSelection};

use super::publication::Publication;
use super::slot::{self, Slot};
use super::state::{POSITION_KEY, Position};
use crate::wire::Connection;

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
    // Our slot is always made after our publication.
    let may_be_ours = is_published || position.is_some();
    if status.as_ref().is_some_and(|status| !status.is_in_this_database || !may_be_ours) {
        return Err(slot.taken());
    }

    if let Some(position) = position {
        let mut rest = None;
        let why = match status.map(|status| status.confirmed) {
            _ if !slot::history_includes(replication, position)? => {
                "the source was restored or failed over to a point before that".to_owned()
            }
            None => format!("the slot {name} is gone"),
            Some(None) => format!("the server has removed log that the slot {name} needed"),
            Some(Some(_)) if !is_published => format!("the publication {name} is gone"),
            Some(Some(lsn)) if lsn > position.lsn => {
                rest = Some(Position { lsn, ..position });
                format!("the slot {name} was made again or moved, and starts at {lsn}")
            }
            Some(Some(_)) => return Ok(Some(position)),
        };
        let gap =
            format!("there is a gap: the target holds changes up to {}, but {why}", position.lsn);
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
