//! Sends a committed transaction's changes to the outlet.

use std::collections::{HashMap, HashSet};

use afterimage_model::{Change, Result, TableName};

use super::catalog::Scope;
use super::logged_rows::RowDecoder;
use super::position::Commit;
use super::state::Capture;
use super::{MysqlSource, key_order, statements};
use crate::binlog::{self, RowsEvent, TableMap, event};
use crate::spool::Spool;

/// All that following a transaction needs.
pub(super) struct LogContext<'a, 'c, 'o> {
    pub source: &'a mut MysqlSource,
    pub scope: &'a Scope,
    pub capture: &'a mut Capture<'c, 'o>,
}

impl LogContext<'_, '_, '_> {
    pub fn send(&mut self, change: Change) -> Result<()> {
        self.capture.send(change, &mut |table, key, bound| {
            key_order::is_at_most(&mut self.source.sql, table, [key, bound])
        })
    }
}

#[derive(Default)]
pub(super) struct Delivery {
    decoders: HashMap<TableName, RowDecoder>,
    /// Tables whose rows came though no statement made them. Each is looked for once.
    unknown_tables: HashSet<TableName>,
    /// Whether a table has appeared, and whether a change has been sent. The stream resets both.
    pub has_new_table: bool,
    pub has_sent: bool,
}

impl Delivery {
    pub fn forget_decoders(&mut self) {
        self.decoders.clear();
    }

    pub fn deliver(
        &mut self,
        context: &mut LogContext,
        commit: &Commit,
        mut events: Spool,
    ) -> Result<()> {
        let (mut tables, mut changes, mut has_begun) = (HashMap::new(), Vec::new(), false);
        events.read(|tag, body| {
            let event = binlog::event::Event::tagged(tag, body);
            if event.kind == event::TABLE_MAP {
                let (id, name) = TableMap::identify(body)?;
                tables.insert(id, self.map_table(context, commit, &name, body)?);
            } else if event.is_query() {
                let outcome = statements::follow(context, commit, event)?;
                self.has_new_table |= outcome.has_new_table;
                self.has_sent |= outcome.has_sent;
                self.decoders.retain(|name, _| !outcome.redefined.contains(name));
            } else if let Some(Some(name)) = tables.get(&RowsEvent::table_id(event)?)
                && let Some(decoder) = self.decoders.get(name)
            {
                if !std::mem::replace(&mut has_begun, true) {
                    context.capture.begin(commit.begin());
                }
                decoder.decode(context.source, &RowsEvent::parse(event)?, |it| changes.push(it))?;
                changes.drain(..).try_for_each(|change| context.send(change))?;
                context.capture.outlet.wait_for_room()?;
            }
            Ok(())
        })?;
        if has_begun {
            context.capture.end();
        }
        self.has_sent |= has_begun;
        Ok(())
    }

    /// Returns the table's name if its rows are to be sent.
    fn map_table(
        &mut self,
        context: &mut LogContext,
        commit: &Commit,
        name: &TableName,
        map: &[u8],
    ) -> Result<Option<TableName>> {
        let Some(name) = context.scope.select(name) else { return Ok(None) };
        let Some(state) = context.capture.tables.get(&name) else {
            self.has_new_table |= self.unknown_tables.insert(name);
            return Ok(None);
        };
        if !state.needs(commit) {
            return Ok(None);
        }
        if self.decoders.get(&name).is_none_or(|decoder| decoder.map != map) {
            let decoder = RowDecoder::new(context.source, state, map)
                .map_err(|error| error.at(commit.id()))?;
            self.decoders.insert(name.clone(), decoder);
        }
        Ok(Some(name))
    }
}
