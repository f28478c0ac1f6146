//! Finds the transactions that the target rejects, and commits the batch without them.
//!
//! A rejection spoils the target's whole open transaction, and a broker has no savepoints. So the
//! parker drops the connection, as after any error, and applies its journal on a new one, one
//! transaction at a time, until one fails. It notes that one for parking, and starts over without
//! it. The source is never asked for anything twice, and knows nothing of this.
//!
//! What is parked as a whole is a *unit*: a transaction, or one row of a bulk load. A unit is
//! identified by the position in the journal of its first event.

use std::collections::BTreeMap;

use afterimage_model::{Error, Event, Operation, Result};

use super::journal::{Journal, JournalItem};
use super::recorder::Recorder;
use super::{Heading, Subject, lot_of};
use crate::checkpoint::{LAST_PARKED, RUN};
use crate::ownership::wait_for_lease;
use crate::queue::Chunk;
use crate::sink::{CountingSink, Sink};
use crate::{Checkpoint, Endpoints, Lease, Pipeline, PlainText, Report, Target, Updates};

const GROUP_BYTES: usize = 256 * 1024;

pub(crate) struct Parker<'a> {
    endpoints: &'a dyn Endpoints,
    report: &'a Report,
    /// `None` from a rejection until the next connection.
    connection: Option<CountingSink<'a>>,
    first_updates: Updates,
    /// The run that committed last. If another has since, it has taken over.
    last_run: Option<PlainText>,
    last_number: u64,
    /// Whether a new connection is to expect a reload, as it is until the first commit.
    expects_reload: bool,
    batch: Batch,
}

/// What was taken since the last commit.
#[derive(Default)]
struct Batch {
    journal: Journal,
    /// The units to park.
    rejected: BTreeMap<u64, Heading>,
    /// The target is known to accept everything before this position that is not in `rejected`.
    accepted_before: u64,
    has_unreadable: bool,
    units: UnitTracker,
}

#[derive(PartialEq)]
enum Applied {
    Accepted,
    Rejected,
}

/// Follows the events in order, to tell which unit each belongs to.
#[derive(Default)]
pub(super) struct UnitTracker {
    began_at: u64,
    is_bulk: bool,
}

impl UnitTracker {
    /// `None` for what is never parked: a definition, and a load's clear, begin and end.
    pub fn unit_of(&mut self, position: u64, event: &Event) -> Option<u64> {
        if let Event::Begin(transaction) = event {
            (self.began_at, self.is_bulk) = (position, transaction.bulk);
        }
        match event {
            Event::Create(..) | Event::Alter(_) | Event::Drop(_) | Event::Load(..) => None,
            Event::Change(change) if self.is_bulk => {
                (change.operation != Operation::Clear).then_some(position)
            }
            Event::Begin(_) | Event::Change(_) | Event::Cascade(_) | Event::End => {
                (!self.is_bulk).then_some(self.began_at)
            }
        }
    }
}

impl Batch {
    /// Applies the journal without the rejected units, and stops at the next rejection.
    ///
    /// Events before `accepted_before` go in large groups. After that, each unit goes alone and has
    /// its deferred constraints checked, so that an error can be pinned on it. An error that belongs
    /// to no unit, or that is not fatal, is returned.
    fn apply_again(&mut self, target: &mut CountingSink) -> Result<Applied> {
        let (mut units, mut group, mut bytes) = (UnitTracker::default(), Vec::new(), 0);
        let (last, mut transaction_id) = (self.journal.len().saturating_sub(1), None);
        let mut suspect = None;
        for item in self.journal.items()? {
            let (position, item) = item?;
            let mut ends_unit = false;
            if let JournalItem::Event(event) = item {
                let unit = units.unit_of(position, &event);
                if let Event::Begin(transaction) = &event {
                    transaction_id.clone_from(&transaction.id);
                }
                if !unit.is_some_and(|unit| self.rejected.contains_key(&unit)) {
                    ends_unit = unit.is_none() || units.is_bulk || event == Event::End;
                    suspect = unit.filter(|_| position >= self.accepted_before);
                    bytes += event.bytes();
                    group.push(event);
                } else if let Event::Change(change) = &event {
                    // What is gathered is known to be accepted, and may begin this row's reload.
                    target.apply(&std::mem::take(&mut group))?;
                    lot_of(&mut *target.target)?.spare_row(change)?;
                }
            }
            let is_trial = position >= self.accepted_before && (ends_unit || units.is_bulk);
            if !(is_trial
                || position + 1 == self.accepted_before
                || position == last
                || bytes > GROUP_BYTES)
            {
                continue;
            }
            let is_whole = is_trial && suspect.is_some();
            let check = |target: &mut CountingSink| {
                if is_whole { target.target.check_deferred() } else { Ok(()) }
            };
            match (target.apply(&group).and_then(|()| check(target)), suspect.take()) {
                (Err(error), Some(unit)) if error.is_fatal() => {
                    let subject = if units.is_bulk { Subject::Row } else { Subject::Transaction };
                    self.rejected
                        .insert(unit, Heading { transaction_id, ..Heading::new(subject, &error) });
                    self.accepted_before = unit;
                    return Ok(Applied::Rejected);
                }
                (outcome, _) => outcome?,
            }
            (group, bytes) = (Vec::new(), 0);
        }
        Ok(Applied::Accepted)
    }
}

