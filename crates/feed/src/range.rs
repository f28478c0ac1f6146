//! `--from` and `--until` with a transaction's id, which only decoding can find.
//!
//! A transport can resume only at a message, and a message may hold many transactions. So a run
//! that stops inside a message leaves the transport's position before it, and records how many of
//! its transactions are done. That count is keyed by the message's hash, since the next run may be
//! given another file.

use std::collections::BTreeMap;

use afterimage_engine::{Bound, KeyFamily, Start, Updates};
use afterimage_model::{Error, Event, Result};

use crate::OWNER;

const TRANSACTIONS_DONE: KeyFamily<u64> = KeyFamily::new(OWNER, "transactions_done/");

pub(crate) struct TransactionRange {
    /// The id to start at, until it comes.
    awaited: Option<String>,
    /// The id to stop after.
    last: Option<String>,
    partly_done: BTreeMap<String, u64>,
    /// The hash of the first message past the transport's position.
    first_hash: Option<String>,
    /// The transactions past the transport's position: those seen, and those done by an earlier run.
    seen: u64,
    done: u64,
    /// Whether the transaction that the events are now in is forwarded.
    is_admitted: bool,
    is_closed: bool,
}

impl TransactionRange {
    pub fn new(start: &Start) -> Result<Self> {
        let id = |bound: &Bound| match bound {
            Bound::Transaction(id) => Some(id.clone()),
            Bound::Earliest | Bound::Latest | Bound::Time(_) | Bound::Offset(_) => None,
        };
        let reloads = start.options.reload.is_some();
        let awaited = id(&start.options.from).filter(|_| start.is_new || reloads);
        let last = start.options.until.as_ref().and_then(id);
        let notes = start.checkpoint.read_all(&TRANSACTIONS_DONE)?.into_iter().filter(|_| !reloads);
        let partly_done = notes.map(|(hash, done)| (hash.to_owned(), done)).collect();
        Ok(Self {
            awaited,
            last,
            partly_done,
            first_hash: None,
            seen: 0,
            done: 0,
            is_admitted: true,
            is_closed: false,
        })
    }

    /// Whether it counts transactions, which makes sense only within one partition.
    pub fn is_in_use(&self) -> bool {
        self.awaited.is_some() || self.last.is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The transaction to stop at, while it has not come.
    pub fn unreached(&self) -> Option<&str> {
        self.last.as_deref().filter(|_| !self.is_closed)
    }

    /// Called with each message, before it is decoded.
    pub fn enter(&mut self, message: &[u8]) {
        if self.first_hash.is_none() && (self.last.is_some() || !self.partly_done.is_empty()) {
            let hash = blake3::hash(message).to_hex()[..32].to_owned();
            self.done = self.partly_done.remove(&hash).unwrap_or(0);
            self.first_hash = Some(hash);
        }
    }

    pub fn admits(&mut self, event: &Event) -> bool {
        if let Event::Begin(transaction) = event {
            self.awaited.take_if(|id| transaction.id.as_ref() == Some(id));
            // A transaction that was split between messages begins again under the same id.
            let is_last = self.last.is_some() && transaction.id == self.last;
            let is_past_the_end = self.is_closed && !is_last;
            self.is_closed |= is_last;
            self.seen += u64::from(!is_past_the_end);
            self.is_admitted = self.awaited.is_none() && !is_past_the_end && self.seen > self.done;
        }
        self.is_admitted
    }

    /// Called at each mark. Says whether the transport's position may move past what was decoded.
    pub fn may_advance(&mut self, updates: &mut Updates) -> bool {
        match self.first_hash.take() {
            Some(hash) if self.is_closed => {
                updates.extend([TRANSACTIONS_DONE.set(&hash, &self.seen.max(self.done))])
            }
            Some(hash) if self.done > 0 => updates.extend([TRANSACTIONS_DONE.delete(&hash)]),
            _ => {}
        }
        (self.seen, self.done) = (0, 0);
        !self.is_closed
    }

    /// Whether the first transaction is yet to come. Nothing is committed until it has.
    pub fn is_searching(&self) -> bool {
        self.awaited.is_some()
    }

    /// Called when all that there is has been read.
    pub fn check_found(&self) -> Result<()> {
        match &self.awaited {
            Some(id) => Err(Error::new(format!("--from: the input has no transaction {id:?}"))
                .fix("check the id, or start from a time or an offset")),
            None => Ok(()),
        }
    }
}
