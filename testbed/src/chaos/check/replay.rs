//! Plays a topic, queue, file or trail from its start, and checks each transaction on the way.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::books::Books;
use crate::chaos::bank::TOTAL_CENTS;

/// One transaction, or one run of a load's rows.
#[derive(Default)]
pub struct Unit {
    pub is_load: bool,
    pub actions: Vec<Action>,
}

pub struct Action {
    pub table: String,
    /// The row's new cells over its old ones. `None` clears the table.
    pub cells: Option<BTreeMap<String, String>>,
}

#[derive(Default)]
struct Replay {
    books: Books,
    /// Up to the newest snapshot, the stream carries only what each table's load lacked.
    last_loaded: i64,
    last_streamed: i64,
}

pub fn books(units: Vec<Unit>) -> Result<Books> {
    let mut replay = Replay::default();
    units.into_iter().try_for_each(|unit| replay.play(unit))?;
    Ok(replay.books)
}

impl Replay {
    fn play(&mut self, unit: Unit) -> Result<()> {
        let before = self.last_streamed;
        for Action { table, cells } in unit.actions {
            let Some(cells) = cells else {
                ensure!(before == 0, "{table} was cleared after transfer {before}");
                self.books.accounts.retain(|(owner, _), _| *owner != table);
                self.books.journal.retain(|_| table != "journal");
                continue;
            };
            let transfer = self.apply(table, &cells)?;
            if unit.is_load {
                ensure!(before == 0, "a row was loaded after transfer {before}");
                self.last_loaded = self.last_loaded.max(transfer);
            } else {
                let last = self.last_streamed;
                ensure!(transfer > before && transfer >= last, "{transfer} came after {last}");
                self.last_streamed = transfer;
            }
        }
        let last = self.last_streamed;
        if last > self.last_loaded {
            let total: i64 = self.books.accounts.values().map(|account| account.cents).sum();
            ensure!(total == TOTAL_CENTS, "transfer {last} left {total} cents of {TOTAL_CENTS}");
        }
        Ok(())
    }

    /// Returns the row's transfer.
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
        let is_news = self.books.accounts.get(&key).is_none_or(|old| old.transfer < transfer);
        ensure!(is_news, "{key:?} got transfer {transfer} again, or late");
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
    fn row(table: &str, transfer: i64) -> Action {
        let cents = TOTAL_CENTS / 2 + if table == "checking" { -transfer } else { transfer };
        let cells = [("id", 0), ("cents", cents), ("transfer", transfer)];
        let cells = cells.map(|(column, value)| (column.to_owned(), value.to_string()));
        Action { table: table.to_owned(), cells: Some(cells.into()) }
    }

    fn accepts(transactions: &[(i64, &[&str])]) -> bool {
        let unit = |&(transfer, tables): &(i64, &[&str])| Unit {
            is_load: transfer == 0,
            actions: tables.iter().map(|table| row(table, transfer)).collect(),
        };
        books(transactions.iter().map(unit).collect()).is_ok()
    }

    #[test]
    fn a_repeat_a_reordering_and_a_split_are_refused() {
        let both = &["checking", "savings"][..];
        assert!(accepts(&[(0, both), (1, both), (2, both)]));
        assert!(!accepts(&[(0, both), (1, both), (1, both)]));
        assert!(!accepts(&[(0, both), (0, both)]));
        assert!(!accepts(&[(0, both), (2, both), (1, both)]));
        assert!(!accepts(&[(0, both), (1, &both[..1]), (1, &both[1..])]));
    }
}
