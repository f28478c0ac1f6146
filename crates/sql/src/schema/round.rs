//! One pass over the tables that the pipeline made, which gives each the parts that it should have.
//!
//! Each step is a transaction of its own, with its entry in the ledger. It starts from the target's
//! catalog, so a part that is gone is made again, and one that a crash left unrecorded is adopted.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use afterimage_model::{Change, Error, ErrorKind, Result, TableName, TableSelection};
use afterimage_schema::{Omission, Prerequisite, TableSchema};
use jiff::Timestamp;
use tracing::{info, warn};

use super::ledger::{Built, Ledger, Pause};
use super::plan::Plan;
use super::table_plan::TablePlan;
use super::{Difference, Part, PartKind, SchemaDialect, UNKNOWN_TYPE};
use crate::definition::SentDefinition;
use crate::owners::Owners;
use crate::{Database, Dialect, Statement};

const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// The type of an enum's column while changes arrive with a label that the source no longer has.
const ANY_LABEL: &str = "varchar(760)";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion<'a> {
    /// What has failed lately is left for later.
    Routine,
    /// The run is ending, so everything is tried.
    Last,
    /// As `Last`, and the parts that would interfere with the pipeline are made too.
    Takeover,
    /// A load is unfinished or a row was refused, so nothing is made that could refuse one.
    Permissive,
    /// A change was refused, and this kind of part of this table is to make way.
    Loosen(&'a TableName, PartKind, &'a Change),
}

/// Why a part could not be made or removed.
pub(super) struct Failure {
    pub error: Error,
    pub count: u32,
    next_try: Instant,
}

/// By the table's name at the target.
pub(super) type Failures = HashMap<(TableName, Part), Failure>;

pub(super) struct Round<'a, D: Database> {
    pub database: &'a mut D,
    pub dialect: &'a D::SchemaDialect,
    pub plan: &'a Plan,
    pub owners: &'a Owners,
    pub ledger: &'a Ledger,
    pub failures: &'a mut Failures,
    pub occasion: Occasion<'a>,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub has_changed: bool,
    /// Whether something is left that a later round may do.
    pub is_unfinished: bool,
    /// The tables whose columns are not yet those of the source's catalog.
    pub out_of_step: Vec<TableName>,
    /// The prerequisites that the target has refused.
    pub omissions: Vec<Omission>,
}

struct Work {
    current: TableSchema,
    built: Built,
    wanted: Vec<Part>,
}

pub(super) fn wait_after(failures: u32) -> Duration {
    FIRST_WAIT.saturating_mul(1 << failures.min(16)).min(LONGEST_WAIT)
}

pub(super) fn read_tables<D: Database>(
    database: &mut D,
    names: impl IntoIterator<Item = TableName>,
) -> Result<Vec<TableSchema>> {
    Ok(database.read_schema(&TableSelection::exactly(names.into_iter().collect()))?.tables)
}

/// Returns whether it was missing.
pub(super) fn make_prerequisite(database: &mut impl Database, it: &Prerequisite) -> Result<bool> {
    if database.first_row(&Statement::new(it.probe.clone()), &[])?.is_some() {
        return Ok(false);
    }
    database.try_ddl(std::slice::from_ref(&it.statement)).map(|()| true)
}

