//! Finds the transactions that the target refuses, and commits the batch without them.
//!
//! A refusal spoils the target's whole open transaction, and a broker has no savepoints. So the
//! connection is dropped, as after any error, and the journal is applied on a new one, transaction
//! by transaction, until one fails. That one is noted, and the same is done again without it. The
//! source is not asked twice, and never learns of this.

use std::collections::BTreeMap;

use afterimage_model::{Error, Event, Operation, Result};

use super::journal::{Item, Journal};
use super::recorder::Recorder;
use super::{Heading, Subject, lot_of};
use crate::checkpoint::{LAST_PARKED, RUN};
use crate::ownership::lease_patiently;
use crate::queue::Chunk;
use crate::sink::{Counted, Sink};
use crate::{Checkpoint, Endpoints, Pipeline, PlainText, Report, Target, Updates};

const GROUP_BYTES: usize = 256 * 1024;

pub(crate) struct Parker<'a> {
    endpoints: &'a dyn Endpoints,
    report: &'a Report,
    /// `None` from a refusal until the next connection.
    connection: Option<Counted<'a>>,
    first_updates: Updates,
    /// The run that committed last. If another has since, it has taken over.
    last_run: Option<PlainText>,
    last_number: u64,
    batch: Batch,
}

struct Batch {
    journal: Journal,
    /// By the position of the transaction's beginning, or of the loaded row.
    refused: BTreeMap<u64, Heading>,
    /// The target is known to take all before this position.
    proven: u64,
    has_unreadable: bool,
    walk: Walk,
}

/// Follows events, to say what each would be parked with.
#[derive(Clone, Default)]
pub(super) struct Walk {
    began_at: u64,
    is_bulk: bool,
}

impl Walk {
    /// A definition is never parked, nor is a load's clear, or the frame around its rows.
    pub fn unit_of(&mut self, position: u64, event: &Event) -> Option<u64> {
        if let Event::Begin(transaction) = event {
            (self.began_at, self.is_bulk) = (position, transaction.bulk);
        }
        match event {
            Event::Create(..) | Event::Alter(_) | Event::Drop(_) => None,
            Event::Change(change) if self.is_bulk => {
                (change.operation != Operation::Clear).then_some(position)
            }
            Event::Begin(_) | Event::Change(_) | Event::End => {
                (!self.is_bulk).then_some(self.began_at)
            }
        }
    }
}

impl Batch {
    fn new() -> Self {
        let (journal, refused, walk) = (Journal::new(), BTreeMap::new(), Walk::default());
        Self { journal, refused, proven: 0, has_unreadable: false, walk }
    }

    /// Applies the journal but for what is refused. `false` if it met another refusal.
    fn apply_again(&mut self, target: &mut Counted) -> Result<bool> {
        let (mut walk, mut group, mut bytes) = (Walk::default(), Vec::new(), 0);
        let (last, mut transaction_id) = (self.journal.len().saturating_sub(1), None);
        let mut suspect = None;
        for item in self.journal.items()? {
            let (position, item) = item?;
            let mut ends_unit = false;
            if let Item::Event(event) = item {
                let unit = walk.unit_of(position, &event);
                if let Event::Begin(transaction) = &event {
                    transaction_id.clone_from(&transaction.id);
                }
                if !unit.is_some_and(|unit| self.refused.contains_key(&unit)) {
                    ends_unit = unit.is_none() || walk.is_bulk || event == Event::End;
                    suspect = unit.filter(|_| position >= self.proven);
                    bytes += event.bytes();
                    group.push(event);
                }
            }
            let is_trial = position >= self.proven && (ends_unit || walk.is_bulk);
            if !(is_trial || position + 1 == self.proven || position == last || bytes > GROUP_BYTES)
            {
                continue;
            }
            let is_whole = is_trial && suspect.is_some();
            let check = |target: &mut Counted| {
                if is_whole { target.target.check_deferred() } else { Ok(()) }
            };
            match (target.apply(&group).and_then(|()| check(target)), suspect.take()) {
                (Err(error), Some(unit)) if error.is_fatal() => {
                    let subject = if walk.is_bulk { Subject::Row } else { Subject::Transaction };
                    self.refused
                        .insert(unit, Heading { transaction_id, ..Heading::new(subject, &error) });
                    self.proven = unit;
                    return Ok(false);
                }
                (outcome, _) => outcome?,
            }
            (group, bytes) = (Vec::new(), 0);
        }
        Ok(true)
    }
}

