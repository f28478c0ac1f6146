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

use afterimage_model::{Error, ErrorKind, Event, Operation, Result};

use super::journal::{Journal, JournalItem};
use super::line::ChangeLines;
use super::recorder::Recorder;
use super::{Heading, LaterChanges, Refusal, Subject, lot_of, unparkable};
use crate::checkpoint::{LAST_PARKED, RUN};
use crate::ownership::wait_for_lease;
use crate::queue::Chunk;
use crate::schema::Urgency;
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
    content: Content,
    later: LaterChanges,
    batch: Batch,
}

/// What the events that reach the parker hold.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    AfterRules,
    BeforeRules,
    /// They have yet to pass rules that hide values, so they cannot be parked.
    Secret,
}

/// What was taken since the last commit.
#[derive(Default)]
struct Batch {
    journal: Journal,
    /// The units to park. One that has no heading is withdrawn: its source's transaction is parked.
    rejected: BTreeMap<u64, Option<Heading>>,
    /// The target is known to accept everything before this position that is not in `rejected`.
    accepted_before: u64,
    has_lines: bool,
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
    /// to no unit, or that is no rejection, is returned.
    fn apply_again(&mut self, target: &mut CountingSink, content: Content) -> Result<Applied> {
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
                (Err(error), Some(unit)) if error.kind() == ErrorKind::Rejected => {
                    if content == Content::Secret {
                        return Err(unparkable(error));
                    }
                    let subject = if units.is_bulk { Subject::Row } else { Subject::Transaction };
                    let before_rules = content == Content::BeforeRules;
                    let heading =
                        Heading { transaction_id, before_rules, ..Heading::new(subject, &error) };
                    self.rejected.insert(unit, Some(heading));
                    self.accepted_before = unit;
                    return Ok(Applied::Rejected);
                }
                (outcome, _) => outcome?,
            }
            (group, bytes) = (Vec::new(), 0);
        }
        Ok(Applied::Accepted)
    }

    /// Adds the rest of the record for a transaction that a rule has failed on.
    fn add_refused(&mut self, mut changes: Journal) -> Result<()> {
        let mut lines = ChangeLines::default();
        for item in changes.items()? {
            if let (_, JournalItem::Event(Event::Change(change))) = item? {
                lines.of(&change).try_for_each(|line| self.journal.add_line(&line))?;
            }
        }
        Ok(())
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
        let info = target.describe();
        let content = match (info.applies_rules, pipeline.options.parks_content) {
            (false, _) => Content::AfterRules,
            (true, true) => Content::BeforeRules,
            (true, false) => Content::Secret,
        };
        Ok(Self {
            endpoints: pipeline.endpoints,
            report: pipeline.report,
            connection: Some(CountingSink::new(target, pipeline.report)),
            first_updates,
            last_run: stored.read(&RUN)?,
            last_number: stored.read(&LAST_PARKED)?.unwrap_or(0),
            expects_reload,
            content,
            later: LaterChanges::resume(stored, &info, pipeline.options)?,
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
            if self.batch.apply_again(&mut connection, self.content)? == Applied::Accepted {
                return Ok(connection);
            }
        }
    }
}

impl Applied {
    /// An error that is not due to the data, such as a missing privilege, ends the attempt as usual.
    fn of(outcome: Result<()>) -> Result<Self> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::Rejected => Ok(Self::Rejected),
            outcome => outcome.map(|()| Self::Accepted),
        }
    }
}

impl Sink for Parker<'_> {
    fn take(&mut self, chunk: &mut Chunk) -> Result<()> {
        let mut connection = self.connection()?;
        let Batch { journal, rejected, accepted_before, has_lines, units } = &mut self.batch;
        let start = journal.len();
        // A transaction that is still open may yet be rejected.
        let known_good = if units.is_bulk { start } else { units.began_at };
        chunk.events.iter().try_for_each(|event| journal.add(event))?;
        chunk.parked_lines.iter().try_for_each(|line| journal.add_line(line))?;
        *has_lines |= !chunk.parked_lines.is_empty();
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
        let Some(Refusal { changes, has_output }) = chunk.refusal.take() else { return Ok(()) };
        if has_output {
            rejected.insert(units.began_at, None);
            if self.connection.take().is_some() {
                *accepted_before = units.began_at;
            }
        }
        self.batch.add_refused(changes)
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
        let Batch { mut journal, rejected, has_lines, .. } = std::mem::take(&mut self.batch);
        let mut recorder = Recorder::new(lot_of(&mut *connection.target)?, self.last_number);
        if has_lines || !rejected.is_empty() || self.later.is_tracking() {
            recorder.record(&mut journal, rejected, &mut self.later)?;
        }
        let parked = recorder.finish()?;
        updates.extend(self.later.take_updates());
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

    fn follow_schema(&mut self, urgency: Urgency) -> Result<()> {
        self.connection.as_mut().map_or(Ok(()), |it| it.follow_schema(urgency))
    }

    fn is_commit_due(&self) -> bool {
        self.connection.as_ref().is_none_or(Sink::is_commit_due) || !self.batch.rejected.is_empty()
    }
}
