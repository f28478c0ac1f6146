//! Turns pgoutput's messages into events, and keeps the position.

use std::sync::Arc;

use afterimage_engine::Outlet;
use afterimage_model::{Change, Error, Event, Operation, Origin, Result, Transaction};
use jiff::Timestamp;

use super::label;
use super::lsn::Lsn;
use super::pgoutput::{Commit, Message};
use super::relations::Relations;
use super::state::Position;
use crate::wire::Connection;

pub(super) struct Transactions {
    pub relations: Relations,
    /// What has been marked in the outlet.
    pub marked: Position,
    /// How far the log is known to hold nothing more for us.
    pub read: Lsn,
    open: Option<Open>,
}

struct Open {
    commit: Commit,
    /// A transaction with nothing for us is not sent.
    has_begun: bool,
    is_awaited: bool,
    origin: Option<Arc<Origin>>,
}

impl Transactions {
    pub fn new(relations: Relations, position: Position) -> Self {
        Self { relations, marked: position, read: position.lsn, open: None }
    }

    pub fn is_between(&self) -> bool {
        self.open.is_none()
    }

    /// Whether every transaction before `lsn` has been sent, and nothing of a later one, provided
    /// that this is asked after each message.
    pub fn stands_at(&self, lsn: Lsn) -> bool {
        self.open.as_ref().map_or(self.read, |open| open.commit.lsn) >= lsn
    }

    /// The server has sent every transaction that committed before `lsn`.
    pub fn reach(&mut self, lsn: Lsn) {
        if self.is_between() {
            self.read = self.read.max(lsn);
        }
    }

    /// Moves the checkpoint up to what has been read.
    pub fn mark(&mut self, outlet: &mut Outlet) {
        self.marked.lsn = self.read;
        outlet.mark(self.relations.updates.drain(..).chain([self.marked.update()]));
    }

    /// At the end of a transaction, returns when it committed.
    #[inline]
    pub fn take(
        &mut self,
        message: Message,
        sql: &mut Connection,
        outlet: &mut Outlet,
    ) -> Result<Option<Timestamp>> {
        let out_of_turn = || Error::new("PostgreSQL sent a change outside a transaction");
        match message {
            Message::Begin(commit) => {
                self.open =
                    Some(Open { commit, has_begun: false, is_awaited: false, origin: None });
            }
            Message::Label(content) => {
                let open = self.open.as_mut().ok_or_else(out_of_turn)?;
                open.origin = label::read(content, open.commit.lsn, open.has_begun);
            }
            Message::Relation(relation) => {
                let open = self.open.as_ref().ok_or_else(out_of_turn)?;
                self.relations.describe(relation, open.commit.lsn);
            }
            Message::Change { oid, operation, images } => {
                let open = self.open.as_mut().ok_or_else(out_of_turn)?;
                if let Some(layout) = self.relations.layout(oid, &open.commit, sql, outlet)? {
                    let table = layout.table.clone();
                    let key = (!layout.logs_whole_rows).then_some(&table.key[..]);
                    let (before, after) = images.read(&table.columns, key)?;
                    let whole_row =
                        operation != Operation::Delete && !after.cells().any(|c| c.is_absent());
                    open.send(Change::new(table, operation, before, after, whole_row), outlet);
                }
            }
            Message::Truncate(oids) => {
                let open = self.open.as_mut().ok_or_else(out_of_turn)?;
                for oid in oids {
                    if let Some(layout) = self.relations.layout(oid, &open.commit, sql, outlet)? {
                        open.send(Change::clear(layout.table.clone()), outlet);
                        self.relations.amend(oid, |state| state.truncate(open.commit.xid));
                    }
                }
            }
            Message::Commit { end } => {
                let open = self.open.take().ok_or_else(out_of_turn)?;
                self.reach(end);
                if open.has_begun {
                    outlet.push(Event::End);
                }
                if open.has_begun || open.is_awaited {
                    self.mark(outlet);
                }
                return Ok(Some(open.commit.at));
            }
            Message::Marker => self.open.as_mut().ok_or_else(out_of_turn)?.is_awaited = true,
            Message::Remark => {}
        }
        Ok(None)
    }
}

impl Open {
    #[inline]
    fn send(&mut self, change: Change, outlet: &mut Outlet) {
        if !std::mem::replace(&mut self.has_begun, true) {
            // An xid comes round again; the commit's LSN does not.
            let id = Some(self.commit.lsn.to_string());
            outlet.push(Event::Begin(Transaction {
                id,
                committed_at: Some(self.commit.at),
                bulk: false,
                origin: self.origin.take(),
            }));
        }
        outlet.push(Event::Change(change));
    }
}
