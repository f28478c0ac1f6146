//! The planner, which decides what becomes of each table. It is a pure function of the table
//! states, the tables that the source has and the user's options.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use afterimage_engine::inspection::{Findings, ProposedRun};
use afterimage_engine::{Load, Options};
use afterimage_model::{Error, Result, TableName, TableSelection};

use crate::doubt::Healing;
use crate::{Doubt, Phase, SourceTable, TableState, TableStates, gap};

/// A selected table, as the database finds it.
pub struct Discovered<T: SourceTable> {
    pub name: TableName,
    pub condition: Condition<T>,
}

impl<T: SourceTable> Discovered<T> {
    pub fn sound(name: TableName) -> Self {
        Self { name, condition: Condition::Sound }
    }
}

pub enum Condition<T: SourceTable> {
    /// Nothing is known against it.
    Sound,
    /// It is to be loaded, and is left as it is until a later plan.
    Deferred,
    /// The table that the pipeline knows by this name still exists, but can no longer be carried
    /// under any. Its rows stay at the target.
    Departed,
    /// It is discovered under another name, and the target was not told of a rename.
    Renamed,
    /// It is followed, but the log may lack some of its changes. If it cannot be healed and the
    /// user accepts that, it goes on in the state `resumed`, or with none from the next snapshot.
    Gap { cause: String, resumed: Option<TableState<T>> },
    /// It is followed, but has been altered in a way that only a reload can get past.
    Unfollowable(String),
}

/// The options that steer a plan.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub tables: &'a TableSelection,
    pub load: Load,
    pub reload: Option<&'a TableSelection>,
    pub accepts_gaps: bool,
    /// Whether this is the command's first plan, so that the states are an earlier command's.
    pub is_starting: bool,
    /// Whether the log goes on from a position. If not, every join point is void.
    pub has_position: bool,
    pub healing: Healing,
    /// The tables that the target asks to have reloaded, and why.
    pub out_of_step: Option<&'a BTreeMap<TableName, String>>,
}

impl<'a> Request<'a> {
    pub fn new(options: &'a Options, has_position: bool, healing: Healing) -> Self {
        let Options { tables, load, reload, accept_gap, .. } = options;
        Self {
            tables,
            load: *load,
            reload: reload.as_ref(),
            accepts_gaps: *accept_gap,
            is_starting: true,
            has_position,
            healing,
            out_of_step: None,
        }
    }

    pub fn reloads(&self, name: &TableName) -> bool {
        self.reload.is_some_and(|reload| reload.includes(name))
    }

    /// Whether a reload of this table would keep its join point, so that none of its changes is
    /// passed over. One that starts a run does not, as it must get past whatever stopped the last.
    pub fn rereads<T: SourceTable>(&self, state: &TableState<T>) -> bool {
        !self.is_starting && self.follows(state) && state.has_ordered_key()
    }

    fn out_of_step(&self, name: &TableName) -> Option<&String> {
        self.out_of_step?.get(name)
    }

    fn follows<T: SourceTable>(&self, state: &TableState<T>) -> bool {
        self.load != Load::Only && self.has_position && state.is_followed()
    }
}

/// A table that has no step goes on as it was.
pub(crate) struct Plan<T: SourceTable> {
    /// Tables that leave come first, and then the others in the order of their discovery.
    pub steps: Vec<(TableName, Step<T>)>,
    pub warnings: Vec<String>,
}

pub(crate) enum Step<T: SourceTable> {
    /// Stop carrying the table, and leave its rows at the target.
    Forget,
    /// Drop the table at the target.
    Drop,
    /// Describe the table anew, and include it in the next snapshot in this phase.
    Start(Phase<T::JoinPoint>),
    /// Describe it anew, and under `--load only` go on from where its load stopped.
    Continue,
    /// Go on following it, and load it again meanwhile.
    Reread,
    /// Load it again, or some of it, though nobody has asked.
    Heal(Doubt),
    /// Go on following it, in this state.
    Resume(TableState<T>),
}

