//! A place in the log, between two transactions.

use afterimage_engine::to_json;
use afterimage_model::{Error, Result};
use serde::{Deserialize, Serialize};

use super::state::Update;
use crate::binlog::{Dump, Gtid, GtidSet};
use crate::connection::{Connection, Flavor, TextRow};

pub(super) const POSITION_KEY: &str = "position";

const SYNTAX_ERROR: u16 = 1064;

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

    pub fn update(&self) -> Update {
        (POSITION_KEY.to_owned(), Some(to_json(self)))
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

    /// Whether the transaction `gtid`, which ends at `end`, comes before this position.
    pub fn includes(&self, end: &Self, gtid: Option<Gtid>) -> bool {
        match (&self.gtids, gtid) {
            (Some(gtids), Some(gtid)) if self.server != end.server => gtids.contains(gtid),
            _ => self.has_reached(end),
        }
    }

    pub fn order(&self) -> (u64, u64) {
        order(&self.file, self.offset)
    }
}

pub(super) fn order(file: &str, offset: u64) -> (u64, u64) {
    (file.rsplit('.').next().and_then(|number| number.parse().ok()).unwrap_or(0), offset)
}

/// The last file, its length, the databases that are logged and not, and MySQL's GTIDs.
pub(super) fn log_status(sql: &mut Connection) -> Result<TextRow> {
    let mut rows = match sql.rows("SHOW MASTER STATUS") {
        Err(fault) if fault.code() == SYNTAX_ERROR => sql.rows("SHOW BINARY LOG STATUS")?,
        rows => rows?,
    };
    rows.pop().ok_or_else(|| Error::new("the server keeps no binary log"))
}
