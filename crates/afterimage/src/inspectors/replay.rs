//! Reads a feed from its start, for `verify` and `schema`.
//!
//! It runs an ordinary pipeline into a target that says it has no checkpoint, for which a source
//! leaves nothing behind. So no pipeline of the user's is disturbed.

use std::cell::RefCell;
use std::collections::HashSet;

use afterimage_engine::connector::Sampling;
use afterimage_engine::inspection::{Findings, ProposedRun};
use afterimage_engine::{Bound, Endpoints, Load, Options, Pipeline, Report, Source, Stop, Target};
use afterimage_model::{Error, Result, Transform};
use tracing::warn;

use super::completion::ScratchStore;
use super::warnings;
use crate::job::Job;
use crate::settings::SOURCE;

pub struct FeedReader<'a> {
    job: &'a Job,
    options: Options,
    report: Report,
    store: ScratchStore,
    shown_warnings: RefCell<HashSet<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    Applied,
    Ignored,
}

impl<'a> FeedReader<'a> {
    /// It refuses a source whose messages are gone once they are read.
    pub fn new(job: &'a Job) -> Result<Self> {
        let from = Some(job.options.from.clone()).filter(|from| *from != Bound::Latest);
        let options = Options {
            once: true,
            load: Load::Auto,
            reload: None,
            from: from.unwrap_or(Bound::Earliest),
            accept_gap: false,
            waits_at_start: false,
            ..job.options.clone()
        };
        let source = job.endpoint(&SOURCE)?;
        source.connector.require_source(&source)?;
        let run = ProposedRun {
            settings: &job.settings,
            options: &options,
            checkpoint: None,
            needs_whole_rows: None,
            target_can_heal: true,
            invalid_date_setting: None,
        };
        let sampling = source.connector.check_source(&source, &run, &mut Findings::default())?;
        if matches!(sampling, Sampling::Destructive) && !source.capabilities.is_stream {
            return Err(Error::usage(
                "reading this source would take its messages from the pipeline",
            )
            .fix("give a file or a Kafka topic that holds a copy of them"));
        }
        let store = ScratchStore::new(job, None)?;
        Ok(Self {
            job,
            options,
            report: Report::default(),
            store,
            shown_warnings: RefCell::default(),
        })
    }

    pub fn starts_at_head(&self) -> bool {
        self.options.from == Bound::Earliest
    }

    /// Reads from the target's checkpoint to the feed's present end.
    pub fn read(
        &self,
        target: &(impl Target + Clone + Sync + 'static),
        rules: Rules,
    ) -> Result<()> {
        let Self { job, options, report, store, .. } = self;
        let store = if rules == Rules::Applied { store } else { &ScratchStore::default() };
        let endpoints = &ReplayEndpoints { job, target, store, rules };
        let pipeline = Pipeline { endpoints, options, report, stop: &Stop::default() };
        let (outcome, warnings) = warnings::collect(|| pipeline.replicate());
        for warning in warnings {
            if self.shown_warnings.borrow_mut().insert(warning.clone()) {
                warn!("{warning}");
            }
        }
        outcome
    }

    /// How many messages or transactions `--on-error park` has passed over.
    pub fn passed_over(&self) -> u64 {
        self.report.parked()
    }
}

/// The job's source, with a target that stands in for its own.
pub(super) struct ReplayEndpoints<'a, T> {
    pub job: &'a Job,
    pub target: &'a T,
    pub store: &'a ScratchStore,
    pub rules: Rules,
}

impl<T: Target + Clone + Sync + 'static> Endpoints for ReplayEndpoints<'_, T> {
    fn source(&self) -> Result<Box<dyn Source>> {
        self.job.source()
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        Ok(self.store.before(self.target.clone()))
    }

    fn transform(
        &self,
        state: Option<&str>,
        options: &Options,
    ) -> Result<Option<Box<dyn Transform>>> {
        if self.rules == Rules::Applied { self.job.transform(state, options) } else { Ok(None) }
    }
}
