//! Samples a feed by running the pipeline into a target that keeps nothing.
//!
//! Reading a file, a topic or a trail takes nothing from it, and a source leaves nothing behind
//! for a target that has no checkpoint.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use afterimage_engine::inspection::ProposedRun;
use afterimage_engine::{
    Checkpoint, Lease, Mismatch, OnMissingRow, Options, Pipeline, Stop, Target, TargetInfo, Updates,
};
use afterimage_model::{Event, Result};

use super::report::Report;
use super::sample::Sampler;
use crate::inspectors::completion::ScratchStore;
use crate::inspectors::replay::{ReplayEndpoints, Rules};
use crate::job::Job;

/// `info` is the real target's.
pub(super) fn sample(
    job: &Job,
    run: &ProposedRun,
    info: Option<TargetInfo>,
    sampler: Sampler,
    report: &mut Report,
) -> Sampler {
    let info = info.unwrap_or_default();
    // It has no rows to complete an update from.
    let is_database = info.is_database && job.completion().is_none();
    let target = DiscardingTarget {
        info: TargetInfo { has_no_checkpoint: true, applies_rules: false, is_database, ..info },
        checkpoint: run.checkpoint.cloned().unwrap_or_default(),
        sampler: Arc::new(Mutex::new(sampler)),
        stop: Stop::default(),
        taken: 0,
    };
    // The sample may begin after the rows that its updates are to.
    let store =
        &report.source.keep(ScratchStore::new(job, Some(OnMissingRow::Skip))).unwrap_or_default();
    let outcome = Pipeline {
        endpoints: &ReplayEndpoints { job, target: &target, store, rules: Rules::Applied },
        options: &Options { once: true, parks_transactions: false, ..job.options.clone() },
        report: &afterimage_engine::Report::default(),
        stop: &target.stop,
    }
    .replicate();
    let is_whole = outcome.is_ok() && !target.stop.is_requested();
    let known = |message: &str| report.pipeline.problems.iter().any(|it| it.message == message);
    outcome
        .err()
        .filter(|it| !known(it.message()))
        .into_iter()
        .for_each(|it| report.source.problem(it));
    let mut sampler = std::mem::take(&mut *target.sampler());
    sampler.samples.iter_mut().for_each(|sample| sample.is_whole = is_whole);
    sampler
}

#[derive(Clone)]
struct DiscardingTarget {
    info: TargetInfo,
    checkpoint: Checkpoint,
    sampler: Arc<Mutex<Sampler>>,
    stop: Stop,
    taken: u64,
}

impl DiscardingTarget {
    fn sampler(&self) -> MutexGuard<'_, Sampler> {
        self.sampler.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Target for DiscardingTarget {
    fn describe(&self) -> TargetInfo {
        self.info.clone()
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(self.checkpoint.clone())
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.read_checkpoint()
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        let mut sampler = self.sampler.lock().unwrap_or_else(PoisonError::into_inner);
        for event in events {
            if let Event::Change(change) = event {
                if self.taken == sampler.limit {
                    self.stop.0.store(true, Ordering::Relaxed);
                    break;
                }
                self.taken += 1;
                sampler.sample_of(&change.table.name).rows += 1;
            }
            sampler.take(event, None);
        }
        Ok(())
    }

    fn commit(&mut self, _: Updates) -> Result<Vec<Mismatch>> {
        Ok(Vec::new())
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        Ok(())
    }
}
