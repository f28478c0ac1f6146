//! Decides, from the checkpoint and the catalogue, what becomes of each table. No I/O.

use afterimage_engine::{Load, Options};
use afterimage_model::{Error, Result, TableName};
use tracing::warn;

use super::catalog::SourceTable;
use super::publication::Entries;
use super::state::{Phase, TableState, TableStates, Update};

/// Brings `states` in line with the selected `tables`, and returns the updates that record it.
/// `existing` is every table of the database.
pub(super) fn plan(
    states: &mut TableStates,
    tables: &[SourceTable],
    existing: &[(u32, TableName, bool)],
    entries: &Entries,
    options: &Options,
) -> Result<Vec<Update>> {
    let names = tables.iter().map(|table| &table.name);
    if let Some(pattern) = options.reload.as_ref().and_then(|reload| reload.unmatched(names)) {
        return Err(Error::new(format!(
            "--reload {pattern} matches none of the pipeline's tables"
        )));
    }
    if options.reload.is_some()
        && let Some(name) = states.keys().find(|name| !options.tables.includes(name))
    {
        return Err(Error::new(format!("this --tables would also stop carrying {name}"))
            .fix("name the tables to load again after --reload; to stop carrying some, run without it first"));
    }
    let mut updates = Vec::new();
    // A table that was dropped stays, because the log may still hold changes to it.
    states.retain(|name, state| {
        let is_renamed = existing.iter().any(|(oid, now, _)| *oid == state.oid && now != name);
        let is_selected = tables.iter().any(|table| table.name == *name);
        let was_dropped = !is_renamed && !state.needs_load() && options.tables.includes(name);
        if !is_selected && !was_dropped {
            warn!("{name} is no longer carried; its rows stay at the target");
            updates.push(state.deletion());
        }
        is_selected || was_dropped
    });
    for table in tables {
        let is_reloaded =
            options.reload.as_ref().is_some_and(|reload| reload.includes(&table.name));
        let state = match states.get(&table.name) {
            _ if is_reloaded => table.state(Phase::Loading),
            None => table.state(Phase::Waiting),
            Some(state) if state.needs_load() => table.state(state.phase),
            Some(_) if options.load == Load::Only => continue,
            Some(state) => match gap(state, table.oid, entries) {
                None => continue,
                Some(gap) if !options.accept_gap => return Err(gap),
                Some(gap) => {
                    warn!("{}; going on, as --accept-gap allows", gap.message());
                    match state.gap {
                        Some(_) => TableState { gap: None, ..state.clone() },
                        None => table.state(Phase::Following { snapshot: Default::default() }),
                    }
                }
            },
        };
        updates.push(state.update());
        states.insert(table.name.clone(), state);
    }
    Ok(updates)
}

/// Why a loaded table may have changed without the log saying so. `oid` goes by its name now.
pub(super) fn gap(state: &TableState, oid: u32, entries: &Entries) -> Option<Error> {
    let why = if let Some(why) = &state.gap {
        why
    } else if state.phase == Phase::Copied {
        "was copied by --load only, which kept no log of later changes"
    } else if state.oid != oid {
        "was replaced by another table of that name"
    } else if state.publication_entry != 0 && entries.get(&oid) != Some(&state.publication_entry) {
        "was unpublished for a time"
    } else {
        return None;
    };
    Some(gap_in(&state.name(), why))
}

pub(super) fn gap_in(name: &TableName, why: &str) -> Error {
    Error::new(format!("there is a gap: {name} {why}")).fix(format!(
        "load it again with --reload {name}, or go on without what was missed with --accept-gap"
    ))
}
