//! Reads the log from the checkpoint, as far as the first transaction that the target lacks.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use afterimage_model::{Result, TableName};
use jiff::Timestamp;

use crate::binlog::event::{self, Event};
use crate::binlog::{Query, RowsEvent, TableMap};
use crate::source::MysqlSource;
use crate::source::catalog::Scope;
use crate::source::log_reader::{LogItem, LogReader};
use crate::source::position::{Commit, Position};
use crate::source::state::TableStates;
use crate::spool::Spool;
use crate::syntax::{Clause, Statement};

pub(super) struct Backlog<'a> {
    pub source: &'a mut MysqlSource,
    pub scope: &'a Scope,
    pub states: &'a TableStates,
}

pub(super) enum BacklogSearch {
    Oldest(Option<Timestamp>),
    TimedOut,
}

impl Backlog<'_> {
    pub fn find_oldest(mut self, position: Position, timeout: Duration) -> Result<BacklogSearch> {
        let (end, started) = (Position::end_of_log(&mut self.source.sql)?, Instant::now());
        if position.has_reached(&end) {
            return Ok(BacklogSearch::Oldest(None));
        }
        let (scope, states) = (self.scope, self.states);
        let is_wanted =
            |name: &TableName| scope.select(name).is_some_and(|name| states.contains(&name));
        let mut reader = LogReader::open(self.source, position, &is_wanted)?;
        while !reader.position.has_reached(&end) {
            if started.elapsed() > timeout {
                return Ok(BacklogSearch::TimedOut);
            }
            let (is_needed, commit) = match reader.advance(self.source)? {
                LogItem::Transaction(commit, events, _) => {
                    (self.is_needed(&commit, events)?, commit)
                }
                // What the log has lost may have been anything.
                LogItem::Lost(commit, _) => (true, commit),
                _ => continue,
            };
            if is_needed {
                return Ok(BacklogSearch::Oldest(Some(commit.timestamp())));
            }
        }
        Ok(BacklogSearch::Oldest(None))
    }

    /// A table may be mapped and get no rows, as when a trigger could have written to it.
    fn is_needed(&mut self, commit: &Commit, mut events: Spool) -> Result<bool> {
        let (mut lacking, mut is_needed) = (HashSet::new(), false);
        events.read(|tag, body| {
            let event = Event::tagged(tag, body);
            if event.kind == event::TABLE_MAP {
                let (id, name) = TableMap::identify(body)?;
                lacking.extend(self.lacks(commit, &name).then_some(id));
            } else if event.is_query() {
                is_needed |= self.is_statement_needed(commit, event)?;
            } else {
                is_needed |= lacking.contains(&RowsEvent::table_id(event)?);
            }
            Ok(())
        })?;
        Ok(is_needed)
    }

    fn lacks(&self, commit: &Commit, table: &TableName) -> bool {
        let state = self.scope.select(table).and_then(|name| self.states.get(&name));
        state.is_some_and(|state| state.needs(commit))
    }

    fn is_statement_needed(&mut self, commit: &Commit, event: Event) -> Result<bool> {
        let statement = self.source.statement(&Query::parse(event)?)?;

        let lacks = |table: &TableName| self.lacks(commit, table);
        let concerns = |database: &String| {
            self.scope.is_database(database) && self.states.values().any(|it| it.needs(commit))
        };
        Ok(match statement {
            Statement::Create { table, replaces } => replaces && lacks(&table),
            Statement::Alter(table, clauses) => clauses.iter().any(|clause| match clause {
                Clause::NewDefault(_)
                | Clause::DefaultCharset(_)
                | Clause::AddReference(_)
                | Clause::DropConstraint(_) => false,
                Clause::TradeRows(other) | Clause::Absorb(other) => lacks(&table) || lacks(other),
                _ => lacks(&table),
            }),
            Statement::Truncate(table) => lacks(&table),
            Statement::Rename(pairs) => pairs.iter().any(|(from, to)| lacks(from) || lacks(to)),
            Statement::Drop(tables) => tables.iter().any(lacks),
            Statement::DropDatabase(database) => concerns(&database),
            Statement::Write(databases) => databases.iter().any(concerns),
            Statement::Harmless => false,
        })
    }
}
