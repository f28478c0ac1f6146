//! Counts the faults that landed, by kind and by pair.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Fault, Kind, Pair};
use crate::harness::log::Log;

#[derive(Clone, Default)]
pub struct Counts {
    /// A server's outage counts once here.
    pub by_kind: BTreeMap<Fault, usize>,
    /// A server's outage counts for every pair that it affected.
    pub by_pair: BTreeMap<Pair, usize>,
    pub outages: BTreeMap<Kind, usize>,
    /// The transfers that arrived, over all the pairs that passed.
    pub transfers: usize,
}

#[derive(Default)]
pub struct Tally {
    counts: Mutex<Counts>,
    running: Mutex<BTreeMap<Pair, Log>>,
}

impl Tally {
    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pairs that an outage would affect at this moment.
    pub fn running(&self) -> MutexGuard<'_, BTreeMap<Pair, Log>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self, pair: Pair, fault: Fault) {
        let mut counts = self.counts();
        *counts.by_kind.entry(fault).or_default() += 1;
        *counts.by_pair.entry(pair).or_default() += 1;
    }

    pub fn count_outage(&self, server: Kind, fault: Fault) {
        let (running, mut counts) = (self.running(), self.counts());
        let mut has_landed = false;
        for (pair, log) in running.iter().filter(|(pair, _)| pair.uses(server)) {
            log.note(format!("FAULT {fault}: {server}"));
            *counts.by_pair.entry(*pair).or_default() += 1;
            has_landed = true;
        }
        if has_landed {
            *counts.by_kind.entry(fault).or_default() += 1;
            *counts.outages.entry(server).or_default() += 1;
        }
    }
}

impl Counts {
    pub fn faults(&self) -> usize {
        self.by_kind.values().sum()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (fault, count) in &self.by_kind {
            writeln!(out, "{fault:<34}{count:>6}")?;
        }
        writeln!(out, "{:<34}{:>6}\n", "all faults", self.faults())?;

        let sources: BTreeSet<_> = self.by_pair.keys().map(|pair| pair.source).collect();
        write!(out, "{:<10}", "from \\ to")?;
        Kind::ALL.iter().try_for_each(|target| write!(out, "{target:>9}"))?;
        for source in sources {
            write!(out, "\n{source:<10}")?;
            for target in Kind::ALL {
                let count = self.by_pair.get(&Pair { source, target });
                write!(out, "{:>9}", count.map_or("-".to_owned(), usize::to_string))?;
            }
        }
        writeln!(out, "\n")?;
        for (server, count) in &self.outages {
            writeln!(out, "outages of {server}: {count}")?;
        }
        write!(out, "transfers that arrived once, whole and in order: {}", self.transfers)
    }
}
