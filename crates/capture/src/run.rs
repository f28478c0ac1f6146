//! The loop of a run: plan, load and follow.

use afterimage_engine::{Outlet, Start};
use afterimage_model::{Event, Occupancy, Result, TableName, TableSelection};
use tracing::{info, warn};

use crate::plan::{Step, plan};
use crate::{Capture, Continuity, Database, Followed, Phase, SourceTable, TableState, load};

/// Does the work of [`Source::read`](afterimage_engine::Source::read) for a database.
pub fn run<D: Database>(database: &mut D, start: &Start, outlet: &mut Outlet) -> Result<()> {
    let capture = &mut Capture::new(start, outlet)?;
    if capture.follows_log() {
        resume(database, capture)?;
    }
    let mut paused_log = None;
    while !capture.outlet.stopping() {
        let pending = commit_plan(database, capture)?;
        if capture.follows_log() {
            database.prepare(capture)?;
        }
        if capture.tables.has_changes() {
            capture.commit()?;
        }
        if !pending.is_empty() || (capture.follows_log() && capture.position.is_none()) {
            let Some(snapshot) = database.snapshot(capture)? else { continue };
            if load::load_tables(database, snapshot, &pending, capture)?.is_break() {
                break;
            }
        }
        let Some(position) = capture.position.clone().filter(|_| capture.follows_log()) else {
            break;
        };
        let log = match paused_log.take() {
            Some(log) => log,
            None => database.open_log(position, capture)?,
        };
        match database.follow(log, capture)? {
            Followed::Paused(log) => paused_log = Some(log),
            Followed::Ended => break,
        }
    }
    capture.outlet.wait_until_committed()
}

/// Decides where the log is read from, or fails with a gap that the user has not answered.
///
/// When the log is to start afresh, the old position stays in the checkpoint until a snapshot
/// replaces it. The first plan leaves no table `Following`, so if the run is cut short in between,
/// the next one finds the same gap and no table that it could harm.
fn resume<D: Database>(database: &mut D, capture: &mut Capture<D::Table>) -> Result<()> {
    capture.position = match database.resume(capture)? {
        Continuity::From(position) => Some(position),
        Continuity::Afresh => None,
        Continuity::Gap { .. } if !capture.tables.values().any(TableState::is_followed) => None,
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

/// Makes a plan and has the target commit it. Returns the tables that wait for a snapshot.
fn commit_plan<D: Database>(
    database: &mut D,
    capture: &mut Capture<D::Table>,
) -> Result<Vec<TableName>> {
    let discovered = database.discover(capture)?;
    let names = || discovered.iter().map(|table| &table.name).chain(capture.tables.names());
    if capture.is_starting
        && let Some(pattern) = capture.start.options.tables.unmatched(names())
    {
        return Err(database.no_such_table(pattern));
    }
    let plan = plan(&capture.tables, discovered, capture.request())?;
    plan.warnings.iter().for_each(|warning| warn!("{warning}"));

    let (mut pending, mut phases, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
    for (name, step) in plan.steps {
        match step {
            Step::Forget => _ = capture.tables.remove(&name),
            Step::Drop => dropped.extend(capture.tables.remove(&name)),
            Step::Resume(state) => capture.tables.insert(state),
            Step::Start(phase) => {
                match capture.tables.edit(&name) {
                    Some(state) => state.phase = phase.clone(),
                    None if capture.start.is_new && capture.is_starting => {}
                    None => info!("{name} is new"),
                }
                pending.push(name);
                phases.push(phase);
            }
        }
    }
    if pending.is_empty() && capture.is_starting && !capture.follows_log() {
        warn!("every table has been loaded before; --reload copies them again");
    }

    let described = database.describe(&pending, capture)?;
    for state in dropped {
        info!("{} is gone from the source", state.name());
        capture.outlet.push(Event::Drop(database.definition(&state)?));
    }
    for (table, phase) in described.into_iter().zip(phases) {
        let state = TableState { phase, table };
        let is_first_load = matches!(state.phase, Phase::Waiting) && capture.will_load(&state);
        let occupancy = if is_first_load { Occupancy::MustBeEmpty } else { Occupancy::Any };
        capture.outlet.push(Event::Create(database.definition(&state)?, occupancy));
        capture.tables.insert(state);
    }
    capture.commit()?;
    (capture.is_starting, capture.has_planned) = (false, true);
    Ok(pending)
}
