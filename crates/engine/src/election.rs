//! Decides which of several copies of a pipeline is active, and makes the others wait.
//!
//! A process is active for a [`Term`]. It gets one in the first of these ways that applies:
//!
//! 1. If the source has several partitions and the target allows several writers, it joins the
//!    source's consumer group, and is active for the partitions that the group assigns to it.
//! 2. If either endpoint can hold a lock, it takes that lease, and is active for everything.
//! 3. Otherwise it joins a consumer group with one partition at the target, and is active while
//!    that partition is assigned to it.
//!
//! None of this is needed for safety, which rests on the target's epoch. It keeps two copies from
//! fencing each other in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use afterimage_model::Result;
use tracing::{info, warn};

use crate::ownership::Connections;
use crate::{
    Bound, Group, HeldLease, Lease, Membership, Partitions, Phase, Pipeline, Report, SOLO, Share,
};

const PAUSE: Duration = Duration::from_millis(100);
const PAUSES_BETWEEN_CHECKS: u64 = 30;
/// Joining a group takes a moment even when nobody else is in it, and so does a target's release of
/// the lease that our own last attempt held.
const PAUSES_OF_GRACE: u64 = 10;

/// The group memberships, which outlast a reconnection so that it causes no rebalance.
#[derive(Default)]
pub(crate) struct Election {
    /// The source's consumer group, with the id of the pipeline that it was joined for.
    source_group: Option<(String, Box<dyn Group>)>,
    target_group: Option<Box<dyn Group>>,
    /// The source's lease. While it is kept between two attempts, no standby gets a turn.
    source_lease: Option<HeldLease>,
    is_sharing_denied: bool,
    is_group_denied: bool,
}

pub(crate) struct Term {
    /// The partitions that this process may read, or `None` for all of them.
    pub partitions: Option<Partitions>,
    /// Whether another copy would have to wait. If not, it would fence this one.
    pub is_leased: bool,
    end: TermEnd,
    /// Set to end the attempt, and not the process's turn.
    pub interruption: Arc<AtomicBool>,
}

enum TermEnd {
    Never,
    Revocation(Arc<AtomicBool>),
    /// One process starts a new pipeline alone, so that all agree on its id and its first offsets.
    CommitAfter(u64),
}

impl Term {
    fn new(partitions: Option<Partitions>, is_leased: bool, end: TermEnd) -> Self {
        Self { partitions, is_leased, end, interruption: Arc::default() }
    }

    /// Whether the attempt should end.
    pub fn is_over(&self, report: &Report) -> bool {
        self.interruption.load(Ordering::Relaxed) || self.has_lapsed(report)
    }

    pub fn has_lapsed(&self, report: &Report) -> bool {
        match &self.end {
            TermEnd::Never => false,
            TermEnd::Revocation(is_revoked) => is_revoked.load(Ordering::Relaxed),
            TermEnd::CommitAfter(commits) => report.commits() > *commits,
        }
    }
}

impl Election {
    /// `None` if a stop came first, or if the attempt should start again.
    pub fn wait(&mut self, pipeline: &Pipeline, ends: &mut Connections) -> Result<Option<Term>> {
        let name = &pipeline.options.name;
        let may_share = !self.is_sharing_denied && can_share(pipeline, ends)?;
        let is_sharing = may_share && !is_solo(ends)?;
        let id = if is_sharing { ends.target.read_checkpoint()?.pipeline_id()? } else { None };
        let is_new_pipeline = is_sharing && id.is_none();
        self.source_group.take_if(|(joined, _)| id.as_ref() != Some(joined));
        self.target_group.take_if(|_| id.is_some());
        for pauses in (0..).take_while(|_| !pipeline.stop.is_requested()) {
            let term = match &id {
                Some(_) if self.is_sharing_denied => break,
                Some(id) => self.try_for_share(ends, id)?,
                None => self.try_for_all(ends)?,
            };
            // Whoever held the lease may have turned out to be another pipeline.
            if pauses > 0 && (term.is_some() || pauses % PAUSES_BETWEEN_CHECKS == 0) {
                ends.check_name(name)?;
                if may_share && is_sharing == is_solo(ends)? {
                    break;
                }
            }
            if is_new_pipeline && ends.target.read_checkpoint()?.pipeline_id()?.is_some() {
                break;
            }
            if let Some(term) = term {
                let first_commit = TermEnd::CommitAfter(pipeline.report.commits());
                return Ok(Some(if is_new_pipeline {
                    Term { end: first_commit, ..term }
                } else {
                    term
                }));
            }
            let is_in_group = self.source_group.is_some() || self.target_group.is_some();
            let has_grace = is_in_group || self.source_lease.is_some();
            if pauses == if has_grace { PAUSES_OF_GRACE } else { 0 } {
                let rival = if is_in_group { "may be" } else { "is" };
                info!("another copy of the pipeline {name} {rival} running; waiting as a standby");
                pipeline.report.set_phase(Phase::Standby);
            }
            pipeline.stop.sleep(PAUSE);
        }
        Ok(None)
    }

