//! Follows the statements in the log that make, alter, empty, rename and drop tables.

use afterimage_capture::{Doubt, Phase};
use afterimage_model::place::LogPlace;
use afterimage_model::{Alteration, Change, Event, Result, TableName};
use tracing::info;

use super::alteration::{self, Altered, StatementSession};
use super::delivery::LogContext;
use super::partitions::{self, Effect};
use super::position::Commit;
use super::preflight::warn_of_cascade;
use super::state::{MysqlTable, SnapshotPlace, TableState};
use super::{cascades, renames};
use crate::binlog::{self, Query};
use crate::syntax::{Clause, PartitionChange, Statement};

#[derive(Default)]
pub(super) struct Outcome {
    pub has_sent: bool,
    pub has_new_table: bool,
}

pub(super) struct StatementFollower<'a, 'r, 'c, 'o> {
    pub context: &'a mut LogContext<'r, 'c, 'o>,
    pub commit: &'a Commit<'a>,
    event: binlog::event::Event<'a>,
    outcome: Outcome,
}

pub(super) fn follow(
    context: &mut LogContext,
    commit: &Commit,
    event: binlog::event::Event,
) -> Result<Outcome> {
    let query = Query::parse(event)?;
    let statement = context.source.statement(&query)?;

    let mut follower = StatementFollower { context, commit, event, outcome: Outcome::default() };
    match statement {
        Statement::Create { table, replaces } => follower.create(&table, replaces)?,
        Statement::Alter(table, clauses) => {
            let session = StatementSession { mode: query.mode, time: event.time };
            follower.alter(&table, &clauses, session)?;
        }
        Statement::Truncate(table) => follower.truncate(&table)?,
        Statement::Rename(pairs) => renames::tables(&mut follower, &pairs)?,
        Statement::Drop(tables) => tables.iter().try_for_each(|table| follower.drop(table))?,
        Statement::DropDatabase(name) if follower.concerns(&name) => {
            let gap = commit.gap(&format!("the database {name} was dropped"));
            follower.context.capture.accept_gap(gap)?;
        }
        Statement::Write(databases) if databases.iter().any(|name| follower.concerns(name)) => {
            let cause =
                "a session whose binlog_format is not ROW logged a statement without its rows";
            follower.context.capture.accept_gap(commit.gap(cause))?;
        }
        Statement::DropDatabase(_) | Statement::Write(_) | Statement::Harmless => {}
    }
    Ok(follower.outcome)
}

impl StatementFollower<'_, '_, '_, '_> {
    fn concerns(&self, database: &str) -> bool {
        self.context.scope.is_database(database)
            && self.context.capture.tables.values().any(|state| state.needs(self.commit))
    }

    /// The table, if it is carried and the target has yet to follow this statement.
    pub fn affected(&self, table: &TableName) -> Option<&TableState> {
        let state = self.context.capture.tables.get(&self.context.scope.select(table)?)?;
        Some(state).filter(|state| state.needs(self.commit))
    }

    pub fn create(&mut self, table: &TableName, replaces: bool) -> Result<()> {
        if replaces {
            self.drop(table)?;
        }
        let Some(name) = self.context.scope.select(table) else { return Ok(()) };
        let tables = &mut self.context.capture.tables;
        if let Some(state) = tables.get(&name) {
            // `--load skip` leaves out what was there before the pipeline, which this was not.
            let Some(SnapshotPlace::Ahead { is_loaded: false, .. }) = state.join_point() else {
                return Ok(());
            };
            tables.insert(TableState { phase: Phase::Loading, table: state.table.clone() });
        }
        self.outcome.has_new_table = true;
        Ok(())
    }

    fn truncate(&mut self, table: &TableName) -> Result<()> {
        let Some(state) = self.affected(table).cloned() else { return Ok(()) };
        let source = &mut self.context.source;
        let mut clear = Change::clear(source.definition(&state)?);
        let place = || LogPlace::Binlog(self.commit.place_of(self.event)).of_change();
        clear.envelope.source = source.gives_detail.then(place);
        self.context.capture.begin(self.commit.begin());
        self.context.send(clear)?;
        self.context.capture.end();
        self.outcome.has_sent = true;
        Ok(())
    }

    pub fn drop(&mut self, table: &TableName) -> Result<()> {
        let Some(state) = self.affected(table).cloned() else { return Ok(()) };
        info!("{} is gone from the source", state.name);
        self.commit_earlier()?;
        self.context.capture.outlet.push(Event::Drop(self.context.source.definition(&state)?));
        self.context.capture.tables.remove(&state.name);
        Ok(())
    }

