//! Reads the binary log as a series of committed transactions, and keeps the position.

use afterimage_model::{Result, TableName};

use super::MysqlSource;
use super::position::{Commit, Position, order};
use super::semisync::Holdback;
use crate::binlog::{Assembler, Dump, Ended, Work, event};
use crate::spool::Spool;

pub(super) struct LogReader<'a> {
    /// The end of the last transaction that was read, or a later place before the next.
    pub position: Position,
    /// It holds nothing back until it has been reviewed.
    pub holdback: Holdback,
    dump: Dump,
    assembler: Assembler<'a>,
    is_wanted: &'a dyn Fn(&TableName) -> bool,
}

/// What one event of the log amounts to.
pub(super) enum LogItem<'a> {
    /// It is part of a transaction that has yet to end, or lies before the position.
    Nothing,
    /// The server has nothing more to send for now. The position may have moved.
    Heartbeat { has_moved: bool },
    /// The position has moved past something that concerns no table.
    Progress,
    /// The position has moved past a pipeline's own checkpoint.
    Bookkeeping,
    /// With its events and its [marks](afterimage_engine::echo).
    Transaction(Commit<'a>, Spool, Vec<String>),
    /// The log lacks the changes of this transaction, for this reason.
    Lost(Commit<'a>, String),
}

impl<'a> LogReader<'a> {
    pub fn open(
        source: &MysqlSource,
        position: Position,
        is_wanted: &'a dyn Fn(&TableName) -> bool,
    ) -> Result<Self> {
        let dump = match position.gtids.as_ref().filter(|gtids| !gtids.is_empty()) {
            Some(gtids) => Dump::after_gtids(&source.address, gtids)?,
            None => Dump::from_file(&source.address, &position.file, position.offset)?,
        };
        let (holdback, assembler) = (Holdback::default(), Assembler::new(is_wanted));
        Ok(Self { position, holdback, dump, assembler, is_wanted })
    }

    pub fn advance(&mut self, source: &mut MysqlSource) -> Result<LogItem<'_>> {
        let event = self.dump.advance()?;
        let is_heartbeat = event.kind == event::HEARTBEAT;
        let Some(Ended { gtid, session, time, work, marks }) = self.assembler.take(event)? else {
            let has_moved =
                self.assembler.is_between_transactions() && self.position.catch_up(&self.dump);
            return Ok(match (is_heartbeat, has_moved) {
                (true, _) => LogItem::Heartbeat { has_moved },
                (false, true) => LogItem::Progress,
                (false, false) => LogItem::Nothing,
            });
        };
        let start = self.position.order();
        if !self.position.catch_up(&self.dump) {
            return Ok(LogItem::Nothing);
        }
        self.position.add(gtid);
        self.holdback.await_replica(&self.position, gtid, &mut source.sql)?;
        let commit = Commit { end: &self.position, gtid, session, time };
        Ok(match work {
            Work::Events(events) => LogItem::Transaction(commit, events, marks),
            Work::PreparedEarlier(xid) => match self.find_prepared(source, start, &xid)? {
                Some(events) => LogItem::Transaction(commit, events, marks),
                None => LogItem::Lost(
                    commit,
                    format!("the XA transaction {xid} was prepared in a log that is purged"),
                ),
            },
            Work::Lost => LogItem::Lost(commit, "the server failed to log some changes".to_owned()),
            Work::Bookkeeping => LogItem::Bookkeeping,
            Work::Nothing => LogItem::Progress,
        })
    }

    /// Finds the rows of an XA transaction that was prepared before the stream's start, by
    /// searching the log before `start`, newest file first. `None` if the file has been purged.
    ///
    /// Looking back for them, rather than holding the checkpoint back, also covers a transaction
    /// that was prepared before a snapshot.
    fn find_prepared(
        &self,
        source: &mut MysqlSource,
        start: (u64, u64),
        xid: &str,
    ) -> Result<Option<Spool>> {
        for file in source.sql.rows("SHOW BINARY LOGS")?.iter().rev() {
            let end = start.min(order(file.text(0), file.get(1)?));
            if order(file.text(0), 0) >= end {
                continue;
            }
            let mut dump = Dump::from_file(&source.address, file.text(0), 0)?;
            let mut assembler = Assembler::new(self.is_wanted);
            while order(&dump.file, dump.offset) < end {
                assembler.take(dump.advance()?)?;
            }
            if let Some(events) = assembler.prepared.remove(xid) {
                return Ok(Some(events));
            }
        }
        Ok(None)
    }
}
