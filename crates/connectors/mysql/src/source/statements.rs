//! Follows the statements in the log that make, alter, empty, rename and drop tables.

use std::sync::Arc;

use afterimage_model::{Alteration, Change, Error, Event, Result, TableName};
use tracing::info;

use super::alteration::{self, Session};
use super::delivery::Commit;
use super::preflight::warn_of_cascade;
use super::run::Run;
use super::state::{Phase, TableState};
use crate::binlog::{self, Query};
use crate::syntax::{Clause, Statement};

#[derive(Default)]
pub(super) struct Outcome {
    pub has_sent: bool,
    pub has_new_table: bool,
    pub redefined: Vec<TableName>,
}

struct Follower<'a, 'r, 'o> {
    run: &'a mut Run<'r, 'o>,
    commit: &'a Commit<'a>,
    outcome: Outcome,
}

pub(super) fn follow(
    run: &mut Run,
    commit: &Commit,
    event: binlog::event::Event,
) -> Result<Outcome> {
    let (query, source) = (Query::parse(event)?, &mut *run.source);
    let charset =
        query.collation.map(|id| source.charsets.name_of(&mut source.sql, id)).transpose()?;
    let (charset, mut sql) =
        (source.charsets.named(charset.as_deref().unwrap_or("utf8")), String::new());
    source.charsets.decode(&mut source.sql, charset, &query.sql, &mut sql)?;

    let mut follower = Follower { run, commit, outcome: Outcome::default() };
    match Statement::parse(&sql, &query.database, query.mode) {
        Statement::Create { table, replaces } => follower.create(&table, replaces)?,
        Statement::Alter(table, clauses) => {
            let session = Session { mode: query.mode, time: event.time };
            follower.alter(&table, &clauses, session)?;
        }
        Statement::Truncate(table) => follower.truncate(&table),
        Statement::Rename(pairs) => follower.rename(&pairs)?,
        Statement::Drop(tables) => tables.iter().try_for_each(|table| follower.drop(table))?,
        Statement::DropDatabase(name) if follower.concerns(&name) => {
            commit.report_gap(&format!("the database {name} was dropped"))?;
        }
        Statement::Write(databases) if databases.iter().any(|name| follower.concerns(name)) => {
            commit.report_gap(
                "a session whose binlog_format is not ROW logged a statement without its rows",
            )?;
        }
        Statement::DropDatabase(_) | Statement::Write(_) | Statement::Harmless => {}
    }
    Ok(follower.outcome)
}

impl Follower<'_, '_, '_> {
    fn concerns(&self, database: &str) -> bool {
        self.run.scope.is_database(database)
            && self.run.states.values().any(|state| self.commit.is_news_for(state))
    }

    /// The table, if it is carried and the target has yet to follow this statement.
    fn affected(&self, table: &TableName) -> Option<&TableState> {
        let state = self.run.states.get(&self.run.scope.select(table)?)?;
        Some(state).filter(|state| self.commit.is_news_for(state))
    }

    fn create(&mut self, table: &TableName, replaces: bool) -> Result<()> {
        if replaces {
            self.drop(table)?;
        }
        let Some(name) = self.run.scope.select(table) else { return Ok(()) };
        match self.run.states.get_mut(&name) {
            // `--load skip` leaves out what was there before the pipeline, which this was not.
            Some(state @ TableState { phase: Phase::Joining { is_loaded: false, .. }, .. }) => {
                state.phase = Phase::Loading;
                self.run.updates.push(state.update());
            }
            Some(_) => return Ok(()),
            None => {}
        }
        self.outcome.has_new_table = true;
        Ok(())
    }

    fn truncate(&mut self, table: &TableName) {
        let Some(table) = self.affected(table).map(TableState::definition) else { return };
        for event in [self.commit.begin(), Event::Change(Change::clear(table)), Event::End] {
            self.run.outlet.push(event);
        }
        self.outcome.has_sent = true;
    }

    fn drop(&mut self, table: &TableName) -> Result<()> {
        let Some(state) = self.affected(table).cloned() else { return Ok(()) };
        info!("{} is gone from the source", state.name);
        self.redefine(&state.name, Event::Drop(state.definition()))?;
        self.run.states.remove(&state.name);
        self.run.updates.push(state.deletion());
        Ok(())
    }

    /// A table goes, and another appears. Swapping one in must not empty the target unasked.
    fn rename(&mut self, pairs: &[(TableName, TableName)]) -> Result<()> {
        if let Some(state) = pairs.iter().find_map(|(_, to)| self.affected(to)) {
            return Err(self.obstacle(state, "another table was renamed to take its place"));
        }
        pairs
            .iter()
            .try_for_each(|(from, to)| self.drop(from).and_then(|()| self.create(to, false)))
    }

    fn alter(&mut self, table: &TableName, clauses: &[Clause], session: Session) -> Result<()> {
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
        let altered = alteration::apply(self.run.source, &old, clauses, session)?;
        let (mut new, filling) = altered.map_err(|why| self.obstacle(&old, &why))?;
        if clauses.contains(&Clause::Cascade) {
            warn_of_cascade(&old.name, "its new foreign key");
        }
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
        self.outcome.redefined.push(old.name);
        self.run.updates.push(new.update());
        self.run.states.insert(new.name.clone(), new);
        Ok(())
    }

    /// The target first commits what came before, as some could not alter a table otherwise.
    fn redefine(&mut self, name: &TableName, event: Event) -> Result<()> {
        if self.run.updates.is_empty() {
            self.run.outlet.wait_until_committed()?;
        }
        self.run.outlet.push(event);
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