impl<'a> Parker<'a> {
    pub fn new(
        pipeline: &Pipeline<'a>,
        mut target: Box<dyn Target>,
        stored: &Checkpoint,
        first_updates: Updates,
    ) -> Result<Self> {
        lot_of(&mut *target)?.prepare()?;
        Ok(Self {
            endpoints: pipeline.endpoints,
            report: pipeline.report,
            connection: Some(Counted::new(target, pipeline.report)),
            first_updates,
            last_run: stored.read(&RUN)?,
            last_number: stored.read(&LAST_PARKED)?.unwrap_or(0),
            batch: Batch::new(),
        })
    }

    fn reconnect(&self) -> Result<Counted<'a>> {
        let mut target = self.endpoints.target()?;
        if !lease_patiently(|| target.lease())? {
            return Err(Error::fenced());
        }
        let mut checkpoint = target.claim()?;
        if checkpoint.read(&RUN)? != self.last_run {
            return Err(Error::fenced());
        }
        checkpoint.update(self.first_updates.clone());
        target.resume(&checkpoint)?;
        lot_of(&mut *target)?.prepare()?;
        Ok(Counted::new(target, self.report))
    }

    /// A connection that has taken all of the journal that it will.
    fn connection(&mut self) -> Result<Counted<'a>> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        loop {
            let mut connection = self.reconnect()?;
            if self.batch.apply_again(&mut connection)? {
                return Ok(connection);
            }
        }
    }
}

/// `false` for a refusal.
fn is_taken(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.is_fatal() => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

impl Sink for Parker<'_> {
    fn take(&mut self, chunk: &Chunk) -> Result<()> {
        let mut connection = self.connection()?;
        let Batch { journal, refused, proven, has_unreadable, walk } = &mut self.batch;
        let start = journal.len();
        // A transaction that is still open may yet be refused.
        let known_good = if walk.is_bulk { start } else { walk.began_at };
        journal.add(chunk)?;
        *has_unreadable |= !chunk.unreadable.is_empty();
        let is_wanted: Vec<_> = ((start..).zip(&chunk.events))
            .map(|(at, event)| !walk.unit_of(at, event).is_some_and(|it| refused.contains_key(&it)))
            .collect();
        let outcome = if is_wanted.contains(&false) {
            let wanted = chunk.events.iter().zip(is_wanted).filter(|(_, is_wanted)| *is_wanted);
            connection.apply(&wanted.map(|(event, _)| event.clone()).collect::<Vec<_>>())
        } else {
            connection.apply(&chunk.events)
        };
        if is_taken(outcome)? {
            self.connection = Some(connection);
        } else {
            *proven = known_good;
        }
        Ok(())
    }

    fn commit(&mut self, mut updates: Updates) -> Result<()> {
        let mut connection = self.connection()?;
        if !is_taken(connection.target.check_deferred())? {
            drop(connection);
            self.batch.proven = 0;
            connection = self.connection()?;
        }
        let Batch { mut journal, refused, has_unreadable, .. } =
            std::mem::replace(&mut self.batch, Batch::new());
        let mut recorder = Recorder::new(lot_of(&mut *connection.target)?, self.last_number);
        if has_unreadable || !refused.is_empty() {
            recorder.record(&mut journal, refused)?;
        }
        let parked = recorder.finish()?;
        if let Some(last) = parked.last() {
            self.last_number = last.number;
            updates.extend([LAST_PARKED.set(&last.number)]);
        }
        connection.commit(updates)?;
        self.last_run = self.first_updates.get(&RUN.stored()).cloned().flatten().map(PlainText);
        self.report.record_parking(parked.len() as u64);
        for Heading { number, reason, .. } in parked {
            tracing::warn!("parked as number {number}: {reason}");
        }
        self.connection = Some(connection);
        Ok(())
    }

    fn is_commit_due(&self) -> bool {
        self.connection.is_none() || !self.batch.refused.is_empty()
    }
}
