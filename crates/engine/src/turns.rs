//! Waits for this process's turn: for the whole pipeline, or for a share of its partitions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use afterimage_model::Result;
use tracing::{info, warn};

use crate::ownership::Ends;
use crate::{Bound, Group, Lease, Membership, Partitions, Phase, Pipeline, Report, Share};

const PAUSE: Duration = Duration::from_millis(100);
const PAUSES_BETWEEN_CHECKS: u64 = 30;
/// Joining a group takes a moment even when nobody else is in it.
const PAUSES_FOR_A_GROUP: u64 = 10;

/// What outlasts one attempt.
#[derive(Default)]
pub(crate) struct Turns {
    /// With the id of the pipeline that it is for.
    among_readers: Option<(String, Box<dyn Group>)>,
    among_writers: Option<Box<dyn Group>>,
    may_not_share: bool,
    may_not_queue: bool,
}

pub(crate) struct Turn {
    /// `None` for all of them.
    pub partitions: Option<Partitions>,
    /// Whether a rival would have had to wait.
    pub is_leased: bool,
    end: End,
}

enum End {
    Never,
    Revocation(Arc<AtomicBool>),
    /// One process starts a new pipeline alone, so that all agree on its id and its first offsets.
    CommitAfter(u64),
}

impl Turn {
    pub fn is_over(&self, report: &Report) -> bool {
        match &self.end {
            End::Never => false,
            End::Revocation(is_revoked) => is_revoked.load(Ordering::Relaxed),
            End::CommitAfter(commits) => report.commits() > *commits,
        }
    }
}

impl Turns {
    /// `None` if a stop came first, or if the attempt should start again.
    pub fn wait(&mut self, pipeline: &Pipeline, ends: &mut Ends) -> Result<Option<Turn>> {
        let name = &pipeline.options.name;
        let is_sharing = !self.may_not_share && can_share(pipeline, ends)?;
        let id = if is_sharing { ends.target.read_checkpoint()?.pipeline_id()? } else { None };
        let is_founding = is_sharing && id.is_none();
        self.among_readers.take_if(|(joined, _)| id.as_ref() != Some(joined));
        self.among_writers.take_if(|_| id.is_some());
        for pauses in (0..).take_while(|_| !pipeline.stop.is_requested()) {
            let turn = match &id {
                Some(_) if self.may_not_share => break,
                Some(id) => self.try_for_share(ends, id)?,
                None => self.try_for_all(ends)?,
            };
            // Whoever held the lease may have turned out to be another pipeline.
            if pauses > 0 && (turn.is_some() || pauses % PAUSES_BETWEEN_CHECKS == 0) {
                ends.check_name(name)?;
            }
            if is_founding && ends.target.read_checkpoint()?.pipeline_id()?.is_some() {
                break;
            }
            if let Some(turn) = turn {
                let founding = End::CommitAfter(pipeline.report.commits());
                return Ok(Some(if is_founding { Turn { end: founding, ..turn } } else { turn }));
            }
            let is_in_group = self.among_readers.is_some() || self.among_writers.is_some();
            if pauses == if is_in_group { PAUSES_FOR_A_GROUP } else { 0 } {
                let rival = if is_in_group { "may be" } else { "is" };
                info!("another copy of the pipeline {name} {rival} running; waiting as a standby");
                pipeline.report.set_phase(Phase::Standby);
            }
            pipeline.stop.sleep(PAUSE);
        }
        Ok(None)
    }

    pub fn give_up_sharing(&mut self, reason: &str) {
        warn!("{reason}; this process will not share the partitions with others");
        (self.among_readers, self.may_not_share) = (None, true);
    }

    fn try_for_share(&mut self, ends: &mut Ends, id: &str) -> Result<Option<Turn>> {
        let (Some(source), Some(target)) = (ends.source.as_partitioned(), ends.target.as_shared())
        else {
            return Ok(None);
        };
        let (_, group) = match &mut self.among_readers {
            Some(joined) => joined,
            empty => empty.insert((id.to_owned(), source.join(id)?)),
        };
        match group.membership() {
            Membership::Assigned(Share { partitions, is_revoked })
                if target.lease_share()? != Lease::Busy =>
            {
                let end = End::Revocation(is_revoked);
                return Ok(Some(Turn { partitions: Some(partitions), is_leased: true, end }));
            }
            Membership::Refused(reason) => self.give_up_sharing(&reason),
            Membership::Assigned(_) | Membership::Waiting => {}
        }
        Ok(None)
    }

    fn try_for_all(&mut self, ends: &mut Ends) -> Result<Option<Turn>> {
        let whole = |is_leased, end| Ok(Some(Turn { partitions: None, is_leased, end }));
        match ends.lease()? {
            Lease::Held => return whole(true, End::Never),
            Lease::Busy => return Ok(None),
            Lease::Unavailable => {}
        }
        if self.among_writers.is_none() && !self.may_not_queue && ends.source.describe().replayable
        {
            self.among_writers = ends.target.election_group()?;
        }
        match self.among_writers.as_ref().map(|group| group.membership()) {
            Some(Membership::Assigned(share)) => {
                return whole(true, End::Revocation(share.is_revoked));
            }
            Some(Membership::Waiting) => return Ok(None),
            Some(Membership::Refused(reason)) => {
                warn!("{reason}; a second copy of the pipeline would fence this one, and not wait");
                (self.among_writers, self.may_not_queue) = (None, true);
            }
            None => {}
        }
        whole(false, End::Never)
    }
}

/// A run that ends, numbers what it parks or remembers earlier changes needs all the partitions.
fn can_share(Pipeline { options, endpoints, .. }: &Pipeline, ends: &mut Ends) -> Result<bool> {
    let needs_all = options.once
        || options.until.is_some()
        || matches!(options.from, Bound::Transaction(_))
        || options.parks_transactions
        || endpoints.has_memory();
    match ends.source.as_partitioned() {
        Some(source) if !needs_all && ends.target.as_shared().is_some() => {
            source.has_several_partitions()
        }
        _ => Ok(false),
    }
}
