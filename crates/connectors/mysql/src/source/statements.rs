//! Follows the statements in the log that make, alter, empty, rename and drop tables.

use std::sync::Arc;

use afterimage_capture::Phase;
use afterimage_model::{Alteration, Change, Error, Event, Result, TableName};
use tracing::info;

use super::alteration::{self, StatementSession};
use super::delivery::LogContext;
use super::position::Commit;
use super::preflight::warn_of_cascade;
use super::state::{SnapshotPlace, TableState};
use crate::binlog::{self, Query};
use crate::syntax::{Clause, Statement};

#[derive(Default)]
pub(super) struct Outcome {
    pub has_sent: bool,
    pub has_new_table: bool,
    pub redefined: Vec<TableName>,
}

struct StatementFollower<'a, 'r, 'c, 'o> {
    context: &'a mut LogContext<'r, 'c, 'o>,
    commit: &'a Commit<'a>,
    outcome: Outcome,
}

pub(super) fn follow(
    context: &mut LogContext,
    commit: &Commit,
    event: binlog::event::Event,
) -> Result<Outcome> {
    let query = Query::parse(event)?;
    let statement = context.source.statement(&query)?;

    let mut follower = StatementFollower { context, commit, outcome: Outcome::default() };
    match statement {
        Statement::Create { table, replaces } => follower.create(&table, replaces)?,
        Statement::Alter(table, clauses) => {
            let session = StatementSession { mode: query.mode, time: event.time };
            follower.alter(&table, &clauses, session)?;
        }
        Statement::Truncate(table) => follower.truncate(&table)?,
        Statement::Rename(pairs) => follower.rename(&pairs)?,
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
    fn affected(&self, table: &TableName) -> Option<&TableState> {
        let state = self.context.capture.tables.get(&self.context.scope.select(table)?)?;
        Some(state).filter(|state| state.needs(self.commit))
    }

    fn create(&mut self, table: &TableName, replaces: bool) -> Result<()> {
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
        let Some(table) = self.affected(table).map(|state| state.definition()) else {
            return Ok(());
        };
        self.context.capture.begin(self.commit.begin());
        self.context.send(Change::clear(table))?;
        self.context.capture.end();
        self.outcome.has_sent = true;
        Ok(())
    }

    fn drop(&mut self, table: &TableName) -> Result<()> {
        let Some(state) = self.affected(table).cloned() else { return Ok(()) };
        info!("{} is gone from the source", state.name);
        self.redefine(&state.name, Event::Drop(state.definition()))?;
        self.context.capture.tables.remove(&state.name);

        Ok(())
    }

    /// A rename is followed as a drop and a create. One that puts another table in the place of a
    /// carried one stops the run, as following it would empty the target without being asked to.
    fn rename(&mut self, pairs: &[(TableName, TableName)]) -> Result<()> {
        if let Some(state) = pairs.iter().find_map(|(_, to)| self.affected(to)) {
            return Err(self.obstacle(state, "another table was renamed to take its place"));
        }
        pairs
            .iter()
            .try_for_each(|(from, to)| self.drop(from).and_then(|()| self.create(to, false)))
    }

    fn alter(
        &mut self,
        table: &TableName,
        clauses: &[Clause],
        session: StatementSession,
    ) -> Result<()> {
        for clause in clauses {
            match clause {
                Clause::RenameTable(to) if to != table => {
                    return self.rename(&[(table.clone(), to.clone())]);
                }
                Clause::TradeRows(other) => match self.affected(table).or(self.affected(other)) {
                    Some(state) => {
                        return Err(
                            self.obstacle(state, "it traded rows with a partition, unlogged")
                        );
                    }
                    None => self.create(other, false)?,
                },
                _ => {}
            }
        }
        let Some(old) = self.affected(table).cloned() else { return Ok(()) };
        let altered = alteration::apply(self.context.source, &old, clauses, session)?;
        let (mut new, filling) = altered.map_err(|why| self.obstacle(&old, &why))?;
        if clauses.contains(&Clause::Cascade) {
            warn_of_cascade(&old.name, "its new foreign key");
        }
        new.inherit_column_ids(&old);
        if new.definition() != old.definition() {
            // Some formats tell versions apart by the second in which they were defined.
            new.defined_at =
                self.commit.timestamp().max(old.defined_at + jiff::SignedDuration::from_secs(1));
            let alteration = Alteration { old: old.definition(), new: new.definition(), filling };
            if let Some(why) = alteration.obstacle() {
                return Err(self.obstacle(&old, &why));
            }
            self.redefine(&old.name, Event::Alter(Arc::new(alteration)))?;
        }
        self.context.capture.note_alteration(&old.name);
        self.outcome.redefined.push(old.table.name);
        self.context.capture.tables.insert(TableState { phase: old.phase, table: new });
        Ok(())
    }

    /// The target first commits what came before, as some could not alter a table otherwise.
    fn redefine(&mut self, name: &TableName, event: Event) -> Result<()> {
        if !self.context.capture.tables.has_changes() {
            self.context.capture.outlet.wait_until_committed()?;
        }
        self.context.capture.outlet.push(event);
        self.outcome.redefined.push(name.clone());
        Ok(())
    }

    fn obstacle(&self, state: &TableState, why: &str) -> Error {
        let name = &state.name;
        Error::new(format!("{name} cannot be followed past {}: {why}", self.commit.id())).fix(
            format!(
                "make the same change at the target or drop the table there, then --reload {name}"
            ),
        )
    }
}
