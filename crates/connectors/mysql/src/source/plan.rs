//! Decides, from the checkpoint and the options, what becomes of the tables that a run starts with.

use afterimage_engine::{Load, Options, Outlet};
use afterimage_model::{Error, Event, Result, TableName};
use tracing::warn;

use super::state::{Phase, TableStates, Update};

/// `existing` is the selected tables that the source has now. One that it has lost stays, unless
/// it was to be loaded: the log still holds its changes, and then its end.
pub(super) fn plan(
    states: &mut TableStates,
    existing: &[TableName],
    options: &Options,
    outlet: &mut Outlet,
) -> Result<Vec<Update>> {
    check_reload(states, existing, options)?;
    let mut updates = Vec::new();
    for (name, state) in states.extract_if(.., |name, _| !options.tables.includes(name)) {
        warn!("{name} is no longer carried; its rows stay at the target");
        updates.push(state.deletion());
    }
    for (name, state) in states.iter_mut() {
        if options.reload.as_ref().is_some_and(|reload| reload.includes(name)) {
            state.phase = Phase::Loading;
            updates.push(state.update());
        } else if matches!(state.phase, Phase::Copied)
            && options.load != Load::Only
            && !options.accept_gap
        {
            return Err(Error::new(format!(
                "there is a gap: {name} was copied by --load only, which kept no place in the log"
            ))
            .fix(format!(
                "load it again with --reload {name}, or go on without what was missed with --accept-gap"
            )));
        }
    }
    updates.extend(drop_lost(states, existing, outlet));
    Ok(updates)
}

/// Drops the tables that are gone before they could be loaded.
pub(super) fn drop_lost(
    states: &mut TableStates,
    existing: &[TableName],
    outlet: &mut Outlet,
) -> Vec<Update> {
    let lost = states.extract_if(.., |name, state| state.needs_load() && !existing.contains(name));
    lost.map(|(_, state)| {
        outlet.push(Event::Drop(state.definition()));
        state.deletion()
    })
    .collect()
}

fn check_reload(states: &TableStates, existing: &[TableName], options: &Options) -> Result<()> {
    let Some(reload) = &options.reload else { return Ok(()) };
    if let Some(pattern) = reload.unmatched(existing.iter().chain(states.keys())) {
        return Err(Error::new(format!(
            "--reload {pattern} matches none of the pipeline's tables"
        ))
        .fix("check its spelling, and --tables"));
    }
    let Some(name) = states.keys().find(|name| !options.tables.includes(name)) else {
        return Ok(());
    };
    Err(Error::new(format!("this --tables would also stop carrying {name}")).fix(
        "name the tables to load again after --reload; to stop carrying some, run without it first",
    ))
}
