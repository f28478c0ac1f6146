//! Decides when the schema is looked at, and tells the user what it lacks.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use afterimage_engine::Checkpoint;
use afterimage_engine::schema::{SourceCatalog, Urgency};
use afterimage_model::{Cell, Change, Column, Error, ErrorKind, Remedy, Result, TableName, Type};
use afterimage_schema::{Omission, Schema};
use tracing::{info, warn};

use super::ledger::{Ledger, POLICY};
use super::plan::Plan;
use super::policy::CopyPolicy;
use super::round::{Failures, Occasion, Outcome, Round};
use super::{PartKind, SchemaDialect, script};
use crate::Database;
use crate::checkpoint::CheckpointTable;
use crate::owners::Owners;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);
/// The writer spends at most one part in so many of its time on reading the source's catalog.
const IDLE_RATIO: u32 = 50;
/// The rows of a table that is catching up may break a constraint for a while.
const FAILURES_BEFORE_WARNING: u32 = 4;

/// It does nothing until it has a source, and settings that ask for the whole schema.
#[derive(Default)]
pub(crate) struct Keeper {
    pub(super) source: Option<Box<dyn SourceCatalog>>,
    pub(super) checkpoint: Option<CheckpointTable>,
    pub(super) policy: CopyPolicy,
    is_policy_stored: bool,
    pub(super) plan: Plan,
    /// Whether the plan was made since the events that are being applied were read.
    pub(super) is_plan_fresh: bool,
    /// Whether the last round left nothing to do for this plan.
    pub(super) is_settled: bool,
    pub(super) failures: Failures,
    next_round: Option<Instant>,
    warnings: HashSet<String>,
}

impl Keeper {
    pub fn attach(&mut self, source: Box<dyn SourceCatalog>, checkpoint: CheckpointTable) {
        (self.source, self.checkpoint) = (Some(source), Some(checkpoint));
    }

    /// `given` has the command's settings, and `entries` those that are stored.
    pub fn resume(
        &mut self,
        given: &afterimage_settings::Settings,
        entries: &Checkpoint,
    ) -> Result<()> {
        let stored = entries.read(&POLICY)?;
        self.policy = CopyPolicy::new(given)?.with_stored(stored.clone())?;
        self.is_policy_stored = self.policy == stored.unwrap_or_default();
        self.next_round = Some(Instant::now() + SHORTEST_INTERVAL);
        if self.policy.is_full() && self.source.is_none() && given.is_given(&super::SCHEMA) {
            return Err(Error::usage("copy.schema=full needs a database as the source")
                .fix("leave it out, and make the indexes and constraints at the target yourself"));
        }
        Ok(())
    }

    /// Adds the settings to the open transaction, if they are not stored yet.
    pub fn store_policy(&mut self, database: &mut impl Database) -> Result<()> {
        match self.ledger().filter(|_| !std::mem::replace(&mut self.is_policy_stored, true)) {
            Some(ledger) => ledger.write_policy(database, &self.policy),
            None => Ok(()),
        }
    }

    pub(super) fn ledger(&self) -> Option<Ledger> {
        self.checkpoint.as_ref().map(|it| Ledger(it.entries.clone()))
    }

    /// The ledger, if the schema is to be kept.
    pub(super) fn active_ledger(&self) -> Option<Ledger> {
        self.ledger().filter(|_| self.policy.is_full())
    }

    pub fn begin_events(&mut self) {
        self.is_plan_fresh = false;
    }

    pub(super) fn read_source(&mut self) -> Result<Schema> {
        self.source.as_mut().ok_or_else(|| Error::usage("the source is no database"))?.schema()
    }

