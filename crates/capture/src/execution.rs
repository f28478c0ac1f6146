//! Carries out a [plan](crate::plan): changes the tables' states, and tells the target.

use std::collections::BTreeMap;

use afterimage_engine::TargetInfo;
use afterimage_model::{Event, Occupancy, Result, Table, TableName};
use tracing::{info, warn};

use crate::heal::{self, Cure};
use crate::load::{self, Part};
use crate::plan::{Step, plan};
use crate::{Capture, Database, Phase, SourceTable, TableState};

/// What is left to do once the steps have changed the tables' states.
struct Work<T: SourceTable> {
    /// The tables to describe and then load, each with its phase.
    started: Vec<(TableName, Phase<T::JoinPoint>)>,
    dropped: Vec<TableState<T>>,
    /// Those that are no longer carried, and whose loads had not ended.
    abandoned: Vec<TableState<T>>,
    reread: Vec<Part>,
    resent: Vec<Part>,
    /// Each with its cause, and whether only a part of it is read.
    healed: BTreeMap<TableName, (String, bool)>,
}

/// Makes a plan and has the target commit it. The tables that need a snapshot are left pending.
pub(crate) fn commit_plan<D: Database>(
    database: &mut D,
    capture: &mut Capture<D::Table>,
) -> Result<()> {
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

    let (started, dropped, abandoned, reread, resent, healed) = Default::default();
    let mut work = Work { started, dropped, abandoned, reread, resent, healed };
    for (name, step) in plan.steps {
        work.take_step(name, step, database, capture)?;
    }
    let (pending, phases): (Vec<_>, Vec<_>) = work.started.into_iter().unzip();
    if pending.is_empty() && capture.is_starting && !capture.follows_log() {
        warn!("every table has been loaded before; --reload copies them again");
    }

    let described = database.describe(&pending, capture)?;
    crate::outbox::check_names(database, &described, capture)?;
    for state in work.dropped {
        info!("{} is gone from the source", state.name());
        capture.outlet.push(Event::Drop(database.definition(&state)?));
    }
    for state in work.abandoned {
        load::abandon(&database.definition(&state)?, capture);
    }
    load::begin_reloads(work.reread, capture);
    load::begin_resends(work.resent, capture);
    capture.pending.clear();
    for (table, phase) in described.into_iter().zip(phases) {
        let is_healed = work.healed.contains_key(&table.name());
        create_at_target(TableState { phase, table }, is_healed, database, capture)?;
    }
    capture.commit()?;

    for (name, (cause, is_partial)) in &work.healed {
        heal::announce(name, cause, *is_partial, capture);
    }
    let will_load = |name: &&_| capture.tables.get(name).is_some_and(|it| capture.will_load(it));
    let resumed = capture.tables.loads().map(|(name, _)| name).filter(|name| !will_load(name));
    let resumed = resumed.filter(|name| !capture.has_planned || work.healed.contains_key(name));
    load::announce(&Vec::from_iter(resumed.chain(pending.iter().filter(will_load))), capture);
    (capture.is_starting, capture.has_planned) = (false, true);
    Ok(())
}

impl<T: SourceTable> Work<T> {
    fn take_step<D: Database<Table = T>>(
        &mut self,
        name: TableName,
        step: Step<T>,
        database: &mut D,
        capture: &mut Capture<T>,
    ) -> Result<()> {
        capture.out_of_step.remove(&name);
        match step {
            Step::Forget => self.forget(&name, capture),
            Step::Drop => {
                warn_of_gap_in_past(&name, capture);
                self.dropped.extend(capture.tables.remove(&name));
            }
            Step::Resume(state) => capture.tables.insert(state),
            Step::Continue => self.started.push((name, Phase::Loading)),
            Step::Start(phase) => self.start(name, phase, capture),
            Step::Heal(doubt) => {
                let cure = heal::choose(database, &name, &doubt, capture)?;
                self.healed.insert(name.clone(), (doubt.cause, cure.is_partial()));
                capture.tables.take_doubt(&name);
                match cure {
                    Cure::Reread(table, slice) => self.reread.push((table, slice)),
                    Cure::Resend(table, slice) => self.resent.push((table, slice)),
                    Cure::Restart => self.start(name, Phase::Loading, capture),
                }
            }
            Step::Reread => {
                capture.tables.take_doubt(&name);
                let Some(state) = capture.tables.get(&name) else { return Ok(()) };
                let (definition, target) = (database.definition(state)?, &capture.start.target);
                match load::is_resumable(&state.table, &definition, capture.outlet, target)? {
                    true => self.reread.push((definition, None)),
                    false => self.start(name, Phase::Loading, capture),
                }
            }
        }
        Ok(())
    }

