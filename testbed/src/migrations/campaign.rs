//! Runs the trials, several at a time, and prints the whole log of each that fails.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use super::CountsBySource;
use super::dialect::Dialect;
use super::trial::{Report, Trial};
use crate::harness::in_parallel;
use crate::harness::pair::Pair;

/// A trial mostly waits. It needs about ten connections and two replication slots.
const TRIALS_AT_A_TIME: usize = 6;

pub struct Campaign {
    pub binary: PathBuf,
    /// Each is tried on every source.
    pub seeds: Range<u64>,
    /// A trial is left out unless its source and its target are one of these.
    pub pairs: Vec<Pair>,
}

pub struct Outcome {
    pub counts: CountsBySource,
    /// One line for each trial that failed.
    pub failures: Vec<String>,
}

impl Campaign {
    pub fn run(&self) -> Result<Outcome> {
        ensure!(self.binary.is_file(), "there is no binary at {}", self.binary.display());
        let on_each_source = |seed| Dialect::ALL.map(|source| Trial { seed, source });
        let trials = self.seeds.clone().flat_map(on_each_source);
        let trials: Vec<_> = trials.filter(|trial| self.pairs.contains(&trial.pair())).collect();
        ensure!(!trials.is_empty(), "none of these seeds has a chosen pair of databases");

        let totals = Mutex::new(CountsBySource::default());
        let errors = in_parallel(trials, TRIALS_AT_A_TIME, |trial| {
            let Report { counts, needless_reloads, log, verdict } =
                trial.run(&self.binary).context(trial)?;
            let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
            *totals.0.entry(trial.source.kind()).or_default() += counts;
            for reload in needless_reloads {
                eprintln!("{trial}: needless: {reload}");
            }
            if let Err(error) = &verdict {
                eprintln!("\n{trial}: FAILED, after this:\n{log}{trial}: {error:#}\n");
            }
            verdict.context(trial)
        });
        let first_line = |error| format!("{error:#}").lines().take(1).collect();
        Ok(Outcome {
            counts: totals.into_inner().unwrap_or_else(PoisonError::into_inner),
            failures: errors.iter().map(first_line).collect(),
        })
    }
}
