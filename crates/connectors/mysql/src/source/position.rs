//! A place in the log, between two transactions.

use afterimage_capture::log_gap;
use afterimage_model::place::BinlogEvent;
use afterimage_model::{Error, Event, Result, Transaction};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::binlog::{Dump, Gtid, GtidSet, Session, event};
use crate::connection::{Connection, Flavor, TextRow};
use crate::role::SYNTAX_ERROR;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    /// The server whose file this is: MySQL's UUID, or MariaDB's id.
    pub server: String,
    pub file: String,
    pub offset: u64,
    /// When the file was begun.
    pub file_time: Option<u32>,
    /// All the transactions before it, unless one of them had no GTID that we can read.
    pub gtids: Option<GtidSet>,
}

impl Position {
    pub fn end_of_log(sql: &mut Connection) -> Result<Self> {
        let status = log_status(sql)?;
        let (server, gtids) = match sql.flavor {
            Flavor::MariaDb => {
                let server = sql.row("SELECT @@server_id, @@gtid_binlog_pos")?;
                (server.text(0).to_owned(), GtidSet::parse(server.text(1)))
            }
            Flavor::MySql => {
                let server = sql.row("SELECT @@server_uuid, @@gtid_mode")?;
                let gtids = GtidSet::parse(status.text(4)).filter(|_| server.text(1) == "ON");
                (server.text(0).to_owned(), gtids)
            }
        };
        Ok(Self {
            server,
            file: status.text(0).to_owned(),
            offset: status.get(1)?,
            file_time: None,
            gtids,
        })
    }

    /// Moves to where the dump is, and says whether that is further on.
    pub fn catch_up(&mut self, dump: &Dump) -> bool {
        let is_ahead = dump.file_time.is_some() && order(&dump.file, dump.offset) > self.order();
        if is_ahead {
            self.file.clone_from(&dump.file);
            (self.offset, self.file_time) = (dump.offset, dump.file_time);
        }
        is_ahead
    }

    pub fn add(&mut self, gtid: Option<Gtid>) {
        match (&mut self.gtids, gtid) {
            (Some(gtids), Some(gtid)) => gtids.add(gtid),
            _ => self.gtids = None,
        }
    }

    pub fn has_reached(&self, other: &Self) -> bool {
        match (&self.gtids, &other.gtids) {
            (Some(ours), Some(theirs)) if self.server != other.server => ours.contains_all(theirs),
            _ => self.order() >= other.order(),
        }
    }

    /// Whether the transaction comes before this position.
    pub fn includes(&self, &Commit { end, gtid, .. }: &Commit) -> bool {
        match (&self.gtids, gtid) {
            (Some(gtids), Some(gtid)) if self.server != end.server => gtids.contains(gtid),
            _ => self.has_reached(end),
        }
    }

    pub fn order(&self) -> (u64, u64) {
        order(&self.file, self.offset)
    }
}

/// Where and when a transaction committed.
pub(super) struct Commit<'a> {
    pub end: &'a Position,
    pub gtid: Option<Gtid>,
    pub session: Session,
    pub time: u32,
}

impl Commit<'_> {
    pub fn id(&self) -> String {
        self.gtid.map_or_else(
            || format!("{}:{}", self.end.file, self.end.offset),
            |gtid| gtid.to_string(),
        )
    }

    pub fn timestamp(&self) -> Timestamp {
        Timestamp::from_second(self.time.into()).unwrap_or_default()
    }

    pub fn begin(&self) -> Event {
        let (id, committed_at) = (Some(self.id()), Some(self.timestamp()));
        Event::Begin(Transaction { id, committed_at, ..Transaction::default() })
    }

    /// Where the first change of one of its events lies.
    pub fn place_of(&self, event: event::Event) -> BinlogEvent {
        BinlogEvent {
            file: self.end.file.as_str().into(),
            offset: event.start.into(),
            row: 0,
            server_id: event.server,
            gtid: self.gtid.map(|gtid| gtid.to_string().into()),
            thread: self.session.thread,
            time: self.session.committed_at.or(Timestamp::from_second(event.time.into()).ok()),
        }
    }

    pub fn gap(&self, cause: &str) -> Error {
        log_gap(&format!("at {}, {cause}", self.id()))
    }
}

/// A place in one server's log as a pair that sorts: the file's number, and the offset.
pub(super) fn order(file: &str, offset: u64) -> (u64, u64) {
    (file.rsplit('.').next().and_then(|number| number.parse().ok()).unwrap_or(0), offset)
}

/// The last file, its length, the databases that are logged and not, and MySQL's GTIDs.
pub(super) fn log_status(sql: &mut Connection) -> Result<TextRow> {
    let mut rows = match sql.rows("SHOW MASTER STATUS") {
        Err(error) if error.code() == Some(SYNTAX_ERROR) => sql.rows("SHOW BINARY LOG STATUS")?,
        rows => rows?,
    };
    rows.pop().ok_or_else(|| Error::new("the server keeps no binary log"))
}
