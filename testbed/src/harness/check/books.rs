//! All that the bank or a copy holds.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::harness::bank::ACCOUNT_TABLES;
use crate::harness::ledger::Ledger;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Account {
    pub cents: i64,
    pub transfer: i64,
    pub memo_bytes: i64,
}

#[derive(Default)]
pub struct Books {
    /// By table and id.
    pub accounts: BTreeMap<(String, i64), Account>,
    /// Each transfer's number and amount, in the order of arrival.
    pub journal: Vec<[i64; 2]>,
}

impl Books {
    /// Reads the database where the transfers are made.
    pub fn of_bank(bank: &Ledger) -> Result<Self> {
        Self::read(bank, "transfer")
    }

    pub(super) fn read(ledger: &Ledger, journal_order: &str) -> Result<Self> {
        let (mut session, mut accounts) = (ledger.connect()?, BTreeMap::new());
        for table in ACCOUNT_TABLES {
            let query = format!("SELECT id, cents, transfer, LENGTH(memo) FROM {table}");
            for [id, cents, transfer, memo_bytes] in session.rows(&query)? {
                accounts.insert((table.to_owned(), id), Account { cents, transfer, memo_bytes });
            }
        }
        let query = format!("SELECT transfer, cents FROM journal ORDER BY {journal_order}");
        Ok(Self { accounts, journal: session.rows(&query)? })
    }

    pub fn check_against(&self, bank: &Self) -> Result<()> {
        for (got, made) in self.journal.iter().zip(&bank.journal) {
            ensure!(got == made, "the journal has {got:?} where the bank's has {made:?}");
        }
        let (got, made) = (self.journal.len(), bank.journal.len());
        ensure!(got == made, "{got} transfers arrived, of {made}");
        ensure!(made > 0, "the bank made no transfer");
        for key in bank.accounts.keys().chain(self.accounts.keys()) {
            let (got, made) = (self.accounts.get(key), bank.accounts.get(key));
            ensure!(got == made, "{key:?} is {got:?}, but {made:?} at the bank");
        }
        Ok(())
    }
}
