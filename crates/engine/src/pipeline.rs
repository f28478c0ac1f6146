//! A pipeline's life: connect, wait to be the active copy, run, and after a transient error do so again.

use std::time::Instant;

use afterimage_model::{Error, ErrorKind, OutOfStep, ReadOnly, Result, TableName, Transform};
use tracing::info;
use uuid::Uuid;

use crate::checkpoint::{ATTEMPT, FORMAT, IDENTITY, Identity, RUN};
use crate::election::{Election, Term};
use crate::lanes::Lanes;
use crate::ownership::{Connections, still_running, wait_for_lease};
use crate::parking::{self, LaterChanges, NotingSink, Parker};
use crate::queue::Queue;
use crate::reload::{Intake, OpenMailbox, Requests, Watcher};
use crate::retry::Backoff;
use crate::schema::Urgency;
use crate::sink::{CountingSink, Sink};
use crate::writer::Writer;
use crate::{
    Checkpoint, Configuration, Control, Lease, Options, Outlet, Owner, Phase, PlainText, Report,
    SOLO, ShareClaim, Source, Start, Stop, Target, Updates, echo, transform,
};

/// Makes fresh connections.
pub trait Endpoints: Sync {
    fn source(&self) -> Result<Box<dyn Source>>;
    fn target(&self) -> Result<Box<dyn Target>>;

    /// The rules and script, if there are any, with the `state` that they last committed.
    fn transform(
        &self,
        _state: Option<&str>,
        _options: &Options,
    ) -> Result<Option<Box<dyn Transform>>> {
        Ok(None)
    }

    /// The rule or statement that needs whole old and new rows, if one does.
    fn needs_whole_rows(&self) -> Option<&'static str> {
        None
    }

    /// Whether the script's output for a change can depend on the changes before it.
    fn has_memory(&self) -> bool {
        false
    }

    /// Whether what is written depends on the order of all changes, so that one process must read them.
    fn needs_total_order(&self) -> bool {
        self.has_memory()
    }

    /// The target's mailbox, if it has one and the source can load a table again.
    fn mailbox(&self) -> Result<Option<OpenMailbox>> {
        Ok(None)
    }

    /// The tables that the checkpoint lists. Only endpoints with a mailbox are asked.
    fn carried_tables(&self, _checkpoint: &Checkpoint) -> Result<Vec<TableName>> {
        Ok(Vec::new())
    }
}

#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub endpoints: &'a dyn Endpoints,
    pub options: &'a Options,
    pub report: &'a Report,
    pub stop: &'a Stop,
}

/// What a process remembers from one connection attempt to the next.
#[derive(Default)]
struct RunState {
    id: String,
    /// The id of the attempt that claimed the target last.
    attempt_id: String,
    /// Both ends have answered once, and both can start again from a checkpoint. Until they have
    /// answered, it is `start.wait`.
    can_resume: bool,
    /// Whether a read-only target is to be waited for. At the start it is more likely the wrong server.
    awaits_writable_target: bool,
    has_lease: bool,
    /// The attempt is the first with another selection of tables.
    has_new_tables: bool,
    /// See [`Start::out_of_step`]. One that comes again, with no reload in between, ends the run.
    out_of_step: Vec<Error>,
    election: Election,
    intake: Intake,
}

enum AttemptEnd {
    Finished,
    /// The process is no longer the active copy, or its partitions have changed.
    TermEnded,
    /// The process keeps its turn, and starts again for a reload or with other tables.
    Interrupted,
}

impl RunState {
    /// The one place that decides between another attempt and the end.
    fn should_retry(&self, error: &Error) -> bool {
        self.can_resume
            && match error.kind() {
                ErrorKind::Transient => {
                    self.awaits_writable_target || error.cause_as::<ReadOnly>().is_none()
                }
                // With no lease to wait for, two copies would fence each other forever.
                ErrorKind::Fenced => self.has_lease,
                ErrorKind::Usage
                | ErrorKind::Gap
                | ErrorKind::Rejected
                | ErrorKind::Denied
                | ErrorKind::OutputClosed
                | ErrorKind::Fatal => false,
            }
    }
}

