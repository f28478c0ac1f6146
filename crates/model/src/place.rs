//! Where a change lies in its source's log or in a load.
//!
//! A source gives it only to a target that [asks](crate::message::SourceDetail).

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcePlace {
    /// For a loaded row, that of its snapshot.
    pub log: Option<LogPlace>,
    /// For a row of a load that is read from one snapshot.
    pub rank: Option<LoadRank>,
}

/// Where two apply to a row, it has the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoadRank {
    Last,
    First,
    LastOfTable,
    FirstOfTable,
    Middle,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LogPlace {
    Wal { lsn: u64, transaction: Arc<WalTransaction> },
    Binlog(BinlogEvent),
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WalTransaction {
    pub xid: u64,
    /// Where the transaction before it ends, if that is known.
    pub previous_end: Option<u64>,
    /// The log tells it last, so it is set only just before the transaction's `End` is sent.
    #[serde(skip)]
    pub end: OnceLock<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BinlogEvent {
    pub file: Arc<str>,
    /// Where the event starts.
    pub offset: u64,
    /// The change's position among the event's rows, from 0.
    pub row: u32,
    pub server_id: u32,
    pub gtid: Option<Arc<str>>,
    pub thread: Option<u32>,
    pub time: Option<Timestamp>,
}

impl LogPlace {
    /// As a change's envelope holds it.
    pub fn of_change(self) -> Box<SourcePlace> {
        Box::new(SourcePlace { log: Some(self), rank: None })
    }
}
