//! Plays a topic, queue, file or trail from its start, and checks each transaction on the way.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::books::Books;
use crate::harness::bank::TOTAL_CENTS;

/// One transaction, or one run of a load's rows.
#[derive(Default)]
pub struct Transaction {
    pub is_load: bool,
    pub changes: Vec<Change>,
}

pub struct Change {
    pub table: String,
    /// The row's new cells over its old ones. `None` clears the table.
    pub cells: Option<BTreeMap<String, String>>,
}

#[derive(Default)]
struct Replay {
    books: Books,
    /// The newest transfer in any loaded row. Up to it, the stream carries only what each table's
    /// load lacked, so the total may be wrong.
    last_loaded: i64,
    last_streamed: i64,
    /// The tables that have had a change, and so must not be loaded again.
    streamed_tables: BTreeSet<String>,
    /// A resumed load from SQLite comes after the changes to the tables that had finished, and the
    /// total is wrong until it ends.
    load_runs_left: usize,
}

pub fn books(transactions: Vec<Transaction>) -> Result<Books> {
    let load_runs_left = transactions.iter().filter(|it| it.is_load).count();
    let mut replay = Replay { load_runs_left, ..Replay::default() };
    transactions.into_iter().try_for_each(|it| replay.play(it))?;
    Ok(replay.books)
}

impl Replay {
    fn play(&mut self, transaction: Transaction) -> Result<()> {
        let before = self.last_streamed;
        self.load_runs_left -= usize::from(transaction.is_load);
        for Change { table, cells } in transaction.changes {
            let was_streamed = self.streamed_tables.contains(&table);
            let Some(cells) = cells else {
                ensure!(!was_streamed, "{table} was cleared after transfer {before}");
                self.books.accounts.retain(|(owner, _), _| *owner != table);
                self.books.journal.retain(|_| table != "journal");
                continue;
            };
            let transfer = self.apply(table.clone(), &cells)?;
            if transaction.is_load {
                ensure!(!was_streamed, "{table} was loaded after transfer {before}");
                self.last_loaded = self.last_loaded.max(transfer);
            } else {
                let last = self.last_streamed;
                ensure!(transfer > before && transfer >= last, "{transfer} came after {last}");
                self.last_streamed = transfer;
                self.streamed_tables.insert(table);
            }
        }
        let last = self.last_streamed;
        if last > self.last_loaded && self.load_runs_left == 0 {
            let total: i64 = self.books.accounts.values().map(|account| account.cents).sum();
            ensure!(total == TOTAL_CENTS, "transfer {last} left {total} cents of {TOTAL_CENTS}");
        }
        Ok(())
    }

    /// Stores a row, and returns the number of its transfer.
    fn apply(&mut self, table: String, cells: &BTreeMap<String, String>) -> Result<i64> {
        let number = |column: &str| {
            let cell = cells.get(column).and_then(|cell| cell.parse::<i64>().ok());
            cell.with_context(|| format!("a row has no number in {column}: {cells:?}"))
        };
        let (transfer, cents) = (number("transfer")?, number("cents")?);
        if table == "journal" {
            self.books.journal.push([transfer, cents]);
            return Ok(transfer);
        }
        let key = (table, number("id")?);
        let is_newer = self.books.accounts.get(&key).is_none_or(|old| old.transfer < transfer);
        ensure!(is_newer, "{key:?} got transfer {transfer} again, or late");
        let account = self.books.accounts.entry(key).or_default();
        (account.cents, account.transfer) = (cents, transfer);
        account.memo_bytes = cells.get("memo").map_or(account.memo_bytes, |it| it.len() as i64);
        Ok(transfer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With one account in each table.
    fn row(table: &str, transfer: i64) -> Change {
        let cents = TOTAL_CENTS / 2 + if table == "checking" { -transfer } else { transfer };
        let cells = [("id", 0), ("cents", cents), ("transfer", transfer)];
        let cells = cells.map(|(column, value)| (column.to_owned(), value.to_string()));
        Change { table: table.to_owned(), cells: Some(cells.into()) }
    }

    fn accepts(transactions: &[(i64, &[&str])]) -> bool {
        let transaction = |&(transfer, tables): &(i64, &[&str])| Transaction {
            is_load: transfer == 0,
            changes: tables.iter().map(|table| row(table, transfer)).collect(),
        };
        books(transactions.iter().map(transaction).collect()).is_ok()
    }

    #[test]
    fn a_repeat_a_reordering_and_a_split_are_refused() {
        let both = &["checking", "savings"][..];
        assert!(accepts(&[(0, both), (1, both), (2, both)]));
        assert!(!accepts(&[(0, both), (1, both), (1, both)]));
        assert!(!accepts(&[(0, both), (0, both)]));
        assert!(!accepts(&[
            (0, both),
            (1, both),
            (0, &["journal"]),
            (2, &["journal"]),
            (0, &["journal"])
        ]));
        assert!(!accepts(&[(0, both), (2, both), (1, both)]));
        assert!(!accepts(&[(0, both), (1, &both[..1]), (1, &both[1..])]));
    }
}
