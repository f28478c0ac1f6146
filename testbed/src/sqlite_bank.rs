//! The campaigns' bank in a SQLite file, for a test that brings faults of its own.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::harness::bank::{self, Transfer};
use crate::harness::check::{self, Books};
use crate::harness::ledger::Ledger;
use crate::harness::store::Store;
use crate::{Topic, or_panic};

const ACCOUNTS: i64 = 50;

pub struct SqliteBank(TempDir);

impl SqliteBank {
    #[track_caller]
    pub fn open() -> Self {
        let opened = Self(TempDir::new().expect("a temporary folder"));
        std::fs::write(opened.schema_file(), bank::SCHEMA).expect("room for a file");
        or_panic(bank::open(&opened.ledger(), ACCOUNTS));
        // Messages carry no types.
        or_panic(opened.copy().connect().and_then(|mut copy| copy.execute(bank::SCHEMA)));
        opened
    }

    fn copy(&self) -> Ledger {
        Ledger::Sqlite(self.0.path().join("copy.db"))
    }

    /// Another SQLite file, whose tables are empty.
    pub fn copy_url(&self) -> String {
        self.copy().url()
    }

    /// The number of the last transfer that the copy has, or 0 if it cannot tell just now.
    pub fn last_copied(&self) -> i64 {
        self.copy().connect().and_then(|mut it| bank::last_transfer(&mut it)).unwrap_or(0)
    }

    fn ledger(&self) -> Ledger {
        Ledger::Sqlite(self.0.path().join("bank.db"))
    }

    pub fn url(&self) -> String {
        self.ledger().url()
    }

    /// For the `--schema` of a pipeline that reads its messages.
    pub fn schema_file(&self) -> PathBuf {
        self.0.path().join("bank.sql")
    }

    /// Commits a transfer for each number. The note in its journal row is `transfer-NUMBER.`
    #[track_caller]
    pub fn transfer(&self, numbers: RangeInclusive<i64>) {
        let mut session = or_panic(self.ledger().connect());
        or_panic(session.execute("PRAGMA busy_timeout = 60000"));
        for number in numbers {
            let (note, first_ids) = (&format!("'transfer-{number}.'"), [number % 47, number % 43]);
            let transfer = Transfer { number, cents: 7, accounts: 3, first_ids, memo: "", note };
            or_panic(session.execute(&format!("BEGIN IMMEDIATE; {}; COMMIT", transfer.sql())));
        }
    }

    /// The file of Unisys messages must hold each transfer once, whole and in order.
    #[track_caller]
    pub fn assert_copied_to(&self, file: &Path) {
        self.assert_held_by(&Store::File(file.to_owned()));
    }

    /// So must the topic of Unisys messages, and the copy that was made from it.
    #[track_caller]
    pub fn assert_delivered(&self, topic: &Topic) {
        self.assert_held_by(&Store::Kafka(topic.clone()));
        self.assert_held_by(&Store::Database(self.copy()));
    }

    #[track_caller]
    fn assert_held_by(&self, store: &Store) {
        or_panic(Books::of_bank(&self.ledger()).and_then(|books| check::compare(&books, store)));
    }
}
