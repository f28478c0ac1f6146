//! Gives each version of a history the time at which it begins.
//!
//! That is its commit time, unless that is not later than the last time given out: commit times tie,
//! and run backwards after a failover or across a feed's partitions. It is then the last time and one
//! microsecond. So versions never overlap, and they are in the order in which they were committed.
//!
//! A transaction has one time in all of its tables. A load is dated when it was read, which may be
//! long after the transactions that are still on their way to other tables. So it moves only its own
//! table's time, and that table stays *ahead* until the transactions have caught up.

use std::collections::HashMap;

use afterimage_engine::{Checkpoint, Key, Update};
use afterimage_model::{Result, TableName, Transaction};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::checkpoint::TARGET;

const CLOCK: Key<Saved> = Key::new(TARGET, "database.clock");

/// Since 1970.
pub(super) type Microseconds = i64;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Saved {
    latest: Microseconds,
    /// The id and commit time of the transaction that was given `latest`. A feed may send one in parts.
    transaction: Option<(String, Option<Timestamp>)>,
    /// Whether any transaction has had a commit time.
    is_timed: bool,
    ahead: Vec<(TableName, Microseconds)>,
    /// The last `_sequence` of a log.
    sequence: u64,
}

#[derive(Default)]
pub(super) struct Clock {
    saved: Saved,
    now: Saved,
    ahead: HashMap<TableName, Microseconds>,
    /// The tables that the open transaction has been given a time for, while they were ahead.
    issued: HashMap<TableName, Microseconds>,
    /// The time that each table's latest load has been given, with when its rows were read if any were.
    loads: HashMap<TableName, (Microseconds, Option<Timestamp>)>,
    has_ticked: bool,
    /// It changes whenever the times do.
    pub ticks: u64,
}

impl Clock {
    /// Also returns the last `_sequence`.
    pub fn read(entries: &Checkpoint) -> Result<(Self, u64)> {
        let saved = entries.read(&CLOCK)?.unwrap_or_default();
        let (ahead, sequence) = (saved.ahead.iter().cloned().collect(), saved.sequence);
        Ok((Self { now: saved.clone(), saved, ahead, ..Self::default() }, sequence))
    }

    pub fn unsaved(&mut self, sequence: u64) -> Option<Update> {
        self.ahead.retain(|_, time| *time >= self.now.latest);
        (self.now.ahead, self.now.sequence) = (self.ahead.clone().into_iter().collect(), sequence);
        self.now.ahead.sort();
        (self.now != self.saved).then(|| {
            self.saved = self.now.clone();
            CLOCK.set(&self.saved)
        })
    }

    /// The next change is of another transaction, or of another part of the same one.
    pub fn begin(&mut self) {
        self.has_ticked = false;
    }

    /// The time of a change in the open transaction. One that was `written_at` a time of its own may
    /// be a transaction by itself.
    pub fn time_in(
        &mut self,
        transaction: &Transaction,
        written_at: Option<Timestamp>,
        table: &TableName,
    ) -> Microseconds {
        if !std::mem::replace(&mut self.has_ticked, true) || written_at.is_some() {
            self.tick(transaction, written_at);
        }
        let is_ahead = |time: &Microseconds| *time >= self.now.latest;
        if !transaction.bulk && !self.ahead.get(table).is_some_and(is_ahead) {
            return self.now.latest;
        }
        if let Some(&time) = self.issued.get(table) {
            return time;
        }
        let read_at = transaction.committed_at.unwrap_or_else(Timestamp::now);
        let time = match transaction.bulk {
            true => self.time_of_load(table, Some(read_at), read_at),
            false => self.advance(table, None),
        };
        self.issued.insert(table.clone(), time);
        time
    }

    fn tick(&mut self, transaction: &Transaction, written_at: Option<Timestamp>) {
        let id = transaction.id.clone().filter(|_| !transaction.bulk && written_at.is_none());
        let identity = id.map(|id| (id, transaction.committed_at));
        if identity.is_some() && identity == self.now.transaction {
            return;
        }
        (self.now.transaction, self.ticks) = (identity, self.ticks + 1);
        self.issued.clear();
        if !transaction.bulk {
            // The present would put an old feed's later transactions in the past.
            let time = written_at.or(transaction.committed_at);
            self.now.is_timed |= time.is_some();
            let time = time.or_else(|| (!self.now.is_timed).then(Timestamp::now));
            let next = self.now.latest + 1;
            self.now.latest = time.map_or(next, |time| time.as_microsecond().max(next));
        }
    }