/// The recorded parts that the table has, and the planned ones that it has with no record.
pub(super) fn present_parts<D: Dialect>(
    current: &TableSchema,
    recorded: &[Part],
    plan: Option<&TablePlan>,
) -> Vec<Part> {
    let is_there = |part: &&Part| part.is_in(current, D::qualified);
    let mut parts = Vec::from_iter(recorded.iter().filter(is_there).cloned());
    let required = current.columns.iter().filter(|it| !it.column.nullable);
    let required = required.map(|it| Part::new(PartKind::NotNull, &it.column.name, ""));
    // A column that only the target has is the user's.
    let required = required.filter(|it| plan.is_some_and(|plan| plan.column(&it.name).is_some()));
    let usual =
        plan.iter().flat_map(|plan| &plan.columns).filter(|it| current.column(&it.name).is_some());
    let usual = usual.map(|it| Part::new(PartKind::Type, &it.name, &it.usual));
    // Setting one of these again does no harm, and it may not be what the plan says.
    let is_set_again = |kind| {
        matches!(
            kind,
            PartKind::Type | PartKind::Default | PartKind::Comment | PartKind::TableComment
        )
    };
    let planned = plan.iter().flat_map(|plan| &plan.parts).filter(is_there);
    for part in required.chain(usual).chain(planned.filter(|it| !is_set_again(it.kind)).cloned()) {
        if !parts.iter().any(|it| it.is(&part)) {
            parts.push(part);
        }
    }
    parts
}

