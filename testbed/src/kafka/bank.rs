//! The campaigns' bank, for a test that sends it through a topic in the Unisys format.

use anyhow::Result;
use tempfile::TempDir;

use super::Topic;
use crate::harness::bank::{self, Transfer};
use crate::harness::check::{self, Books};
use crate::harness::ledger::Ledger;
use crate::harness::store::Store;
use crate::or_panic;

const ACCOUNTS: i64 = 50;

/// A SQLite database where transfers are made, and another for a copy.
pub struct KafkaBank(TempDir);

impl KafkaBank {
    #[track_caller]
    pub fn open() -> Self {
        let this = Self(or_panic(TempDir::new().map_err(Into::into)));
        or_panic(bank::open(&this.bank(), ACCOUNTS));
        // Messages carry no types.
        or_panic(this.copy().connect().and_then(|mut copy| copy.execute(bank::SCHEMA)));
        this
    }

    pub fn url(&self) -> String {
        self.bank().url()
    }

    pub fn copy_url(&self) -> String {
        self.copy().url()
    }

    /// Commits one transfer. Their numbers must rise.
    #[track_caller]
    pub fn transfer(&self, number: i64) {
        let first_ids = [7, 11].map(|step| number * step % (ACCOUNTS - 3));
        let transfer =
            Transfer { number, cents: number, accounts: 3, first_ids, memo: "", note: "''" };
        let sql =
            format!("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE; {}; COMMIT", transfer.sql());
        or_panic(self.bank().connect().and_then(|mut session| session.execute(&sql)));
    }

    /// The number of the last transfer that the copy has, or 0 if it cannot tell just now.
    pub fn last_copied(&self) -> i64 {
        self.copy().connect().and_then(|mut it| bank::last_transfer(&mut it)).unwrap_or(0)
    }

    /// The topic and the copy must each have every transfer once, whole and in order.
    #[track_caller]
    pub fn assert_delivered(&self, topic: &Topic) {
        let compare =
            |store| -> Result<_> { check::compare(&Books::of_bank(&self.bank())?, &store) };
        or_panic(compare(Store::Kafka(topic.clone())));
        or_panic(compare(Store::Database(self.copy())));
    }

    fn bank(&self) -> Ledger {
        Ledger::Sqlite(self.0.path().join("bank.db"))
    }

    fn copy(&self) -> Ledger {
        Ledger::Sqlite(self.0.path().join("copy.db"))
    }
}