/// For `afterimage check`: reports what the run's first plan would refuse or warn of.
pub fn check_plan<T: SourceTable>(
    discovered: Vec<Discovered<T>>,
    states: &TableStates<T>,
    run: &ProposedRun,
    findings: &mut Findings,
) -> Result<()> {
    let position = run.checkpoint.map(|checkpoint| checkpoint.read(&T::POSITION)).transpose()?;
    let request = Request::new(run.options, position.flatten().is_some(), healing(run));
    if let Some(plan) = findings.keep(plan(states, discovered, request)) {
        plan.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }
    Ok(())
}

fn healing(run: &ProposedRun) -> Healing {
    Healing::new(run.options.reloads_on_doubt, run.target_can_heal)
}

/// Fails, having decided nothing, if the options do not fit or a gap is not answered.
pub(crate) fn plan<T: SourceTable>(
    states: &TableStates<T>,
    discovered: Vec<Discovered<T>>,
    request: Request,
) -> Result<Plan<T>> {
    check_reload(states, &discovered, request)?;
    let mut plan = Plan { steps: Vec::new(), warnings: Vec::new() };
    let found: BTreeSet<_> = discovered.iter().map(|table| &table.name).collect();
    for (name, state) in states.iter().filter(|(name, _)| !found.contains(name)) {
        let step = plan.for_missing(name, state, states.is_incomplete(name), request);
        plan.steps.extend(step.map(|step| (name.clone(), step)));
    }
    let (mut first_error, mut stuck) = (None, Vec::new());
    for Discovered { name, condition } in discovered {
        match plan.for_present(&name, states, condition, request) {
            Ok(step) => plan.steps.extend(step.map(|step| (name, step))),
            Err(error) => {
                first_error.get_or_insert(error);
                stuck.push(name.to_string());
            }
        }
    }
    let Some(error) = first_error else { return Ok(plan) };
    // A reload of only some of them would be refused for the others.
    let reloaded = states.names().filter(|name| request.reloads(name)).map(TableName::to_string);
    let (others, all) = (stuck[1..].join(", "), Vec::from_iter(reloaded.chain(stuck)));
    let remedy = error.remedy().map(ToString::to_string).unwrap_or_default();
    let error = match others.is_empty() {
        true => error,
        false => error.followed_by(&format!("; nor can {others} go on")),
    };
    Err(match all.len() {
        1 => error,
        _ => error.fix(format!("{remedy}; name them all at once, as --reload {}", all.join(","))),
    })
}

/// `--reload --tables a` reads as "reload a", but would reload everything and stop carrying the
/// rest. So a reload may not shrink the selection.
fn check_reload<T: SourceTable>(
    states: &TableStates<T>,
    discovered: &[Discovered<T>],
    request: Request,
) -> Result<()> {
    let Some(reload) = request.reload else { return Ok(()) };
    let names = discovered.iter().map(|table| &table.name).chain(states.names());
    if let Some(pattern) = reload.unmatched(names) {
        return Err(Error::new(format!(
            "--reload {pattern} matches none of the pipeline's tables"
        ))
        .fix("check its spelling, and --tables"));
    }
    let Some(name) = states.names().find(|name| !request.tables.includes(name)) else {
        return Ok(());
    };
    Err(Error::new(format!("this --tables would also stop carrying {name}")).fix(
        "name the tables to load again after --reload; to stop carrying some, run without it first",
    ))
}

impl<T: SourceTable> Plan<T> {
    /// For a carried table that was not discovered.
    fn for_missing(
        &mut self,
        name: &TableName,
        state: &TableState<T>,
        is_loading: bool,
        request: Request,
    ) -> Option<Step<T>> {
        let follows_log = request.load != Load::Only;
        if !request.tables.includes(name) {
            Some(self.forget(name, "is no longer carried"))
        } else if state.awaits_load()
            || is_loading
            || request.out_of_step(name).is_some()
            || (follows_log && request.reloads(name))
        {
            // Its load would find no table, and the target must not keep a part of one.
            Some(Step::Drop)
        } else if request.follows(state) {
            // The log still holds its last changes, and then its end.
            None
        } else if !follows_log && !request.reloads(name) {
            None
        } else {
            // No log tells of its end, and what was missed in a gap is not applied.
            Some(self.forget(name, "is gone from the source"))
        }
    }