    pub(super) fn make_plan<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
        schema: &Schema,
    ) -> Result<()> {
        let dialect = database.schema_dialect()?;
        let name_of = |name: &TableName| {
            owners.table_of(name).cloned().unwrap_or_else(|| database.target_name(name))
        };
        let plan = Plan::new(&dialect, schema, &self.policy, &name_of)?;
        self.is_settled &= plan == self.plan;
        (self.plan, self.is_plan_fresh) = (plan, true);
        Ok(())
    }

    pub(super) fn replan<D: Database>(&mut self, database: &mut D, owners: &Owners) -> Result<()> {
        let schema = self.read_source()?;
        self.make_plan(database, owners, &schema)
    }

    pub fn script<D: Database>(&mut self, database: &mut D, owners: &Owners) -> Result<String> {
        self.replan(database, owners)?;
        script::write(&database.schema_dialect()?, &self.plan)
    }

    /// Call it between transactions. Returns whether a table may have changed.
    pub fn follow<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
        urgency: Urgency,
    ) -> Result<bool> {
        let began = Instant::now();
        let is_due = urgency == Urgency::Now || self.next_round.is_some_and(|at| at <= began);
        if !is_due || self.active_ledger().is_none() {
            return Ok(false);
        }
        let schema = self.read_source();
        self.next_round =
            Some(Instant::now() + SHORTEST_INTERVAL.max(began.elapsed() * IDLE_RATIO));
        match schema {
            // A migration may hold a lock, and the source's reader notices if the server is gone.
            Err(error) if error.is_transient() && urgency == Urgency::WhenDue => return Ok(false),
            schema => self.make_plan(database, owners, &schema?)?,
        }
        if self.is_settled {
            return Ok(false);
        }
        let occasion = match urgency {
            _ if self.replicated_tables(database)?.iter().any(|(_, is_loaded)| !is_loaded) => {
                Occasion::Permissive
            }
            Urgency::WhenDue => Occasion::Routine,
            Urgency::Now => Occasion::Last,
        };
        let outcome = self.round(database, owners, occasion)?;
        self.is_settled = !outcome.is_unfinished && occasion != Occasion::Permissive;
        self.warn(database, owners, &outcome, urgency);
        Ok(outcome.has_changed)
    }

    /// The source's tables that the checkpoint has, each with whether its load is done.
    pub(super) fn replicated_tables(
        &mut self,
        database: &mut impl Database,
    ) -> Result<Vec<(TableName, bool)>> {
        match self.source.as_mut().zip(self.checkpoint.as_ref()) {
            Some((source, table)) => source.replicated_tables(&table.peek(database)?),
            None => Ok(Vec::new()),
        }
    }

    /// `cutover` makes rounds too, so only one is made at a time. A routine one does not wait.
    pub(super) fn round<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
        occasion: Occasion,
    ) -> Result<Outcome> {
        let Some(ledger) = &self.active_ledger() else { return Ok(Outcome::default()) };
        let (dialect, lock) =
            (&database.schema_dialect()?, format!("schema {}", ledger.0.pipeline));
        while !database.try_lock(&lock)? {
            if occasion == Occasion::Routine {
                return Ok(Outcome { is_unfinished: true, ..Outcome::default() });
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        self.drop_attached(database, owners)?;
        let Self { plan, failures, .. } = self;
        let outcome =
            Round { database, dialect, plan, owners, ledger, failures, occasion }.run()?;
        database.unlock(&lock).map(|()| outcome)
    }

    /// All that the target does not get, and never will as things stand.
    pub(super) fn omissions(&self, owners: &Owners, outcome: &Outcome) -> BTreeSet<Omission> {
        let mut omissions = self.plan.omissions.clone();
        omissions.extend(outcome.omissions.iter().cloned());
        for ((table, part), failure) in
            self.failures.iter().filter(|((_, part), it)| it.is_refusal(part))
        {
            let reason = format!("the target refuses it: {}", failure.error.message());
            omissions.insert(Omission::new(part.kind.label(table, &part.name), reason));
        }
        for table in owners
            .tables()
            .filter(|it| !owners.is_created_by_pipeline(it) && owners.storage(it).is_none())
        {
            let label = format!("the indexes, constraints and defaults of {table}");
            omissions.insert(Omission::new(
                label,
                "this pipeline did not make that table, and leaves it as it is",
            ));
        }
        omissions
    }

    /// What the target's rows or privileges are in the way of, if it has failed so many times.
    pub(super) fn obstacles(&self, failures: u32) -> Vec<Error> {
        let stuck = self
            .failures
            .iter()
            .filter(|((_, part), it)| !it.is_refusal(part) && it.count >= failures);
        let mut errors = Vec::from_iter(stuck.map(|((table, part), failure)| {
            let error = failure
                .error
                .clone()
                .at(format_args!("{} is not as at the source", part.kind.label(table, &part.name)));
            match part.kind {
                _ if error.kind() == ErrorKind::Denied => error,
                PartKind::Type => error
                    .fix(format!("choose another with --set copy.type={table}.{}=TYPE", part.name)),
                PartKind::NotNull => error.fix(format!(
                    "mend the rows at the source, or leave it out with --set copy.skip={}.{}",
                    table.table, part.name
                )),
                kind if kind < PartKind::Check => {
                    error.fix("let the pipeline catch up, or mend the rows at the source")
                }
                _ => error.fix(format!(
                    "mend the rows at the source, or leave it out with --set copy.skip={}",
                    part.name
                )),
            }
        }));
        errors.sort_by(|a, b| a.message().cmp(b.message()));
        errors
    }

    fn warn(
        &mut self,
        database: &impl Database,
        owners: &Owners,
        outcome: &Outcome,
        urgency: Urgency,
    ) {
        let omissions =
            self.omissions(owners, outcome).into_iter().map(|it| format!("not carried: {it}"));
        let obstacles =
            self.obstacles(if urgency == Urgency::Now { 1 } else { FAILURES_BEFORE_WARNING });
        let warnings = omissions
            .chain(obstacles.iter().map(Error::on_one_line))
            .chain(self.plan.unmatched.clone());
        for warning in Vec::from_iter(warnings) {
            if self.warnings.insert(warning.clone()) {
                warn!("{warning}");
            }
        }
        let mut parts = self.plan.tables.values().flat_map(|table| &table.parts);
        let notice = "foreign keys and ON UPDATE are left for `afterimage cutover` to make, since this role \
                      cannot write as a replica";
        if !database.writes_as_replica()
            && parts.any(|it| it.kind.is_active())
            && self.warnings.insert(notice.to_owned())
        {
            info!("{notice}");
        }
    }

    /// Takes the error about a change, once its transaction is rolled back. If a part
    /// that the pipeline made was in the way, that is changed, and the error becomes a transient one.
    pub fn explain<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
        change: &Change,
        error: Error,
    ) -> Error {
        let source = &change.table.name;
        let table = owners.table_of(source).filter(|it| owners.is_created_by_pipeline(it));
        let Some(table) =
            table.filter(|_| self.active_ledger().is_some() && error.kind() == ErrorKind::Rejected)
        else {
            return error;
        };
        let kinds = D::SchemaDialect::broken_by(&error);
        let mut make_way = || -> Result<bool> {
            self.replan(database, owners)?;
            let kinds = if kinds.is_empty() { &[PartKind::Type] } else { kinds };
            let loosenings = kinds.iter().map(|&kind| Occasion::Loosen(table, kind, change));
            for occasion in [Occasion::Permissive].into_iter().chain(loosenings) {
                if self.round(database, owners, occasion)?.has_changed {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        match make_way() {
            Ok(true) => Error::transient(format!(
                "the schema of {table} has made way for a change: {}",
                error.message()
            )),
            Ok(false)
                if kinds.is_empty() && !matches!(error.remedy(), Some(Remedy::Setting { .. })) =>
            {
                let mut fix = format!(
                    "give the column a type that holds the value, with --set copy.type={source}.COLUMN=TYPE"
                );
                let is_date = |(column, cell): (&Column, Cell)| {
                    let is_for_date =
                        matches!(column.ty, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_));
                    is_for_date && cell.value().is_some_and(|it| column.ty.canonical(it).is_err())
                };
                if let Some(setting) = self
                    .plan
                    .invalid_date_setting
                    .filter(|_| change.table.columns.iter().zip(change.after.cells()).any(is_date))
                {
                    fix = format!("--set {setting} carries such a date as NULL; or {fix}");
                }
                error.fix(fix)
            }
            Ok(false) => error,
            Err(other) => other,
        }
    }
}