    /// The time of rows that were `read_at` some time, or with `None` of those that the load ends. All
    /// that one snapshot shows has one time, unless another change to the table has come in between.
    pub fn time_of_load(
        &mut self,
        table: &TableName,
        read_at: Option<Timestamp>,
        wanted: Timestamp,
    ) -> Microseconds {
        let next = self.just_after(table);
        let earlier = self.loads.get(table).filter(|(time, earlier)| {
            Some(time + 1) == next
                && *time > self.now.latest
                && read_at.zip(*earlier).is_none_or(|(a, b)| a == b)
        });
        let time = earlier.map(|it| it.0).unwrap_or_else(|| self.advance(table, Some(wanted)));
        self.loads.insert(table.clone(), (time, read_at));
        time
    }

    /// What comes next to the table is no part of its last load.
    pub fn end_load(&mut self, table: &TableName) {
        self.loads.remove(table);
    }

    /// The earliest time that a new version of the table could have, if it has had any.
    pub fn just_after(&self, table: &TableName) -> Option<Microseconds> {
        let last = self.ahead.get(table).map_or(self.now.latest, |it| self.now.latest.max(*it));
        (last > 0).then_some(last + 1)
    }

    /// Moves one table's time on, to the `wanted` one if that is later.
    pub fn advance(&mut self, table: &TableName, wanted: Option<Timestamp>) -> Microseconds {
        let time = self.just_after(table).max(wanted.map(Timestamp::as_microsecond)).unwrap_or(1);
        self.ahead.insert(table.clone(), time);
        self.issued.remove(table);
        time
    }

    pub fn rename(&mut self, old: &TableName, new: &TableName) {
        let time = self.ahead.get(old).max(self.ahead.get(new)).copied();
        self.ahead.extend(time.map(|time| (new.clone(), time)));
    }

    /// For a table that has versions from before this pipeline.
    pub fn keep_after(&mut self, table: &TableName, time: Timestamp) {
        let ahead = self.ahead.entry(table.clone()).or_default();
        *ahead = time.as_microsecond().max(*ahead);
    }

    /// As [`Clock::keep_after`], for each table that is ahead in another clock.
    pub fn keep_after_all(&mut self, other: Self) {
        for (table, time) in other.ahead {
            self.ahead.entry(table).and_modify(|it| *it = time.max(*it)).or_insert(time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(clock: &mut Clock, table: &str, id: &str, micros: Option<i64>) -> i64 {
        let committed_at = micros.map(|it| Timestamp::from_microsecond(it).unwrap());
        let (bulk, id) = (id.is_empty(), (!id.is_empty()).then(|| id.to_owned()));
        let transaction = Transaction { id, committed_at, bulk, origin: None };
        clock.begin();
        let table = TableName::new("", table);
        let first = clock.time_in(&transaction, None, &table);
        assert_eq!(clock.time_in(&transaction, None, &table), first);
        first
    }

    #[test]
    fn times_rise_with_each_transaction_also_across_a_restart() {
        let mut clock = Clock::default();
        for (id, committed_at, expected) in [
            ("1", Some(100), 100),
            ("2", Some(100), 101),
            ("2", Some(100), 101),
            ("3", Some(50), 102),
            ("4", None, 103),
            ("5", Some(200), 200),
        ] {
            assert_eq!(time(&mut clock, "a", id, committed_at), expected);
            if let Some(update) = clock.unsaved(0) {
                let mut entries = Checkpoint::default();
                entries.update([update]);
                (clock, _) = Clock::read(&entries).unwrap();
            }
        }
    }

    #[test]
    fn a_load_moves_only_its_own_table() {
        let mut clock = Clock::default();
        assert_eq!(time(&mut clock, "a", "", Some(500)), 500);
        assert_eq!(time(&mut clock, "b", "1", Some(100)), 100);
        assert_eq!(time(&mut clock, "a", "", Some(500)), 500);
        assert_eq!(time(&mut clock, "a", "2", Some(200)), 501);
        assert_eq!(time(&mut clock, "a", "3", Some(501)), 502);
        assert_eq!(time(&mut clock, "a", "4", Some(600)), 600);
    }
}
