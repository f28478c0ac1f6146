//! The workload: transfers between two tables, numbered in commit order.
//!
//! A transfer takes from checking accounts, writes its number in a journal that has no key, and
//! only then pays into savings accounts. So wherever it is split, the total is wrong; and if it
//! comes twice, so does its journal row. Each account holds the number of its last transfer.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use rand::RngExt;
use rand::rngs::StdRng;

use super::ledger::{Ledger, Session};

pub const ACCOUNT_TABLES: [&str; 2] = ["checking", "savings"];
const ACCOUNTS: i64 = 250;
const OPENING_CENTS: i64 = 100_000;
pub const TOTAL_CENTS: i64 = 2 * ACCOUNTS * OPENING_CENTS;
/// On every account, it makes a transaction too large for one chunk or one message.
const LARGE_MEMO_BYTES: usize = 1_400;

pub const SCHEMA: &str = "\
CREATE TABLE checking (id bigint PRIMARY KEY, cents bigint, transfer bigint, memo text);
CREATE TABLE savings (id bigint PRIMARY KEY, cents bigint, transfer bigint, memo text);
CREATE TABLE journal (transfer bigint, cents bigint);
";

pub fn open(ledger: &Ledger) -> Result<()> {
    let mut session = ledger.connect()?;
    session.execute(SCHEMA)?;
    if let Ledger::Postgres(_) = ledger {
        session.execute("ALTER TABLE journal REPLICA IDENTITY FULL")?;
    }
    let rows: Vec<_> = (0..ACCOUNTS).map(|id| format!("({id}, {OPENING_CENTS}, 0, '')")).collect();
    let fill = |table| session.execute(&format!("INSERT INTO {table} VALUES {}", rows.join(", ")));
    ACCOUNT_TABLES.into_iter().try_for_each(fill)
}

/// Makes a target's journal, with a column in which it numbers the rows as they arrive.
pub fn prepare_copy(ledger: &Ledger, source_schema: Option<&str>) -> Result<()> {
    if let (Ledger::Postgres(database), Some(schema)) = (ledger, source_schema) {
        let name = database.name();
        database.execute(&format!("CREATE SCHEMA {schema}"));
        database.execute(&format!("ALTER DATABASE {name} SET search_path = {schema}"));
    }
    let arrival = match ledger {
        Ledger::Postgres(_) => ", rowid bigserial",
        Ledger::Mysql(_) => ", rowid bigint AUTO_INCREMENT, KEY (rowid)",
        Ledger::Sqlite(_) => "",
    };
    let journal = format!("CREATE TABLE journal (transfer bigint, cents bigint{arrival})");
    ledger.connect()?.execute(&journal)
}

/// Works until `is_closed`. An error means that the database is down or locked: the journal then
/// says whether the last transfer happened.
pub fn work(ledger: &Ledger, mut random: StdRng, is_closed: &AtomicBool) {
    while !is_closed.load(SeqCst) {
        let _ = ledger.connect().and_then(|session| transfer(session, &mut random, is_closed));
        sleep(Duration::from_millis(100));
    }
}

fn transfer(mut session: Session, random: &mut StdRng, is_closed: &AtomicBool) -> Result<()> {
    let [mut last] = session.row("SELECT COALESCE(MAX(transfer), 0) FROM journal")?;
    while !is_closed.load(SeqCst) {
        let is_kept = !random.random_ratio(1, 8);
        let number = if is_kept { last + 1 } else { -1 };
        let (accounts, memo) = match random.random_ratio(1, 60) {
            true => (ACCOUNTS, format!("{:0>LARGE_MEMO_BYTES$}", last + 1)),
            false => (random.random_range(1..=3), String::new()),
        };
        let cents = random.random_range(1..=500);
        let [debit, credit] = [("checking", '-'), ("savings", '+')].map(|(table, sign)| {
            let first = random.random_range(0..=ACCOUNTS - accounts);
            format!(
                "UPDATE {table} SET cents = cents {sign} {cents}, transfer = {number}, \
                 memo = '{memo}' WHERE id >= {first} AND id < {first} + {accounts}"
            )
        });
        let entry = format!("INSERT INTO journal VALUES ({number}, {})", cents * accounts);
        let end = if is_kept { "COMMIT" } else { "ROLLBACK" };
        session.execute(&format!("BEGIN; {debit}; {entry}; {credit}; {end}"))?;
        last += i64::from(is_kept);
        sleep(Duration::from_millis(random.random_range(0..200)));
    }
    Ok(())
}