impl<D: Database> Round<'_, D> {
    pub fn run(mut self) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        self.make_prerequisites(&mut outcome)?;
        let mut ledger = self.ledger.read_all(self.database)?;
        let own = self.owners.tables().filter(|it| {
            self.owners.is_created_by_pipeline(it) && self.owners.storage(it).is_none()
        });
        let mut tables = BTreeMap::new();
        for current in read_tables(self.database, own.cloned())? {
            let name = current.name.clone();
            let recorded = ledger.remove(&name).unwrap_or_default();
            tables.insert(name, self.work(current, recorded, &mut outcome)?);
        }
        self.failures.retain(|(table, part), _| {
            tables
                .get(table)
                .is_some_and(|it| it.wanted.contains(part) != it.built.parts.contains(part))
                || !matches!(self.occasion, Occasion::Routine | Occasion::Last | Occasion::Takeover)
        });

        // A foreign key must be out of the way while what it rests on changes, and comes last.
        let unsettled = unsettled_columns(&tables);
        let can_stay = |table: &TableName, work: &Work, part: &Part| {
            let ends = part
                .parent
                .iter()
                .map(|(parent, columns)| (parent, columns))
                .chain([(table, &part.columns)]);
            let mut ends = ends.flat_map(|(table, columns)| {
                columns.iter().map(move |it| (table.clone(), it.clone()))
            });
            work.wanted.contains(part) && !ends.any(|it| unsettled.contains(&it))
        };
        let is_key = |part: &&Part| part.kind == PartKind::ForeignKey;
        for (name, work) in &mut tables {
            let kept = work.built.parts.iter().filter(|it| !is_key(it) || can_stay(name, work, it));
            outcome.has_changed |= self.change(work, Vec::from_iter(kept.cloned()))?;
        }
        for work in tables.values_mut() {
            let parts = work
                .wanted
                .iter()
                .filter(|it| !is_key(it))
                .chain(work.built.parts.iter().filter(is_key));
            outcome.has_changed |= self.change(work, Vec::from_iter(parts.cloned()))?;
        }
        for work in tables.values_mut() {
            let parts = work
                .built
                .parts
                .iter()
                .filter(|it| !is_key(it))
                .chain(work.wanted.iter().filter(is_key));
            outcome.has_changed |= self.change(work, Vec::from_iter(parts.cloned()))?;
        }
        outcome.is_unfinished |= !self.failures.is_empty() || !outcome.out_of_step.is_empty();
        Ok(outcome)
    }

    fn make_prerequisites(&mut self, outcome: &mut Outcome) -> Result<()> {
        for prerequisite in &self.plan.prerequisites {
            self.database.begin()?;
            let made = make_prerequisite(self.database, prerequisite);
            self.database.commit()?;
            match made {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    outcome.omissions.push(Omission::new(&prerequisite.label, error.message()))
                }
                Ok(is_new) => outcome.has_changed |= is_new,
            }
        }
        Ok(())
    }

    fn work(
        &mut self,
        current: TableSchema,
        recorded: Built,
        outcome: &mut Outcome,
    ) -> Result<Work> {
        let name = &current.name;
        let plan = self.owners.of(name).and_then(|source| self.plan.tables.get(source));
        let parts = present_parts::<D::Dialect>(&current, &recorded.parts, plan);
        let mut built = Built { parts, ..recorded };
        let sent = self.owners.sent(name).cloned().unwrap_or_default();
        if plan.is_some_and(|plan| !is_in_step(plan, &sent)) {
            outcome.out_of_step.push(name.clone());
        }
        let wanted = match (self.occasion, plan) {
            (Occasion::Loosen(table, kind, change), _) if table == name => {
                let recent = built.pause.filter(|it| it.until + LONGEST_WAIT > Timestamp::now());
                let count = recent.map_or(1, |it| it.count + 1);
                built.pause = Some(Pause { until: Timestamp::now() + wait_after(count), count });
                loosened::<D::SchemaDialect>(&current, &built.parts, kind, change)
            }
            (Occasion::Loosen(..), _) | (_, None) => built.parts.clone(),
            (Occasion::Routine, _) if built.is_paused() => {
                outcome.is_unfinished = true;
                built.parts.clone()
            }
            (_, Some(plan)) if is_in_step(plan, &sent) => self.wanted(plan, &sent, &built, outcome),
            // A part may be of a column that has yet to come, go or be renamed. A new label or partition
            // is needed all the same.
            (_, Some(plan)) => {
                let wanted = self.wanted(plan, &sent, &built, outcome).into_iter();
                let mut parts = built.parts.clone();
                for part in
                    wanted.filter(|it| matches!(it.kind, PartKind::Type | PartKind::Partition))
                {
                    match parts.iter_mut().find(|it| it.is(&part)) {
                        Some(earlier) => *earlier = part,
                        None => parts.extend((part.kind == PartKind::Partition).then_some(part)),
                    }
                }
                parts
            }
        };
        Ok(Work { current, built, wanted })
    }

    fn wanted(
        &mut self,
        plan: &TablePlan,
        sent: &SentDefinition,
        built: &Built,
        outcome: &mut Outcome,
    ) -> Vec<Part> {
        let holds_back_active =
            self.occasion != Occasion::Takeover && !self.database.writes_as_replica();
        let is_permissive = self.occasion == Occasion::Permissive;
        let (stays_loose, mut wanted) = (is_permissive && built.is_paused(), Vec::new());
        for part in &plan.parts {
            let earlier = built.parts.iter().find(|it| it.is(part));
            let column = plan.column(&part.name).filter(|_| part.kind == PartKind::Type);
            // The changes that are still to come may be of the column's former type.
            let is_ahead = column.is_some_and(|it| {
                it.is_carried && !it.is_forced && sent.columns.get(&it.name) != Some(&it.sent_type)
            });
            let lacks_parent = part.parent.as_ref().is_some_and(|(parent, _)| {
                part.kind == PartKind::ForeignKey && self.owners.of(parent).is_none()
            });
            let restricts = !part.kind.is_early()
                || part.kind == PartKind::NotNull
                || (part.kind == PartKind::Partitioning && earlier.is_none());
            if earlier == Some(part) {
                wanted.push(part.clone());
            } else if is_ahead || (stays_loose && earlier.is_some_and(|it| it.sql == ANY_LABEL)) {
                wanted.extend(earlier.cloned());
            } else if lacks_parent || (is_permissive && restricts) {
                outcome.is_unfinished = true;
            } else if !(part.kind.is_active() && holds_back_active) {
                wanted.push(part.clone());
            }
        }
        // What makes room for the rows that had no partition stays until those are gone.
        let is_spare =
            |it: &&Part| it.kind == PartKind::Partition && !wanted.iter().any(|part| part.is(it));

        let spare =
            Vec::from_iter(built.parts.iter().filter(|_| stays_loose).filter(is_spare).cloned());
        wanted.extend(spare);
        wanted
    }

    /// Tries all of the differences together, and if that fails each alone. Returns whether any was made.
    fn change(&mut self, work: &mut Work, parts: Vec<Part>) -> Result<bool> {
        let table = work.current.name.clone();
        let is_due = |part: &&Part| {
            let failure = self.failures.get(&(table.clone(), (*part).clone()));
            self.occasion != Occasion::Routine
                || failure.is_none_or(|it| it.next_try <= Instant::now())
        };
        let difference = Difference::between(&work.built.parts, &parts);
        let is_replaced = |part: &&Part| difference.added.iter().any(|it| it.is(part));
        let removals = difference.removed.iter().copied().filter(|it| !is_replaced(it));
        let steps =
            removals.map(|it| (it, false)).chain(difference.added.iter().map(|&it| (it, true)));
        let steps = Vec::from_iter(
            steps.filter(|(it, _)| is_due(it)).map(|(it, is_added)| (it.clone(), is_added)),
        );
        if steps.is_empty() {
            return Ok(false);
        }
        if steps.len() > 1 && self.attempt(work, &steps)?.is_ok() {
            return Ok(true);
        }
        let mut has_changed = false;
        // A generated column that is missing is added with all of its parts.
        let is_new =
            |part: &Part| part.kind.is_of_column() && work.current.column(&part.name).is_none();
        let mut groups = Vec::<Vec<(Part, bool)>>::new();
        for step in steps {
            match groups
                .iter_mut()
                .find(|it| is_new(&step.0) && is_new(&it[0].0) && it[0].0.name == step.0.name)
            {
                Some(group) => group.push(step),
                None => groups.push(vec![step]),
            }
        }
        for group in groups {
            let Err(error) = self.attempt(work, &group)? else {
                has_changed = true;
                continue;
            };
            for key in group.into_iter().map(|(part, _)| (table.clone(), part)) {
                let count = self.failures.get(&key).map_or(0, |it| it.count);
                let (error, next_try) = (error.clone(), Instant::now() + wait_after(count));
                self.failures.insert(key, Failure { error, count: count + 1, next_try });
            }
        }
        Ok(has_changed)
    }

    /// Each step is a part, and whether it is to be there. The inner error is the target's refusal.
    fn attempt(&mut self, work: &mut Work, steps: &[(Part, bool)]) -> Result<Result<()>> {
        let (table, began) = (work.current.name.clone(), Instant::now());
        let mut built = work.built.clone();
        for (part, is_added) in steps {
            let place = built.parts.iter().position(|it| it.is(part));
            let place = place.map_or(built.parts.len()..built.parts.len(), |at| at..at + 1);
            built.parts.splice(place, is_added.then(|| part.clone()));
        }
        self.database.begin()?;
        let made = self
            .dialect
            .alter_table(&work.current, &work.built.parts, &built.parts)
            .and_then(|statements| {
                let prelude = D::SchemaDialect::PRELUDE.iter().map(|&sql| sql.to_owned());
                self.database.try_ddl(&Vec::from_iter(prelude.chain(statements)))
            });
        match made {
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => self.database.rollback()?,
            Ok(()) => {
                self.ledger.write(self.database, &table, Some(&built))?;
                self.database.commit()?;
                self.report(&table, &work.built.parts, steps, began);
                steps
                    .iter()
                    .for_each(|(part, _)| _ = self.failures.remove(&(table.clone(), part.clone())));
                work.built = built;
            }
        }
        // The next statements may depend on it, and where DDL commits a failure may have done a part.
        let has_new_columns = steps.iter().any(|(it, _)| it.kind.is_of_column());
        if D::SchemaDialect::REMAKES_TABLES || has_new_columns || (D::DDL_COMMITS && made.is_err())
        {
            work.current =
                read_tables(self.database, [table])?.pop().unwrap_or_else(|| work.current.clone());
        }
        Ok(made)
    }

    fn report(&self, table: &TableName, before: &[Part], steps: &[(Part, bool)], began: Instant) {
        let plan = self.owners.of(table).and_then(|source| self.plan.tables.get(source));
        for (part, _) in
            steps.iter().filter(|(it, is_added)| *is_added && it.kind == PartKind::Type)
        {
            let was = before.iter().find(|it| it.is(part)).map_or(UNKNOWN_TYPE, |it| &it.sql);
            if plan.and_then(|it| it.column(&part.name)).is_some_and(|it| it.is_forced)
                && was != UNKNOWN_TYPE
            {
                warn!(
                    "the target has converted {table}.{} from {was} to {}; `afterimage verify` shows \
                     whether that has changed a value",
                    part.name, part.sql
                );
            }
        }
        let list = |wanted: bool| {
            let parts = steps.iter().filter(|(_, is_added)| *is_added == wanted);
            Vec::from_iter(parts.map(|(it, _)| it.kind.name_alone(&it.name))).join(", ")
        };
        for (verb, parts) in [("no longer has", list(false)), ("now has", list(true))] {
            if !parts.is_empty() {
                info!("{table} {verb} {parts} ({:.1} s)", began.elapsed().as_secs_f64());
            }
        }
    }
}

