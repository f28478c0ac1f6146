//! Reads a database target throughout a trial, to catch it showing part of a transaction.
//!
//! During a load the tables may come from different snapshots, so nothing is required of them. A
//! load may leave them consistent, but only the stream can advance them together. So the second
//! consistent state that is seen proves that the load is done, and every later state must be
//! consistent.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::harness::bank::TOTAL_CENTS;
use crate::harness::ledger::{Ledger, Session};

/// This is one statement, so that it reads one snapshot.
const SAMPLE: &str = "SELECT \
    (SELECT SUM(cents) FROM checking) + (SELECT SUM(cents) FROM savings), \
    (SELECT MAX(transfer) FROM checking), (SELECT MAX(transfer) FROM savings), \
    (SELECT MAX(transfer) FROM journal), (SELECT COUNT(*) FROM journal)";

#[derive(Default)]
pub struct Monitor {
    last_transfer: AtomicU64,
    first_whole_transfer: OnceLock<i64>,
    is_strict: AtomicBool,
    violation: OnceLock<String>,
}

impl Monitor {
    /// Samples `copy` until `is_over`. It connects again after any error, which means that the
    /// server is down or that a table is not there yet.
    pub fn watch(&self, copy: &Ledger, is_over: &AtomicBool) {
        let sample_with = |mut session: Session| {
            while !is_over.load(SeqCst) {
                self.judge(session.row(SAMPLE)?);
                sleep(Duration::from_millis(20));
            }
            Ok(())
        };
        while !is_over.load(SeqCst) && copy.connect().and_then(sample_with).is_err() {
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
        self.violation.get().map_or(Ok(()), |violation| bail!("{violation}"))
    }

    fn judge(&self, [total, checking, savings, journal, entries]: [i64; 5]) {
        let before = self.last_transfer.swap(journal.unsigned_abs(), SeqCst);
        let is_whole = total == TOTAL_CENTS && [checking, savings, entries] == [journal; 3];
        if self.is_strict() && (!is_whole || journal.unsigned_abs() < before) {
            let _ = self.violation.set(format!(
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
    use super::{Monitor, TOTAL_CENTS};

    const SPLIT: [i64; 5] = [TOTAL_CENTS - 9, 3, 2, 2, 2];
    const REPEAT: [i64; 5] = [TOTAL_CENTS, 3, 3, 3, 4];

    fn accepts(samples: &[[i64; 5]]) -> bool {
        let monitor = Monitor::default();
        samples.iter().for_each(|&sample| monitor.judge(sample));
        monitor.verdict().is_ok()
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
