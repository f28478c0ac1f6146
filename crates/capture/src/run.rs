//! The loop of a run: plan, load and follow.

use std::collections::BTreeMap;

use afterimage_engine::{Outlet, Start, TargetInfo};
use afterimage_model::{Event, Occupancy, Result, Table, TableSelection};
use tracing::{info, warn};

use crate::heal::{self, Cure};
use crate::plan::{Step, plan};
use crate::{Capture, Continuity, Database, Followed, Phase, SourceTable, TableState, load};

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

/// Makes a plan and has the target commit it. The tables that need a snapshot are left pending.
fn commit_plan<D: Database>(database: &mut D, capture: &mut Capture<D::Table>) -> Result<()> {
    if capture.follows_log() && capture.position.is_some() {
        database.follow_renames(capture)?;
    }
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
    let (mut abandoned, mut reread, mut resent) = (Vec::new(), Vec::new(), Vec::new());
    let mut healed = BTreeMap::new();
    for (name, mut step) in plan.steps {
        capture.out_of_step.remove(&name);
        if let Step::Heal(doubt) = &step {
            let cure = heal::choose(database, &name, doubt, capture)?;
            healed.insert(name.clone(), (doubt.cause.clone(), cure.is_partial()));
            match cure {
                Cure::Reread(table, slice) => reread.push((table, slice)),
                Cure::Resend(table, slice) => resent.push((table, slice)),
                Cure::Restart => step = Step::Start(Phase::Loading),
            }
        }
        if let (Step::Reread, Some(state)) = (&step, capture.tables.get(&name)) {
            let (definition, target) = (database.definition(state)?, &capture.start.target);
            match load::is_resumable(&state.table, &definition, capture.outlet, target)? {
                true => reread.push((definition, None)),
                false => step = Step::Start(Phase::Loading),
            }
        }
        match step {
            Step::Forget => {
                let was_loading = capture.tables.is_loading(&name);
                let state = capture.tables.remove(&name);
                let has_rows = state.as_ref().is_some_and(|it| !matches!(it.phase, Phase::Waiting));
                if let Some(update) = capture.tables.set_left(&name, has_rows) {
                    capture.stage(update);
                }
                let has_departed = capture.start.options.tables.includes(&name);
                let update = capture.tables.set_departed(&name, has_departed);
                update.into_iter().for_each(|update| capture.stage(update));
                abandoned.extend(state.filter(|_| was_loading));
            }
            Step::Drop => dropped.extend(capture.tables.remove(&name)),
            Step::Resume(state) => capture.tables.insert(state),
            Step::Reread | Step::Heal(_) => _ = capture.tables.take_doubt(&name),
            Step::Continue => {
                pending.push(name);
                phases.push(Phase::Loading);
            }
            Step::Start(phase) => {
                if matches!(phase, Phase::Loading) {
                    capture.tables.take_doubt(&name);
                }
                capture.tables.end_load(&name);
                capture.windows.discard(&name);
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
    for state in abandoned {
        load::abandon(&database.definition(&state)?, capture);
    }
    load::begin_reloads(reread, capture);
    load::begin_resends(resent, capture);
    capture.pending.clear();
    for (table, phase) in described.into_iter().zip(phases) {
        let mut state = TableState { phase, table };
        let definition = database.definition(&state)?;
        let mut is_first_load = matches!(state.phase, Phase::Waiting) && capture.will_load(&state);
        if is_first_load && needs_reconciling(database, &definition, capture)? {
            (state.phase, is_first_load) = (Phase::Loading, false);
        }
        let occupancy = if is_first_load { Occupancy::MustBeEmpty } else { Occupancy::Any };
        if healed.contains_key(&definition.name) {
            drop_if_outdated(database, &definition, capture)?;
        }
        capture.outlet.push(Event::Create(definition.clone(), occupancy));
        let update = capture.tables.set_departed(&definition.name, false);
        update.into_iter().for_each(|update| capture.stage(update));
        if let Some(update) = capture.tables.set_left(&definition.name, false) {
            capture.stage(update);
            if is_first_load {
                state.phase = load::replace_left_rows(&definition, capture);
            }
        }
        capture.pending.push(definition);
        capture.tables.insert(state);
    }
    capture.commit()?;
    for (name, (cause, is_partial)) in &healed {
        heal::announce(name, cause, *is_partial, capture);
    }

    let will_load = |name: &&_| capture.tables.get(name).is_some_and(|it| capture.will_load(it));
    let resumed = capture.tables.loads().map(|(name, _)| name).filter(|name| !will_load(name));
    let resumed = resumed.filter(|name| !capture.has_planned || healed.contains_key(name));
    load::announce(&Vec::from_iter(resumed.chain(pending.iter().filter(will_load))), capture);
    (capture.is_starting, capture.has_planned) = (false, true);
    Ok(())
}

/// Whether a database has a table for this first load that is ours, and is not as the load needs it:
/// one that an earlier plan made for another definition, or whose name has come back by itself.
fn needs_reconciling<D: Database>(
    database: &mut D,
    new: &Table,
    capture: &Capture<D::Table>,
) -> Result<bool> {
    let has_returned = capture.tables.has_departed(&new.name) && capture.heals();
    let planned = capture.tables.get(&new.name).map(|it| database.definition(it)).transpose()?;
    let is_outdated = planned.is_some_and(|planned| !planned.is_like(new));
    Ok(capture.start.target.is_database && (has_returned || is_outdated))
}

/// A trail's readers would put a healed table's rows in the one that they made for its old
/// definition. A row store sees to this itself, and rules may refuse a drop.
fn drop_if_outdated<D: Database>(
    database: &mut D,
    new: &Table,
    capture: &mut Capture<D::Table>,
) -> Result<()> {
    let TargetInfo { keeps_history, reconciles, .. } = capture.start.target;
    if let Some(state) = capture.tables.get(&new.name)
        && keeps_history
        && !reconciles
        && !capture.outlet.has_transform()
    {
        let old = database.definition(state)?;
        if !old.is_like(new) {
            capture.outlet.push(Event::Drop(old));
        }
    }
    Ok(())
}
