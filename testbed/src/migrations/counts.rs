//! What the trials did and found, by source.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use crate::harness::pair::Kind;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub seeds: usize,
    /// The statements that the source accepted.
    pub statements: usize,
    /// Those of the accepted statements that create, alter, rename, truncate or drop.
    pub ddl: usize,
    pub refused: usize,
    pub kills: usize,
    /// The exits of the pipeline that the harness did not cause, and the failed `--once` runs.
    pub stops: usize,
    /// The trials in which the copy differed from the source.
    pub differences: usize,
    pub reloads: usize,
    pub needless_reloads: usize,
}

#[derive(Default)]
pub struct CountsBySource(pub BTreeMap<Kind, Counts>);

impl Counts {
    fn labelled(self) -> [(&'static str, usize); 9] {
        [
            ("seeds", self.seeds),
            ("statements", self.statements),
            ("DDL statements", self.ddl),
            ("refused statements", self.refused),
            ("kills", self.kills),
            ("stops", self.stops),
            ("differences", self.differences),
            ("reloads", self.reloads),
            ("needless reloads", self.needless_reloads),
        ]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.seeds += other.seeds;
        self.statements += other.statements;
        self.ddl += other.ddl;
        self.refused += other.refused;
        self.kills += other.kills;
        self.stops += other.stops;
        self.differences += other.differences;
        self.reloads += other.reloads;
        self.needless_reloads += other.needless_reloads;
    }
}

impl fmt::Display for CountsBySource {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:<20}", "source")?;
        self.0.keys().try_for_each(|source| write!(out, "{source:>10}"))?;
        for (row, (label, _)) in Counts::default().labelled().into_iter().enumerate() {
            write!(out, "\n{label:<20}")?;
            self.0
                .values()
                .try_for_each(|counts| write!(out, "{:>10}", counts.labelled()[row].1))?;
        }
        Ok(())
    }
}
