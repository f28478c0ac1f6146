//! The loop of a run: plan, load and follow.

use afterimage_engine::{Outlet, Start};
use afterimage_model::{Result, TableSelection};
use tracing::warn;

use crate::execution::commit_plan;
use crate::{Capture, Continuity, Database, Followed, SourceTable, TableState, load};

/// Does the work of [`Source::read`](afterimage_engine::Source::read) for a database.
pub fn run<D: Database>(database: &mut D, start: &Start, outlet: &mut Outlet) -> Result<()> {
    let capture = &mut Capture::new(start, outlet)?;
    if capture.follows_log() {
        resume(database, capture)?;
    }
    let (mut paused_log, mut is_planned) = (None, false);
    while !capture.outlet.stopping() {
        if !std::mem::replace(&mut is_planned, true) {
            commit_plan(database, capture)?;
            if capture.follows_log() {
                database.prepare(capture)?;
            }
            if capture.tables.has_changes() {
                capture.commit()?;
            }
        }
        capture.pending.retain(|table| capture.tables.contains(&table.name));
        if is_snapshot_due(database, capture)? {
            let Some(snapshot) = database.snapshot(capture)? else {
                is_planned = false;
                continue;
            };
            let pending = std::mem::take(&mut capture.pending);
            if load::join(database, snapshot, &pending, capture)?.is_break() {
                return Ok(());
            }
        }
        let Some(position) = capture.position.clone().filter(|_| capture.follows_log()) else {
            break;
        };
        if load::take_turn(database, capture)?.is_break() {
            return Ok(());
        }
        let log = match paused_log.take() {
            Some(log) => log,
            None => database.open_log(position, capture)?,
        };
        match database.follow(log, capture)? {
            Followed::Paused(log) => (paused_log, is_planned) = (Some(log), false),
            Followed::Yielded(log) => paused_log = Some(log),
            Followed::Ended => break,
        }
    }
    capture.outlet.wait_until_committed()
}

/// Tables that can have no snapshot yet stay pending, and the others are followed meanwhile.
fn is_snapshot_due<D: Database>(database: &mut D, capture: &Capture<D::Table>) -> Result<bool> {
    Ok(match (capture.follows_log(), &capture.position) {
        (true, None) => true,
        _ if capture.pending.is_empty() => false,
        (true, Some(_)) => {
            let names = Vec::from_iter(capture.pending.iter().map(|table| table.name.clone()));
            database.can_snapshot(&names, capture)?
        }
        (false, _) => true,
    })
}

/// Decides where the log is read from, or fails with a gap that the user has not answered.
///
/// When the log is to start afresh, the old position stays in the checkpoint until a snapshot
/// replaces it. The first plan leaves no table `Following`, so if the run is cut short in between,
/// the next one finds the same gap and no table that it could harm.
fn resume<D: Database>(database: &mut D, capture: &mut Capture<D::Table>) -> Result<()> {
    let is_loaded = |(name, state): (_, &TableState<D::Table>)| {
        state.is_followed() && !capture.tables.is_incomplete(name)
    };
    let has_loaded_table = capture.tables.iter().any(is_loaded);
    capture.position = match database.resume(capture)? {
        Continuity::From(position) => Some(position),
        Continuity::Afresh => None,
        Continuity::Gap { .. } if !has_loaded_table => None,
        Continuity::Gap { error, .. }
            if capture.reload().is_some_and(TableSelection::is_everything) =>
        {
            warn!("{}; loading again", error.message());
            None
        }
        Continuity::Gap { error, rest } => capture.accept_gap(error).map(|()| rest)?,
    };
    // An accepted gap moves the position, and a reconnection could not accept it again.
    if let Some(update) = capture.position().map(|position| D::Table::POSITION.set(position)) {
        capture.stage(update);
    }
    Ok(())
}