impl<'a> Parker<'a> {
    pub fn new(
        pipeline: &Pipeline<'a>,
        mut target: Box<dyn Target>,
        stored: &Checkpoint,
        first_updates: Updates,
        expects_reload: bool,
    ) -> Result<Self> {
        lot_of(&mut *target)?.prepare()?;
        Ok(Self {
            endpoints: pipeline.endpoints,
            report: pipeline.report,
            connection: Some(CountingSink::new(target, pipeline.report)),
            first_updates,
            last_run: stored.read(&RUN)?,
            last_number: stored.read(&LAST_PARKED)?.unwrap_or(0),
            expects_reload,
            batch: Batch::default(),
        })
    }

    fn reconnect(&self) -> Result<CountingSink<'a>> {
        let mut target = self.endpoints.target()?;
        if wait_for_lease(|| target.lease())? == Lease::Busy {
            return Err(Error::fenced());
        }
        let mut checkpoint = target.claim()?;
        if checkpoint.read(&RUN)? != self.last_run {
            return Err(Error::fenced());
        }
        checkpoint.update(self.first_updates.clone());
        target.resume(&checkpoint)?;
        if self.expects_reload {
            target.expect_reload();
        }
        lot_of(&mut *target)?.prepare()?;
        Ok(CountingSink::new(target, self.report))
    }

    /// A connection on which the whole journal is applied, but for the rejected units.
    fn connection(&mut self) -> Result<CountingSink<'a>> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        loop {
            let mut connection = self.reconnect()?;
            if self.batch.apply_again(&mut connection)? == Applied::Accepted {
                return Ok(connection);
            }
        }
    }
}

impl Applied {
    /// Any fatal error counts as a rejection. Other errors end the attempt as usual.
    fn of(outcome: Result<()>) -> Result<Self> {
        match outcome {
            Err(error) if error.is_fatal() => Ok(Self::Rejected),
            outcome => outcome.map(|()| Self::Accepted),
        }
    }
}

impl Sink for Parker<'_> {
    fn take(&mut self, chunk: &Chunk) -> Result<()> {
        let mut connection = self.connection()?;
        let Batch { journal, rejected, accepted_before, has_unreadable, units } = &mut self.batch;
        let start = journal.len();
        // A transaction that is still open may yet be rejected.
        let known_good = if units.is_bulk { start } else { units.began_at };
        journal.add(chunk)?;
        *has_unreadable |= !chunk.unreadable.is_empty();
        let is_wanted: Vec<_> = ((start..).zip(&chunk.events))
            .map(|(at, event)| {
                !units.unit_of(at, event).is_some_and(|it| rejected.contains_key(&it))
            })
            .collect();
        let outcome = if is_wanted.contains(&false) {
            for (event, is_wanted) in chunk.events.iter().zip(&is_wanted) {
                if let (Event::Change(change), false) = (event, is_wanted) {
                    lot_of(&mut *connection.target)?.spare_row(change)?;
                }
            }
            let wanted = chunk.events.iter().zip(is_wanted).filter(|(_, is_wanted)| *is_wanted);
            connection.apply(&wanted.map(|(event, _)| event.clone()).collect::<Vec<_>>())
        } else {
            connection.apply(&chunk.events)
        };
        match Applied::of(outcome)? {
            Applied::Accepted => self.connection = Some(connection),
            Applied::Rejected => *accepted_before = known_good,
        }
        Ok(())
    }

    fn enforces_foreign_keys(&self) -> bool {
        self.connection.as_ref().is_some_and(Sink::enforces_foreign_keys)
    }

    fn commit(&mut self, mut updates: Updates) -> Result<()> {
        let mut connection = self.connection()?;
        if Applied::of(connection.target.check_deferred())? == Applied::Rejected {
            drop(connection);
            self.batch.accepted_before = 0;
            connection = self.connection()?;
        }
        let Batch { mut journal, rejected, has_unreadable, .. } = std::mem::take(&mut self.batch);
        let mut recorder = Recorder::new(lot_of(&mut *connection.target)?, self.last_number);
        if has_unreadable || !rejected.is_empty() {
            recorder.record(&mut journal, rejected)?;
        }
        let parked = recorder.finish()?;
        if let Some(last) = parked.last() {
            self.last_number = last.number;
            updates.extend([LAST_PARKED.set(&last.number)]);
        }
        connection.commit(updates)?;
        self.expects_reload = false;
        self.last_run = self.first_updates.get(&RUN.stored()).cloned().flatten().map(PlainText);
        self.report.record_parking(parked.len() as u64);
        for Heading { number, reason, .. } in parked {
            tracing::warn!("parked as number {number}: {reason}");
        }
        self.connection = Some(connection);
        Ok(())
    }

    fn is_commit_due(&self) -> bool {
        self.connection.is_none() || !self.batch.rejected.is_empty()
    }
}