impl Pipeline<'_> {
    pub fn replicate(&self) -> Result<()> {
        self.replicate_under(&Control::default())
    }

    /// As [`Pipeline::replicate`], and it takes on the configurations that `control` is given.
    pub fn replicate_under(&self, control: &Control) -> Result<()> {
        let mut run = RunState {
            id: Uuid::new_v4().to_string(),
            can_resume: self.options.waits_at_start,
            awaits_writable_target: self.options.waits_at_start,
            ..RunState::default()
        };
        let mut backoff = Backoff::default();
        while !self.stop.is_requested() {
            let (deliveries, began) = (self.report.deliveries(), Instant::now());
            let healed = self.report.healing_reloads();
            let outcome = self.attempt_or_refuse(&mut run, control);
            if self.report.healing_reloads() != healed {
                run.out_of_step.clear();
            }
            let outcome = outcome.or_else(|error| self.offer_to_source(error, &mut run));
            if !matches!(outcome, Ok(AttemptEnd::Interrupted)) {
                run.election.release_lease();
            }
            let error = match outcome {
                Ok(AttemptEnd::Finished) => break,
                Ok(AttemptEnd::TermEnded | AttemptEnd::Interrupted) => continue,
                Err(error) => error,
            };
            if self.report.deliveries() > deliveries {
                backoff = Backoff::default();
            }
            backoff.note_attempt(began.elapsed());
            run.awaits_writable_target |= self.report.phase() != Phase::Starting;
            if !run.should_retry(&error) || backoff.is_exhausted(self.options) {
                return Err(error);
            }
            self.report.record_failure(&error);
            backoff.wait(&error, self.stop);
        }
        Ok(())
    }

    /// Has the next attempt's source consider a reload, if that may get past the target's error.
    fn offer_to_source(&self, error: Error, run: &mut RunState) -> Result<AttemptEnd> {
        if error.cause_as::<OutOfStep>().is_none()
            || run.out_of_step.contains(&error)
            || !(run.can_resume && self.options.reloads_on_doubt)
            || self.endpoints.mailbox()?.is_none()
        {
            return Err(error);
        }
        run.out_of_step.push(error);
        Ok(AttemptEnd::Interrupted)
    }

    /// Removes the pipeline at both ends, and names what there was to remove.
    pub fn remove(&self) -> Result<Vec<String>> {
        let name = &self.options.name;
        let source = self.endpoints.source()?;
        let target = self.endpoints.target().map_err(|error| match source.removal_by_hand() {
            Some(how) => error.fix(format!("reach the target; if it is gone for good, {how}")),
            None => error,
        })?;
        let mut ends = Connections { source, target };
        ends.check_name_for_removal(name)?;
        if ends.target.describe().has_no_checkpoint {
            return Ok(Vec::new());
        }
        if wait_for_lease(|| ends.lease())? == Lease::Busy {
            return Err(still_running(name));
        }
        parking::check_empty(&mut *ends.target)?;
        // The source goes first: a slot that outlived its checkpoint would hold the log forever.
        let checkpoint = ends.target.read_checkpoint()?;
        let mut removed = ends.source.remove(&checkpoint)?;
        if checkpoint.identity()?.is_some() {
            removed.push(format!("the checkpoint at {}", ends.target.describe().address));
        }
        match self.endpoints.mailbox()?.map_or(Ok(()), |open| open()?.delete()) {
            // The pipeline ran without the right to its mailbox.
            Err(error) if error.kind() == ErrorKind::Denied => {}
            deleted => deleted?,
        }
        ends.target.delete_checkpoint()?;
        Ok(removed)
    }

    /// Makes an attempt. If it fails for good before its first commit, and it had new tables or a
    /// requested reload, that change is refused in place of ending the run.
    fn attempt_or_refuse(&self, run: &mut RunState, control: &Control) -> Result<AttemptEnd> {
        let (commits, (configuration, is_on_trial)) =
            (self.report.commits(), control.begin_attempt());
        run.has_new_tables = is_on_trial;
        run.intake.begin_attempt();
        let pipeline =
            configuration.as_ref().map_or(*self, |Configuration { endpoints, options }| Pipeline {
                endpoints: &**endpoints,
                options,
                ..*self
            });
        let outcome = pipeline.attempt(run, control);
        if self.report.commits() > commits {
            control.adopt();
        } else if let Err(error) = &outcome
            && !matches!(error.kind(), ErrorKind::Transient | ErrorKind::Fenced)
            && (control.blame(error) || run.intake.blame(error))
        {
            return Ok(AttemptEnd::Interrupted);
        }
        outcome
    }

    fn attempt(&self, run: &mut RunState, control: &Control) -> Result<AttemptEnd> {
        let mut ends =
            Connections { source: self.endpoints.source()?, target: self.endpoints.target()? };
        ends.source.check(self.options)?;
        if self.options.parks_transactions {
            parking::lot_of(&mut *ends.target)?;
        }
        run.can_resume =
            ends.source.describe().replayable && !ends.target.describe().has_no_checkpoint;
        ends.check_name(&self.options.name)?;
        let Some(mut term) = run.election.wait(self, &mut ends)? else {
            return Ok(AttemptEnd::TermEnded);
        };
        (run.has_lease, term.interruption) = (term.is_leased, control.interruption.clone());
        // A standby that was given other tables must not start with its old ones.
        if control.is_interrupted() {
            return Ok(AttemptEnd::Interrupted);
        }

        let claim = match term.partitions.as_ref().zip(ends.target.as_shared()) {
            Some((partitions, target)) => target.claim_share(partitions)?,
            None => ShareClaim::Granted(ends.target.claim()?),
        };
        match claim {
            ShareClaim::Granted(stored)
                if term.partitions.is_some() && stored.read(&SOLO)?.is_some() =>
            {
                Ok(AttemptEnd::TermEnded)
            }
            ShareClaim::Granted(stored) => {
                run.attempt_id = Uuid::new_v4().to_string();
                let earlier = stored.read(&ATTEMPT)?;
                let is_sole_writer =
                    term.partitions.is_none() && !ends.target.describe().has_no_checkpoint;
                match self.stream(ends, stored, &term, run) {
                    Err(error) if is_sole_writer && self.was_overtaken(&error, earlier, run) => {
                        info!(
                            "another copy has committed meanwhile, so this may be stale: {error}"
                        );
                        Err(Error::fenced())
                    }
                    outcome => outcome,
                }
            }
            ShareClaim::Refused(reason) => {
                run.election.give_up_sharing(&reason);
                Ok(AttemptEnd::TermEnded)
            }
        }
    }

    /// Whether `error` is one that would end the run, and another copy has committed since the claim.
    /// `earlier` is the attempt that had committed last before that.
    ///
    /// A process that was paused learns only at its next commit that it has been fenced. Until then it
    /// judges both ends by an old checkpoint, and so may take its successor's messages for a
    /// stranger's, or the log that its successor has released for a gap. If the error is real, the
    /// active copy meets it too.
    fn was_overtaken(&self, error: &Error, earlier: Option<PlainText>, run: &RunState) -> bool {
        let last_attempt = || self.endpoints.target()?.read_checkpoint()?.read(&ATTEMPT);
        matches!(error.kind(), ErrorKind::Fatal | ErrorKind::Gap | ErrorKind::Rejected)
            && last_attempt()
                .is_ok_and(|last| last != earlier && last.is_some_and(|it| it.0 != run.attempt_id))
    }

    fn stream(
        &self,
        mut ends: Connections,
        stored: Checkpoint,
        term: &Term,
        run: &mut RunState,
    ) -> Result<AttemptEnd> {
        let (mut start, mut first_updates) =
            self.plan_start(&mut ends, stored.clone(), term, run)?;
        // This comes before any request is taken, since `--reload` is also consent to go on without
        // a rule, and a request is not.
        let mut transform = match start.target.applies_rules {
            true => self.endpoints.transform(None, &start.options)?,
            false => {
                transform::resume(self.endpoints, &stored, &start.options, &mut first_updates)?
            }
        };
        let mut _watcher = None;
        if let Some(open) = self.endpoints.mailbox()? {
            if transform.is_none() && stored.transform_state()?.is_none() {
                ends.target.adopt_tables(&|| self.endpoints.carried_tables(&stored))?;
            }
            let mut requests = Requests::new(open, start.owner.pipeline_id.clone());
            let is_busy = run.has_new_tables || start.options.reload.is_some();
            let decision = run.intake.decide(self, &mut requests, &stored, is_busy)?;
            first_updates.extend(decision.update);
            if decision.reload.is_some() {
                start.options.reload = decision.reload;
                transform = transform::resume_for_request(self.endpoints, &stored, &start.options)?;
            }
            let interruption = term.interruption.clone();
            _watcher = Some(Watcher::start(requests, decision.answers, self.report, interruption));
        }
        if start.options.reload.is_some() {
            ends.target.expect_reload();
        }
        let Connections { mut source, target } = ends;
        let mut sink: Box<dyn Sink> = if self.options.parks_transactions {
            let reloads = start.options.reload.is_some();
            Box::new(Parker::new(self, target, &stored, first_updates.clone(), reloads)?)
        } else if let later = LaterChanges::resume(&stored, &start.target, self.options)?
            && later.is_tracking()
        {
            Box::new(NotingSink::new(CountingSink::new(target, self.report), later, &stored)?)
        } else {
            Box::new(CountingSink::new(target, self.report))
        };
        self.report.set_phase(Phase::Running);
        self.report.begin_loads(stored.load_totals()?.is_some());
        let queue = Queue::new(start.checkpoint.clone());
        let (report, policy) = (self.report, start.target.commit_policy);
        let lanes = Lanes::new(self.options.load_workers);
        let writer =
            Writer { sink: &mut *sink, queue: &queue, report, policy, first_updates, lanes };
        std::thread::scope(|scope| {
            let writing = scope.spawn(|| writer.run());
            let mut outlet = Outlet::new(&queue, self, term, &start.target, transform);
            let read = source.read(&start, &mut outlet);
            let read = outlet.close(read);
            self.report.interrupt_loads();
            writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(read)
        })?;
        Ok(if term.has_lapsed(self.report) {
            AttemptEnd::TermEnded
        } else if term.is_over(self.report) || run.intake.has_postponed() {
            AttemptEnd::Interrupted
        } else {
            if !self.stop.is_requested() {
                sink.follow_schema(Urgency::Now)?;
            }
            AttemptEnd::Finished
        })
    }

    /// Works out where to start, and what the first commit must add.
    fn plan_start(
        &self,
        ends: &mut Connections,
        mut checkpoint: Checkpoint,
        term: &Term,
        run: &RunState,
    ) -> Result<(Start, Updates)> {
        ends.check_checkpoint(&self.options.name, &checkpoint)?;
        let (source, mut target) = (ends.source.describe(), ends.target.describe());
        target.needs_whole_rows = target.needs_whole_rows.or(self.endpoints.needs_whole_rows());

        let mut options = self.options.clone();
        let partitions = term.partitions.clone();
        let run_id = PlainText(run.id.clone());
        // Either sign shows that this process has committed. The checkpoint also shows a commit whose
        // reply was lost, and the report also shows one that another copy has since written over.
        let has_committed =
            checkpoint.read(&RUN)?.as_ref() == Some(&run_id) || self.report.commits() > 0;
        if has_committed {
            // These answer what was wrong when the user started the run, not what went wrong since.
            (options.reload, options.accept_gap) = (None, false);
        }
        // New tables are checked as at a start, while a refusal still does no harm.
        let is_reconnection = has_committed && !run.has_new_tables;
        let known = checkpoint.identity()?;
        let is_new = known.is_none();
        if is_new && partitions.is_some() {
            return Err(Error::fenced());
        }
        let identity = known.unwrap_or_else(|| Identity {
            format: FORMAT,
            id: Uuid::new_v4().to_string(),
            source: source.identity.clone(),
            target: target.identity.clone(),
        });
        checkpoint.update([IDENTITY.set(&identity), RUN.set(&run_id)]);
        let identity = Identity { source: source.identity, ..identity };
        let attempt = ATTEMPT.set(&PlainText(run.attempt_id.clone()));
        let mut first_updates = Updates::from([IDENTITY.set(&identity), RUN.set(&run_id), attempt]);
        if target.is_database
            && let Some(of_source) = ends.source.fingerprint()?
            && let Some(of_target) = ends.target.fingerprint()?
        {
            let update = echo::record(&checkpoint, &of_source, &of_target)?;
            checkpoint.update(update.clone());
            first_updates.extend(update);
        }
        ends.target.resume(&checkpoint)?;

        let verb = if is_new { "starting" } else { "resuming" };
        info!("{verb} the pipeline {}: {} -> {}", options.name, source.address, target.address);
        let owner = Owner { pipeline_id: identity.id, target: target.address.clone() };
        let out_of_step = run.out_of_step.clone();
        Ok((
            Start {
                checkpoint,
                is_new,
                is_reconnection,
                out_of_step,
                partitions,
                owner,
                options,
                target,
            },
            first_updates,
        ))
    }
}