    fn for_present(
        &mut self,
        name: &TableName,
        states: &TableStates<T>,
        condition: Condition<T>,
        request: Request,
    ) -> Result<Option<Step<T>>> {
        let start = |phase| Ok(Some(Step::Start(phase)));
        let (state, is_loading) = (states.get(name), states.is_incomplete(name));
        let is_suspended = states.is_suspended(name);
        let is_sound = matches!(condition, Condition::Sound | Condition::Deferred) && !is_suspended;
        let heal = |cause: &str| Ok(Some(Step::Heal(Doubt::definition(cause))));
        let (may_heal, out_of_step) =
            (request.healing == Healing::Allowed, request.out_of_step(name));
        let sound = state.filter(|_| is_sound);
        match (state.map(|state| &state.phase), condition) {
            (None, Condition::Deferred | Condition::Departed | Condition::Renamed) => Ok(None),
            (Some(_), Condition::Renamed) if request.load != Load::Only => Ok(Some(Step::Drop)),
            (Some(_), Condition::Departed | Condition::Renamed) => {
                Ok(Some(self.forget(name, "is no longer carried")))
            }
            _ if request.reloads(name) => match sound.is_some_and(|it| request.rereads(it)) {
                true => Ok(Some(Step::Reread)),
                false => start(Phase::Loading),
            },
            _ if out_of_step.is_some() => out_of_step.map_or(Ok(None), |cause| heal(cause)),
            (Some(Phase::Waiting | Phase::Loading), Condition::Deferred) => Ok(None),
            (None | Some(Phase::Waiting), _) => start(Phase::Waiting),
            (Some(Phase::Loading), _) if is_loading && request.load == Load::Only => {
                Ok(Some(Step::Continue))
            }
            (Some(Phase::Loading), _) => start(Phase::Loading),
            // Only the log can bring the rows that it has sent up to those that it has not.
            _ if is_loading && !sound.is_some_and(|it| request.follows(it)) => {
                start(Phase::Loading)
            }
            _ if request.load == Load::Only => Ok(None),
            (Some(Phase::Copied), _) => {
                let cause = "it was copied by --load only, which kept no log of later changes";
                self.accept_gap(name, cause, request)?;
                start(Phase::Joining)
            }
            (Some(Phase::Joining), _) => {
                // The gap has grown since it was accepted, by all that was committed meanwhile.
                if request.is_starting {
                    self.accept_gap(
                        name,
                        "it was not yet followed when the last run ended",
                        request,
                    )?;
                }
                start(Phase::Joining)
            }
            (Some(Phase::Following(_)), Condition::Deferred) if request.has_position => Ok(None),
            (Some(Phase::Following(_)), _) if is_suspended => {
                Ok(states.due_doubt(name).cloned().map(Step::Heal))
            }
            (Some(Phase::Following(_)), _) if !request.has_position => start(Phase::Joining),
            (Some(Phase::Following(_)), Condition::Sound | Condition::Deferred) => {
                Ok(states.due_doubt(name).cloned().map(Step::Heal))
            }
            (_, Condition::Unfollowable(cause) | Condition::Gap { cause, .. }) if may_heal => {
                heal(&cause)
            }
            (_, Condition::Unfollowable(cause)) => Err(request.healing.unfollowable(name, &cause)),
            (Some(Phase::Following(_)), Condition::Gap { cause, resumed }) => {
                self.accept_gap(name, &cause, request)?;
                Ok(Some(resumed.map_or(Step::Start(Phase::Joining), Step::Resume)))
            }
        }
    }

    fn forget(&mut self, name: &TableName, why: &str) -> Step<T> {
        self.warnings.push(format!("{name} {why}; its rows stay at the target"));
        Step::Forget
    }

    fn accept_gap(&mut self, name: &TableName, cause: &str, request: Request) -> Result<()> {
        self.warnings.push(gap::accept(request.healing.gap(name, cause), request.accepts_gaps)?);
        Ok(())
    }
}