    fn alter(
        &mut self,
        table: &TableName,
        clauses: &[Clause],
        session: StatementSession,
    ) -> Result<()> {
        let mut table = table;
        // The target can rename a table only before it has changed any of its rows.
        for clause in clauses {
            if let Clause::RenameTable(to) = clause {
                renames::tables(self, &[(table.clone(), to.clone())])?;
                table = to;
            }
        }
        renames::referred_columns(self, table, clauses);
        match self.affected(table).map(|state| state.table.clone()) {
            Some(old) => {
                let renamed = renames::columns(self, &old, clauses)?;
                self.alter_columns(old, renamed.clone(), clauses, session)?;
                // The reload must know which column is which, in case a rule hides one.
                let (tables, name) = (&mut self.context.capture.tables, renamed.name.clone());
                if tables.is_suspended(&name)
                    && let Some(state) = tables.edit(&name)
                {
                    state.table = renamed;
                }
            }
            // It may have become one that can be carried.
            None => self.create(table, false)?,
        }
        for clause in clauses {
            match clause {
                Clause::Partition(change) => self.alter_partitions(table, change.as_ref())?,
                Clause::Absorb(other) => self.drop(other)?,
                Clause::TradeRows(other) => match self.affected(other).map(|it| it.definition()) {
                    Some(other) => {
                        self.context
                            .capture
                            .doubt(&other, Doubt::rows("it traded rows with a partition"))?;
                    }
                    None => self.create(other, false)?,
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn alter_columns(
        &mut self,
        old: MysqlTable,
        renamed: MysqlTable,
        clauses: &[Clause],
        session: StatementSession,
    ) -> Result<()> {
        let LogContext { source, capture, scope, .. } = &mut *self.context;
        if capture.tables.is_suspended(&old.name) {
            // If it was refused, it may now be fit to load.
            self.outcome.has_new_table = true;
            return Ok(());
        }
        let follows_cascades = cascades::are_followed(capture);
        let Altered { table: mut new, filling, doubts } =
            match alteration::apply(source, &renamed, clauses, session, follows_cascades)? {
                Ok(altered) => altered,
                Err(cause) => return capture.doubt(&old.definition(), Doubt::definition(cause)),
            };
        for clause in clauses {
            if let Clause::AddReference(reference) = clause
                && (!follows_cascades || scope.select(&reference.parent).is_none())
            {
                warn_of_cascade(&old.name, reference);
            }
        }
        new.inherit_column_ids(&renamed);
        // A target that keeps definitions has been sent the renames.
        let sent = if capture.target_keeps_definitions() { renamed } else { old };
        if new.definition() == sent.definition() {
            capture.discard_read_ahead(&new.name);
            capture.tables.edit(&new.name).into_iter().for_each(|state| state.table = new.clone());
        } else {
            // Some formats tell versions apart by the second in which they were defined.
            new.defined_at =
                self.commit.timestamp().max(sent.defined_at + jiff::SignedDuration::from_secs(1));
            let alteration = Alteration { old: sent.definition(), new: new.definition(), filling };
            self.commit_earlier()?;
            self.context.capture.alter(alteration, new.clone())?;
        }
        let table = new.definition();
        doubts.into_iter().try_for_each(|doubt| self.context.capture.doubt(&table, doubt))
    }

    fn alter_partitions(
        &mut self,
        name: &TableName,
        change: Option<&PartitionChange>,
    ) -> Result<()> {
        let Some(mut table) = self.affected(name).map(|state| state.table.clone()) else {
            return Ok(());
        };
        let effect = match change {
            Some(PartitionChange::Truncate(names)) if names.is_empty() => {
                return self.truncate(name);
            }
            Some(change) => partitions::apply(&mut table, change),
            None => {
                table.partitioning = None;
                Effect::Changed(None)
            }
        };
        let (capture, definition) = (&mut *self.context.capture, table.definition());
        let is_unknown = table.partitioning.is_none() && capture.start.target.is_database;
        capture.tables.edit(&definition.name).into_iter().for_each(|it| it.table = table.clone());
        let cause = "a partition was dropped, truncated, exchanged or reorganized";
        match effect {
            Effect::Nothing => Ok(()),
            Effect::Emptied(slice) => capture.delete_slice(&definition, slice, cause),
            // Describing it anew may find partitions that can be followed from there on.
            Effect::Changed(None) if is_unknown && capture.heals() => {
                capture.doubt(&definition, Doubt::definition(cause))
            }
            Effect::Changed(slice) => capture.doubt(&definition, Doubt::rows(cause).within(slice)),
            Effect::Gained(slice) => capture
                .doubt(&definition, Doubt::values("a table became its partition").within(slice)),
        }
    }

    /// The target first commits what came before, as some could not alter a table otherwise.
    fn commit_earlier(&mut self) -> Result<()> {
        self.context.capture.outlet.wait_until_committed()
    }
}
