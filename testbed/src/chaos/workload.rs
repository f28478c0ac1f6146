//! The campaign's application: random transfers, of which some are rolled back and some are large.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::harness::bank::{self, Transfer};
use crate::harness::ledger::{Ledger, Session};

/// How many accounts each table has.
pub const ACCOUNTS: i64 = 250;
/// A memo this long on every account makes a transaction too large for one chunk or one message.
const LARGE_MEMO_BYTES: usize = 1_400;

/// Makes transfers until `is_closed`. After an error, which means that the database is down or
/// locked, it connects again and learns from the journal whether the last transfer happened.
pub fn run(ledger: &Ledger, random: StdRng, is_closed: &AtomicBool) {
    run_with_pauses(ledger, random, 200, is_closed);
}

/// As [`run`], with up to so many `milliseconds` between transfers.
pub fn run_with_pauses(
    ledger: &Ledger,
    mut random: StdRng,
    milliseconds: u64,
    is_closed: &AtomicBool,
) {
    while !is_closed.load(SeqCst) {
        let _ = ledger
            .connect()
            .and_then(|session| transfer(session, &mut random, milliseconds, is_closed));
        sleep(Duration::from_millis(100));
    }
}

fn transfer(
    mut session: Session,
    random: &mut StdRng,
    milliseconds: u64,
    is_closed: &AtomicBool,
) -> Result<()> {
    let mut last = bank::last_transfer(&mut session)?;
    while !is_closed.load(SeqCst) {
        let is_kept = !random.random_ratio(1, 8);
        let number = if is_kept { last + 1 } else { -1 };
        let (accounts, memo) = match random.random_ratio(1, 60) {
            true => (ACCOUNTS, format!("{:0>LARGE_MEMO_BYTES$}", last + 1)),
            false => (random.random_range(1..=3), String::new()),
        };
        let cents = random.random_range(1..=500);
        let first_ids = [(); 2].map(|()| random.random_range(0..=ACCOUNTS - accounts));
        let transfer = Transfer { number, cents, accounts, first_ids, memo: &memo, note: "NULL" };
        let end = if is_kept { "COMMIT" } else { "ROLLBACK" };
        session.execute(&format!("BEGIN; {}; {end}", transfer.sql()))?;
        last += i64::from(is_kept);
        sleep(Duration::from_millis(random.random_range(0..milliseconds)));
    }
    Ok(())
}
