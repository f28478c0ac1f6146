//! The workload: transfers between two tables, numbered in commit order.
//!
//! A transfer takes from checking accounts, writes its number in a journal that has no key, and
//! only then pays into savings accounts. If a transfer is split anywhere, the total is wrong. If
//! it is delivered twice, so is its journal row. Each account holds the number of its last transfer.

use anyhow::Result;

use super::ledger::{Ledger, Session};

pub const ACCOUNT_TABLES: [&str; 2] = ["checking", "savings"];
/// The sum of all accounts, however many there are.
pub const TOTAL_CENTS: i64 = 50_000_000;

pub const SCHEMA: &str = "\
CREATE TABLE checking (id bigint PRIMARY KEY, cents bigint, transfer bigint, memo text);
CREATE TABLE savings (id bigint PRIMARY KEY, cents bigint, transfer bigint, memo text);
CREATE TABLE journal (transfer bigint, cents bigint, note text);
";

pub struct Transfer<'a> {
    pub number: i64,
    /// What each account pays or receives.
    pub cents: i64,
    /// How many accounts of each table take part.
    pub accounts: i64,
    /// The first of them in `checking`, and in `savings`.
    pub first_ids: [i64; 2],
    /// The text that each of those accounts gets.
    pub memo: &'a str,
    /// The SQL expression for the journal row's note.
    pub note: &'a str,
}

impl Transfer<'_> {
    /// Its three statements, with no `BEGIN` or `COMMIT`.
    pub fn sql(&self) -> String {
        let Self { number, cents, accounts, first_ids: [debited, credited], memo, note } = self;
        let update = |table, sign, first| {
            format!(
                "UPDATE {table} SET cents = cents {sign} {cents}, transfer = {number}, \
                 memo = '{memo}' WHERE id >= {first} AND id < {first} + {accounts}"
            )
        };
        let (debit, credit) = (update("checking", '-', debited), update("savings", '+', credited));
        let amount = cents * accounts;
        format!("{debit}; INSERT INTO journal VALUES ({number}, {amount}, {note}); {credit}")
    }
}

/// Creates the tables, with `accounts` rows in each of the two account tables.
pub fn open(ledger: &Ledger, accounts: i64) -> Result<()> {
    let mut session = ledger.connect()?;
    session.execute(SCHEMA)?;
    if let Ledger::Postgres(_) = ledger {
        session.execute("ALTER TABLE journal REPLICA IDENTITY FULL")?;
    }
    let cents = TOTAL_CENTS / (2 * accounts);
    let rows: Vec<_> = (0..accounts).map(|id| format!("({id}, {cents}, 0, '')")).collect();
    let fill = |table| session.execute(&format!("INSERT INTO {table} VALUES {}", rows.join(", ")));
    ACCOUNT_TABLES.into_iter().try_for_each(fill)
}

/// The number of the last transfer that was committed, or 0.
pub fn last_transfer(session: &mut Session) -> Result<i64> {
    session.row("SELECT COALESCE(MAX(transfer), 0) FROM journal").map(|[last]| last)
}

/// Creates the journal of a `copy` of `bank`, with a column that numbers the rows as they arrive.
pub fn prepare_copy(copy: &Ledger, bank: &Ledger) -> Result<()> {
    // PostgreSQL puts a MySQL database's tables in a schema of that name.
    if let (Ledger::Postgres(database), Ledger::Mysql(source)) = (copy, bank) {
        let (name, schema) = (database.name(), source.name());
        database.execute(&format!("CREATE SCHEMA {schema}"));
        database.execute(&format!("ALTER DATABASE {name} SET search_path = {schema}"));
    }
    let arrival = match copy {
        Ledger::Postgres(_) => ", rowid bigserial",
        Ledger::Mysql(_) => ", rowid bigint AUTO_INCREMENT, KEY (rowid)",
        Ledger::Sqlite(_) => "",
    };
    let note = if let Ledger::Mysql(_) = copy { "longtext" } else { "text" };
    let columns = format!("transfer bigint, cents bigint, note {note}{arrival}");
    copy.connect()?.execute(&format!("CREATE TABLE journal ({columns})"))
}
