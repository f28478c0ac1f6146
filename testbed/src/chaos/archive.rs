//! A table that no transfer touches, and whose reload lasts long enough to be interrupted.

use anyhow::{Result, ensure};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::harness::ledger::Ledger;
use crate::host::poll;

pub const TABLE: &str = "archive";
const DOUBLINGS: u32 = 15;
const ROWS: i64 = 1 << DOUBLINGS;

pub fn create(bank: &Ledger) -> Result<()> {
    let doubling = |power| {
        format!("INSERT INTO archive SELECT id + {}, cents, memo FROM archive;", 1 << power)
    };
    bank.connect()?.execute(&format!(
        "CREATE TABLE archive (id bigint PRIMARY KEY, cents bigint, memo text);
         INSERT INTO archive VALUES (1, 1, '{}'); {}",
        "x".repeat(300),
        String::from_iter((0..DOUBLINGS).map(doubling))
    ))
}

/// Changes a row of the copy and moves another out of place. It tries again while the pipeline has
/// the table locked.
pub fn spoil(copy: &Ledger, random: &mut StdRng) -> Result<()> {
    let [changed, moved] = [(); 2].map(|()| random.random_range(1..=ROWS));
    let sql = format!(
        "UPDATE archive SET cents = 2 WHERE id = {changed};
         UPDATE archive SET id = {} WHERE id = {moved}",
        -i64::from(random.random::<u32>())
    );
    poll("the copy is spoiled", || Ok(copy.connect()?.execute(&sql).is_ok()))
}

pub fn check(copy: &Ledger) -> Result<()> {
    let found = copy.connect()?.row("SELECT COUNT(*), SUM(cents), MIN(id) FROM archive")?;
    ensure!(found == [ROWS, ROWS, 1], "the archive's rows, cents and first id are {found:?}");
    Ok(())
}