/// The parts, so changed that those of this kind do not refuse the change.
fn loosened<S: SchemaDialect>(
    table: &TableSchema,
    parts: &[Part],
    kind: PartKind,
    change: &Change,
) -> Vec<Part> {
    let lacks_label = |name: &str| {
        let value = change.table.position_of(name).and_then(|at| change.after.get(at).value());
        value.zip(table.column(name)).is_some_and(|(value, column)| {
            let lacks =
                |all: &[String], one: &str| !all.is_empty() && all.iter().all(|it| it != one);
            lacks(&column.labels, value)
                || value.split_terminator(',').any(|it| lacks(&column.members, it))
        })
    };
    let loosen = |part: &Part| match part.kind {
        PartKind::Type if kind == part.kind && lacks_label(&part.name) => {
            Some(Part { sql: ANY_LABEL.to_owned(), ..part.clone() })
        }
        PartKind::Type => Some(part.clone()),
        PartKind::NotNull if table.key().contains(&part.name) => Some(part.clone()),
        _ => (part.kind != kind).then(|| part.clone()),
    };
    match kind {
        PartKind::Partition => [parts, &S::spare_partitions(table)].concat(),
        _ => parts.iter().filter_map(loosen).collect(),
    }
}

/// Whether the changes that have arrived have the columns that the source's catalog has.
fn is_in_step(plan: &TablePlan, sent: &SentDefinition) -> bool {
    let mut carried = plan.columns.iter().filter(|it| it.is_carried);
    carried.all(|it| sent.columns.contains_key(&it.name))
        && sent.columns.keys().all(|name| plan.column(name).is_some())
}

/// The columns that are about to get another type, or to lose a unique index.
fn unsettled_columns(tables: &BTreeMap<TableName, Work>) -> Vec<(TableName, String)> {
    let mut columns = Vec::new();
    for (name, work) in tables {
        let leaving = work.built.parts.iter().filter(|it| !work.wanted.contains(it));
        for part in leaving.filter(|it| matches!(it.kind, PartKind::Type | PartKind::Unique)) {
            columns.extend(part.columns.iter().map(|column| (name.clone(), column.clone())));
        }
    }
    columns
}

impl Failure {
    /// Whether the target can never have the part as it is, so that it counts as not carried. Otherwise
    /// the rows, or a missing privilege, are in the way.
    pub fn is_refusal(&self, part: &Part) -> bool {
        match self.error.kind() {
            ErrorKind::Rejected => part.kind == PartKind::Default,
            ErrorKind::Denied => false,
            _ => true,
        }
    }
}
