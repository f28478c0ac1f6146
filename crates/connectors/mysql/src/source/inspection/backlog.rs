//! Reads the log from the checkpoint, as far as the first transaction that the target lacks.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use afterimage_model::{Result, TableName};
use jiff::Timestamp;

use crate::binlog::event::{self, Event};
use crate::binlog::{Assembler, Dump, Ended, Query, RowsEvent, TableMap, Work};
use crate::source::catalog::Scope;
use crate::source::delivery::Commit;
use crate::source::position::Position;
use crate::source::state::TableStates;
use crate::source::{MysqlSource, prepared};
use crate::spool::Spool;
use crate::syntax::{Clause, Statement};

pub(super) struct Backlog<'a> {
    pub source: &'a mut MysqlSource,
    pub scope: &'a Scope,
    pub states: &'a TableStates,
}

pub(super) enum Found {
    Oldest(Option<Timestamp>),
    TimedOut,
}

impl Backlog<'_> {
    pub fn find_oldest(mut self, mut position: Position, patience: Duration) -> Result<Found> {
        let (end, started) = (Position::end_of_log(&mut self.source.sql)?, Instant::now());
        if position.has_reached(&end) {
            return Ok(Found::Oldest(None));
        }
        let mut dump = match position.gtids.as_ref().filter(|gtids| !gtids.is_empty()) {
            Some(gtids) => Dump::after_gtids(&self.source.address, gtids)?,
            None => Dump::from_file(&self.source.address, &position.file, position.offset)?,
        };
        let (scope, states) = (self.scope, self.states);
        let is_wanted =
            |name: &TableName| scope.select(name).is_some_and(|name| states.contains_key(&name));
        let mut assembler = Assembler::new(&is_wanted);
        while !position.has_reached(&end) {
            if started.elapsed() > patience {
                return Ok(Found::TimedOut);
            }
            let Some(Ended { gtid, time, work }) = assembler.take(dump.advance()?)? else {
                if assembler.is_between_transactions() {
                    position.catch_up(&dump);
                }
                continue;
            };
            let start = position.clone();
            if !position.catch_up(&dump) {
                continue;
            }
            position.add(gtid);
            let commit = Commit { end: &position, gtid, time, accepts_gap: false };
            let events = match work {
                Work::Events(events) => Some(events),
                Work::PreparedEarlier(xid) => {
                    prepared::look_back(self.source, &start, &xid, &is_wanted)?
                }
                Work::Lost => None,
                Work::Bookkeeping | Work::Nothing => continue,
            };
            // What the log has lost may have been anything.
            if events.map_or(Ok(true), |events| self.has_news(&commit, events))? {
                return Ok(Found::Oldest(Some(commit.timestamp())));
            }
        }
        Ok(Found::Oldest(None))
    }

    /// A table may be mapped and get no rows, as when a trigger could have written to it.
    fn has_news(&mut self, commit: &Commit, mut events: Spool) -> Result<bool> {
        let (mut lacking, mut has_news) = (HashSet::new(), false);
        events.read(|tag, body| {
            let event = Event::tagged(tag, body);
            if event.kind == event::TABLE_MAP {
                let (id, name) = TableMap::identify(body)?;
                lacking.extend(self.lacks(commit, &name).then_some(id));
            } else if event.is_query() {
                has_news |= self.statement_is_news(commit, event)?;
            } else {
                has_news |= lacking.contains(&RowsEvent::table_id(event)?);
            }
            Ok(())
        })?;
        Ok(has_news)
    }

    fn lacks(&self, commit: &Commit, table: &TableName) -> bool {
        let state = self.scope.select(table).and_then(|name| self.states.get(&name));
        state.is_some_and(|state| commit.is_news_for(state))
    }

    fn statement_is_news(&mut self, commit: &Commit, event: Event) -> Result<bool> {
        let (query, MysqlSource { sql, charsets, .. }) = (Query::parse(event)?, &mut *self.source);
        let charset = query.collation.map(|id| charsets.name_of(sql, id)).transpose()?;
        let (charset, mut text) =
            (charsets.named(charset.as_deref().unwrap_or("utf8")), String::new());
        charsets.decode(sql, charset, &query.sql, &mut text)?;

        let lacks = |table: &TableName| self.lacks(commit, table);
        let concerns = |database: &String| {
            self.scope.is_database(database)
                && self.states.values().any(|it| commit.is_news_for(it))
        };
        Ok(match Statement::parse(&text, &query.database, query.mode) {
            Statement::Create { table, replaces } => replaces && lacks(&table),
            Statement::Alter(table, clauses) => clauses.iter().any(|clause| match clause {
                Clause::NewDefault(_) | Clause::DefaultCharset(_) | Clause::Cascade => false,
                Clause::TradeRows(other) => lacks(&table) || lacks(other),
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