    /// Stops carrying a table, whose rows stay at the target.
    fn forget(&mut self, name: &TableName, capture: &mut Capture<T>) {
        let was_loading = capture.tables.is_loading(name);
        let state = capture.tables.remove(name);
        let has_rows = state.as_ref().is_some_and(|it| !matches!(it.phase, Phase::Waiting));
        let has_departed = capture.start.options.tables.includes(name);
        capture.staged.extend(capture.tables.left.set(name, has_rows));
        capture.staged.extend(capture.tables.departed.set(name, has_departed));
        self.abandoned.extend(state.filter(|_| was_loading));
    }

    fn start(&mut self, name: TableName, phase: Phase<T::JoinPoint>, capture: &mut Capture<T>) {
        if matches!(phase, Phase::Loading) {
            warn_of_gap_in_past(&name, capture);
            capture.tables.take_doubt(&name);
        }
        capture.tables.end_load(&name);
        capture.windows.discard(&name);
        match capture.tables.edit(&name) {
            Some(state) => state.phase = phase.clone(),
            None if capture.start.is_new && capture.is_starting => {}
            None => info!("{name} is new"),
        }
        self.started.push((name, phase));
    }
}

/// For a table that loses its place in the log. A load makes up for that in a mirror, but not in a history.
fn warn_of_gap_in_past<T: SourceTable>(name: &TableName, capture: &Capture<T>) {
    if capture.tables.get(name).is_some_and(TableState::is_followed)
        && capture.outlet.keeps_every_change(name)
    {
        warn!(
            "the history or log of {name} has a gap: any changes that were still to be delivered are passed over"
        );
    }
}

/// Sends the definition of a table that has just been described, and leaves the table pending.
fn create_at_target<D: Database>(
    mut state: TableState<D::Table>,
    is_healed: bool,
    database: &mut D,
    capture: &mut Capture<D::Table>,
) -> Result<()> {
    let definition = database.definition(&state)?;
    let mut is_first_load = matches!(state.phase, Phase::Waiting) && capture.will_load(&state);
    if is_first_load && needs_reconciling(database, &definition, capture)? {
        (state.phase, is_first_load) = (Phase::Loading, false);
    }
    let occupancy = if is_first_load { Occupancy::MustBeEmpty } else { Occupancy::Any };
    if is_healed {
        drop_if_outdated(database, &definition, capture)?;
    }
    capture.outlet.push(Event::Create(definition.clone(), occupancy));
    if is_first_load && capture.tables.left.contains(&definition.name) {
        state.phase = load::replace_left_rows(&definition, capture);
    }
    capture.staged.extend(capture.tables.departed.set(&definition.name, false));
    capture.staged.extend(capture.tables.left.set(&definition.name, false));
    capture.pending.push(definition);
    capture.tables.insert(state);
    Ok(())
}

/// Whether a database has a table for this first load that is ours, and is not as the load needs it:
/// one that an earlier plan made for another definition, or whose name has come back by itself.
fn needs_reconciling<D: Database>(
    database: &mut D,
    new: &Table,
    capture: &Capture<D::Table>,
) -> Result<bool> {
    let has_returned = capture.tables.departed.contains(&new.name) && capture.heals();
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
