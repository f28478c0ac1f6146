//! Turns pgoutput's messages into events, and keeps the position.

use std::sync::Arc;

use afterimage_model::place::{LogPlace, WalTransaction};
use afterimage_model::{Change, Error, Event, Operation, Origin, Result, Table, Transaction};
use jiff::Timestamp;

use super::lsn::Lsn;
use super::pgoutput::{Commit, Message};
use super::relations::Relations;
use super::state::{Capture, LastCommit, Position};
use super::{PostgresSource, key_order, label};

pub(super) struct Transactions {
    pub relations: Relations,
    /// What has been marked in the outlet.
    pub marked: Position,
    /// How far the log is known to hold nothing more for us.
    pub read: Lsn,
    /// As in [`Position`].
    changes_end: Option<Lsn>,
    last_commit: Option<LastCommit>,
    /// Where the last transaction that the server sent ends.
    last_end: Option<Lsn>,
    open: Option<OpenTransaction>,
}

struct OpenTransaction {
    commit: Commit,
    /// A transaction with nothing for us is not sent.
    has_begun: bool,
    has_change: bool,
    has_marker: bool,
    origin: Option<Arc<Origin>>,
    /// For a target that asks where each change lies.
    detail: Option<Arc<WalTransaction>>,
}

impl Transactions {
    pub fn new(position: Position) -> Self {
        Self {
            relations: Relations::default(),
            marked: position,
            read: position.lsn,
            changes_end: position.changes_end.or(Some(position.lsn)),
            last_commit: position.last_commit,
            last_end: position.changes_end.filter(|_| position.last_commit.is_some()),
            open: None,
        }
    }

    pub fn is_between(&self) -> bool {
        self.open.is_none()
    }

    /// The server has sent every transaction that committed before `lsn`.
    pub fn reach(&mut self, lsn: Lsn) {
        if self.is_between() {
            self.read = self.read.max(lsn);
        }
    }

    /// How far the log has been read, if that is between two transactions.
    pub fn position(&self) -> Option<Position> {
        self.is_between().then(|| self.reached())
    }

    fn reached(&self) -> Position {
        let Self { read: lsn, changes_end, last_commit, marked, .. } = *self;
        Position { lsn, changes_end, last_commit, ..marked }
    }

    /// Moves the checkpoint up to what has been read.
    pub fn mark(&mut self, capture: &mut Capture) {
        self.marked = self.reached();
        capture.mark_at(self.marked);
    }

    /// At the end of a transaction, returns when it committed. `lsn` is the message's.
    #[inline]
    pub fn take(
        &mut self,
        message: Message,
        lsn: Lsn,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<Option<Timestamp>> {
        let out_of_turn = || Error::new("PostgreSQL sent a change outside a transaction");
        match message {
            Message::Begin(commit) => {
                source.holdback.await_standby(commit.xid, &mut source.sql, capture.outlet)?;
                if capture.is_loading() {
                    source.unsettled.add(commit.xid, &mut source.sql)?;
                }
                capture.echoes.end_transaction();
                let (xid, previous_end) = (commit.xid.into(), self.last_end.map(|it| it.0));
                let detail =
                    || Arc::new(WalTransaction { xid, previous_end, ..Default::default() });
                self.open = Some(OpenTransaction {
                    commit,
                    has_begun: false,
                    has_change: false,
                    has_marker: false,
                    origin: None,
                    detail: source.gives_detail.then(detail),
                });
            }
            Message::Label(content) => {
                let open = self.open.as_mut().ok_or_else(out_of_turn)?;
                open.origin = label::read(content, open.commit.lsn, open.has_begun);
            }
            Message::Relation(relation) => {
                let open = self.open.as_ref().ok_or_else(out_of_turn)?;
                self.relations.describe(relation, &open.commit, &mut capture.tables);
            }
            Message::Change { oid, operation, images } => {
                let open = self.open.as_mut().ok_or_else(out_of_turn)?;
                open.has_change = true;
                self.relations.note_change(oid, &open.commit, &mut capture.tables);
                if let Some(layout) =
                    self.relations.layout(oid, (&open.commit, open.has_begun), source, capture)?
                {
                    let table = layout.table.clone();
                    let key = (!layout.logs_whole_rows).then_some(&table.key[..]);
                    let (before, after) =
                        images.read(&table.columns, key).map_err(|error| error.at(&table.name))?;
                    let whole_row =
                        operation != Operation::Delete && !after.cells().any(|c| c.is_absent());
                    let change = Change::new(table, operation, before, after, whole_row);
                    layout.examine(&change, source, capture)?;
                    open.send(change, lsn, &layout.table, source, capture)?;
                }
            }
            Message::Truncate(oids) => {
                let open = self.open.as_mut().ok_or_else(out_of_turn)?;
                open.has_change = true;
                for oid in oids {
                    if let Some(layout) = self.relations.layout(
                        oid,
                        (&open.commit, open.has_begun),
                        source,
                        capture,
                    )? {
                        open.send(
                            Change::clear(layout.table.clone()),
                            lsn,
                            &layout.table,
                            source,
                            capture,
                        )?;
                        if let Some(state) = capture.tables.edit(&layout.table.name) {
                            state.truncate(open.commit.xid);
                        }
                        self.relations.note_truncate(oid);
                    }
                }
            }
            Message::Commit { end } => {
                let open = self.open.take().ok_or_else(out_of_turn)?;
                self.reach(end);
                (self.last_commit, self.last_end) = (Some(open.commit.into()), Some(end));
                open.detail.iter().for_each(|it| _ = it.end.set(end.0));
                if open.has_change {
                    self.changes_end = Some(end);
                }
                if open.has_begun {
                    capture.end();
                }
                if open.has_begun || open.has_marker || capture.tables.has_changes() {
                    self.mark(capture);
                }
                return Ok(Some(open.commit.at));
            }
            Message::Marker => self.open.as_mut().ok_or_else(out_of_turn)?.has_marker = true,
            Message::Marks(marks) => capture.echoes.note(String::from_utf8_lossy(marks).split(' ')),
            Message::Remark => {}
        }
        Ok(None)
    }
}

impl OpenTransaction {
    #[inline]
    fn send(
        &mut self,
        mut change: Change,
        lsn: Lsn,
        definition: &Table,
        source: &mut PostgresSource,
        capture: &mut Capture,
    ) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            // An xid comes round again; the commit's LSN does not.
            let id = Some(self.commit.lsn.to_string());
            capture.begin(Event::Begin(Transaction {
                id,
                committed_at: Some(self.commit.at),
                bulk: false,
                origin: self.origin.take(),
            }));
        }
        if let Some(transaction) = self.detail.clone() {
            change.envelope.source = Some(LogPlace::Wal { lsn: lsn.0, transaction }.of_change());
        }
        capture.send(change, &mut |table, key, bound| {
            key_order::is_at_most(&mut source.sql, table, definition, [key, bound])
        })
    }
}