    pub fn release_lease(&mut self) {
        self.source_lease = None;
    }

    pub fn give_up_sharing(&mut self, reason: &str) {
        warn!("{reason}; this process will not share the partitions with others");
        (self.source_group, self.is_sharing_denied) = (None, true);
    }

    fn try_for_share(&mut self, ends: &mut Connections, id: &str) -> Result<Option<Term>> {
        let (Some(source), Some(target)) = (ends.source.as_partitioned(), ends.target.as_shared())
        else {
            return Ok(None);
        };
        let (_, group) = match &mut self.source_group {
            Some(joined) => joined,
            empty => empty.insert((id.to_owned(), source.join(id)?)),
        };
        match group.membership() {
            Membership::Assigned(Share { partitions, is_revoked })
                if target.lease_share()? != Lease::Busy =>
            {
                let end = TermEnd::Revocation(is_revoked);
                return Ok(Some(Term::new(Some(partitions), true, end)));
            }
            Membership::Refused(reason) => self.give_up_sharing(&reason),
            Membership::Assigned(_) | Membership::Waiting => {}
        }
        Ok(None)
    }

    fn try_for_all(&mut self, ends: &mut Connections) -> Result<Option<Term>> {
        let whole = |is_leased, end| Ok(Some(Term::new(None, is_leased, end)));
        let lease = match &self.source_lease {
            Some(_) => Lease::held_if(ends.target.lease()? != Lease::Busy),
            None => ends.lease()?,
        };
        match lease {
            Lease::Held => {
                self.source_lease = self.source_lease.take().or_else(|| ends.source.detach_lease());
                return whole(true, TermEnd::Never);
            }
            Lease::Busy => return Ok(None),
            Lease::Unavailable => {}
        }
        if self.target_group.is_none() && !self.is_group_denied && ends.source.describe().replayable
        {
            self.target_group = ends.target.election_group()?;
        }
        match self.target_group.as_ref().map(|group| group.membership()) {
            Some(Membership::Assigned(share)) => {
                return whole(true, TermEnd::Revocation(share.is_revoked));
            }
            Some(Membership::Waiting) => return Ok(None),
            Some(Membership::Refused(reason)) => {
                warn!("{reason}; a second copy of the pipeline would fence this one, and not wait");
                (self.target_group, self.is_group_denied) = (None, true);
            }
            None => {}
        }
        whole(false, TermEnd::Never)
    }
}

fn is_solo(ends: &mut Connections) -> Result<bool> {
    Ok(ends.target.read_checkpoint()?.read(&SOLO)?.is_some())
}

/// Whether several processes may share the partitions. One process needs them all if the run has
/// an end, if it reloads, if it parks (records are numbered in one sequence), if its script keeps
/// variables, or if it writes a history or a log.
fn can_share(
    Pipeline { options, endpoints, report, .. }: &Pipeline,
    ends: &mut Connections,
) -> Result<bool> {
    let needs_all = options.once
        || options.until.is_some()
        || matches!(options.from, Bound::Transaction(_))
        || (options.reload.is_some() && report.commits() == 0)
        || options.parks_transactions
        || endpoints.needs_total_order();
    match ends.source.as_partitioned() {
        Some(source) if !needs_all && ends.target.as_shared().is_some() => {
            source.has_several_partitions()
        }
        _ => Ok(false),
    }
}
