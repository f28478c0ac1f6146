//! Samples a feed by running the pipeline into a target that keeps nothing.
//!
//! Reading a file, a topic or a trail takes nothing from it, and a source leaves nothing behind
//! for a target that is forgetful.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use afterimage_engine::inspection::Proposal;
use afterimage_engine::{
    Checkpoint, Endpoints, Lease, Mismatch, Options, Pipeline, Source, Stop, Target, TargetInfo,
    Updates,
};
use afterimage_file::inspection::is_stream;
use afterimage_model::{Event, Result, Transform};

use super::Report;
use super::stage::Stage;
use crate::connectors::Connectors;
use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::settings::SOURCE;

/// `info` is the real target's.
pub(super) fn sample(
    job: &Job,
    connectors: &Connectors,
    proposal: &Proposal,
    info: Option<TargetInfo>,
    stage: Stage,
    report: &mut Report,
) -> Result<Stage> {
    let is_readable = match Endpoint::from_setting(&job.settings, &SOURCE)? {
        Endpoint::Jms(_) => false,
        Endpoint::Messages(path) => !is_stream(path),
        #[cfg(feature = "kafka")]
        Endpoint::Kafka(url) => {
            let found =
                afterimage_kafka::inspection::check_source(url, proposal, &mut report.source);
            if report.source.keep(found) != Some(true) {
                return Ok(stage);
            }
            true
        }
        _ => true,
    };
    if !is_readable {
        report.unchecked.push("the source's messages, as reading them would take them".to_owned());
        return Ok(stage);
    }
    let target = StandIn {
        info: TargetInfo { forgetful: true, ..info.unwrap_or_default() },
        checkpoint: proposal.checkpoint.cloned().unwrap_or_default(),
        stage: Arc::new(Mutex::new(stage)),
        stop: Stop::default(),
        taken: 0,
    };
    let outcome = Pipeline {
        endpoints: &Ends { connectors, target: &target },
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
    let mut stage = std::mem::take(&mut *target.stage());
    stage.samples.iter_mut().for_each(|sample| sample.is_whole = is_whole);
    Ok(stage)
}

struct Ends<'a> {
    connectors: &'a Connectors<'a>,
    target: &'a StandIn,
}

impl Endpoints for Ends<'_> {
    fn source(&self) -> Result<Box<dyn Source>> {
        self.connectors.source()
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(self.target.clone()))
    }

    fn transform(
        &self,
        state: Option<&str>,
        options: &Options,
    ) -> Result<Option<Box<dyn Transform>>> {
        self.connectors.transform(state, options)
    }
}

#[derive(Clone)]
struct StandIn {
    info: TargetInfo,
    checkpoint: Checkpoint,
    stage: Arc<Mutex<Stage>>,
    stop: Stop,
    taken: u64,
}

impl StandIn {
    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Target for StandIn {
    fn describe(&self) -> TargetInfo {
        self.info.clone()
    }

    fn peek(&mut self) -> Result<Checkpoint> {
        Ok(self.checkpoint.clone())
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.peek()
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        let mut stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        for event in events {
            if let Event::Change(change) = event {
                if self.taken == stage.limit {
                    self.stop.0.store(true, Ordering::Relaxed);
                    break;
                }
                self.taken += 1;
                stage.sample_of(&change.table.name).rows += 1;
            }
            stage.take(event, None);
        }
        Ok(())
    }

    fn commit(&mut self, _: Updates) -> Result<Vec<Mismatch>> {
        Ok(Vec::new())
    }

    fn forget(&mut self) -> Result<()> {
        Ok(())
    }
}
