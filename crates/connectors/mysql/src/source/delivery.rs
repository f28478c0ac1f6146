//! Sends a committed transaction's changes to the outlet.

use std::collections::{HashMap, HashSet};

use afterimage_capture::Refusals;
use afterimage_model::place::{BinlogEvent, LogPlace};
use afterimage_model::{Change, Operation, Result, TableName};

use super::cascades::Cascades;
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
    pub refusals: &'a Refusals,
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
    cascades: Cascades,
    /// Tables whose rows came though no statement made them. Each is looked for once.
    unknown_tables: HashSet<TableName>,
    /// Whether a table has appeared, and whether a change has been sent. The stream resets both.
    pub has_new_table: bool,
    pub has_sent: bool,
}

impl Delivery {
    /// Starts again from the tables' states, which have changed.
    pub fn renew(&mut self, LogContext { scope, capture, .. }: &LogContext) {
        self.cascades = Cascades::new(scope, capture);
        self.decoders.retain(|name, decoder| {
            capture.tables.get(name).is_some_and(|state| decoder.is_for(state))
        });
        self.decoders.values().for_each(|decoder| self.cascades.share(&decoder.table));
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
                let name = context.scope.select(&name);
                let is_sent = match &name {
                    Some(name) => self.map_table(context, commit, name, body)?,
                    None => false,
                };
                tables.insert(id, name.map(|name| (name, is_sent)));
            } else if event.is_query() {
                let outcome = statements::follow(context, commit, event)?;
                self.has_new_table |= outcome.has_new_table;
                self.has_sent |= outcome.has_sent;
                if context.capture.tables.has_changes() {
                    self.renew(context);
                }
            } else if let Some(Some((name, is_sent))) = tables.get(&RowsEvent::table_id(event)?)
                && (*is_sent || self.cascades.has_children(name))
            {
                let rows = RowsEvent::parse(event)?;
                let cascades = rows.checks_foreign_keys
                    && rows.operation != Operation::Insert
                    && self.cascades.has_children(name);
                let Some(decoder) = self.decoders.get_mut(name).filter(|_| *is_sent) else {
                    let doubt = || {
                        self.cascades.doubt_children(
                            (name, rows.operation),
                            commit,
                            context.capture,
                        )
                    };
                    return cascades.then(doubt).unwrap_or(Ok(()));
                };
                if !std::mem::replace(&mut has_begun, true) {
                    context.capture.begin(commit.begin());
                }
                decoder.decode(context.source, &rows, |it| changes.push(it))?;
                if let Some(first) = context.source.gives_detail.then(|| commit.place_of(event)) {
                    for (row, change) in (0..).zip(&mut changes) {
                        let place = LogPlace::Binlog(BinlogEvent { row, ..first.clone() });
                        change.envelope.source = Some(place.of_change());
                    }
                }
                if decoder.has_new_unusual_values() {
                    context.capture.tables.edit(name);
                }
                match cascades {
                    true => self.send_cascading(std::mem::take(&mut changes), context, commit)?,
                    false => changes.drain(..).try_for_each(|change| context.send(change))?,
                }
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

    /// Deletes can cascade together, in any order. Each update must before the next.
    fn send_cascading(
        &mut self,
        changes: Vec<Change>,
        context: &mut LogContext,
        commit: &Commit,
    ) -> Result<()> {
        for together in changes.chunk_by(|change, _| change.operation == Operation::Delete) {
            together.iter().try_for_each(|change| context.send(change.clone()))?;
            self.cascades.follow(&mut context.source.sql, together, commit, context.capture)?;
        }
        Ok(())
    }

    /// Returns whether the table's rows are to be sent.
    fn map_table(
        &mut self,
        context: &mut LogContext,
        commit: &Commit,
        name: &TableName,
        map: &[u8],
    ) -> Result<bool> {
        let Some(state) = context.capture.tables.get(name) else {
            self.has_new_table |= self.unknown_tables.insert(name.clone());
            return Ok(false);
        };
        if !state.needs(commit) || context.capture.tables.is_suspended(name) {
            return Ok(false);
        }
        if self.decoders.get(name).is_none_or(|decoder| decoder.map != map) {
            let mut decoder = RowDecoder::new(context.source, state, map)
                .map_err(|error| error.at(commit.id()))?;
            decoder.table = context.source.definition(state)?;
            // The server gives a table a new map whenever it opens the table again.
            decoder.unusual_fields = self.decoders.get(name).map_or(0, |old| old.unusual_fields);
            self.cascades.share(&decoder.table);
            self.decoders.insert(name.clone(), decoder);
        }
        Ok(true)
    }
}
