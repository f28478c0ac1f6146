//! Reads a database target all along, to catch it showing part of a transaction.
//!
//! During a load the tables may be of different ages. One load can leave them agreeing, but only
//! the stream can move them on together: so the second whole state seen proves the load done.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::chaos::bank::TOTAL_CENTS;
use crate::chaos::ledger::{Ledger, Session};

/// One statement, and so one snapshot.
const GLANCE: &str = "SELECT \
    (SELECT SUM(cents) FROM checking) + (SELECT SUM(cents) FROM savings), \
    (SELECT MAX(transfer) FROM checking), (SELECT MAX(transfer) FROM savings), \
    (SELECT MAX(transfer) FROM journal), (SELECT COUNT(*) FROM journal)";

#[derive(Default)]
pub struct Watcher {
    last_transfer: AtomicU64,
    first_whole_transfer: OnceLock<i64>,
    is_strict: AtomicBool,
    complaint: OnceLock<String>,
}

impl Watcher {
    /// An error means that the server is down, or that a table is not there yet.
    pub fn watch(&self, copy: &Ledger, is_over: &AtomicBool) {
        let glance_on = |mut session: Session| {
            while !is_over.load(SeqCst) {
                self.judge(session.row(GLANCE)?);
                sleep(Duration::from_millis(20));
            }
            Ok(())
        };
        while !is_over.load(SeqCst) && copy.connect().and_then(glance_on).is_err() {
            sleep(Duration::from_millis(200));
        }
    }

    pub fn last_transfer(&self) -> u64 {
        self.last_transfer.load(SeqCst)
    }

    /// Whether the load is known to be done.
    pub fn is_strict(&self) -> bool {
        self.is_strict.load(SeqCst)
    }

    pub fn verdict(&self) -> Result<()> {
        self.complaint.get().map_or(Ok(()), |complaint| bail!("{complaint}"))
    }

    fn judge(&self, [total, checking, savings, journal, entries]: [i64; 5]) {
        let before = self.last_transfer.swap(journal.unsigned_abs(), SeqCst);
        let is_whole = total == TOTAL_CENTS && [checking, savings, entries] == [journal; 3];
        if self.is_strict() && (!is_whole || journal.unsigned_abs() < before) {
            let _ = self.complaint.set(format!(
                "after transfer {before}, a reader saw {total} cents of {TOTAL_CENTS}, checking at \
                 transfer {checking}, savings at {savings}, and {entries} entries up to {journal}"
            ));
        }
        if is_whole && journal > *self.first_whole_transfer.get_or_init(|| journal) {
            self.is_strict.store(true, SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{TOTAL_CENTS, Watcher};

    const SPLIT: [i64; 5] = [TOTAL_CENTS - 9, 3, 2, 2, 2];
    const REPEAT: [i64; 5] = [TOTAL_CENTS, 3, 3, 3, 4];

    fn accepts(glances: &[[i64; 5]]) -> bool {
        let watcher = Watcher::default();
        glances.iter().for_each(|&glance| watcher.judge(glance));
        watcher.verdict().is_ok()
    }

    #[test]
    fn only_a_load_may_show_a_broken_state() {
        let whole = |transfer| [TOTAL_CENTS, transfer, transfer, transfer, transfer];
        assert!(accepts(&[whole(1), SPLIT, whole(3), whole(4)]));
        for broken in [SPLIT, REPEAT, whole(1)] {
            assert!(!accepts(&[whole(1), whole(2), broken]), "{broken:?}");
        }
    }
}
