//! Replays or discards parked records. A record is removed in the same commit as its changes.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::message::{Decoder, Message};
use afterimage_model::{Change, Error, Event, Operation, Result, Table, TableSelection, Transform};
use tracing::{info, warn};
use uuid::Uuid;

use super::later::Verdict;
use super::line::damaged;
use super::{Heading, LaterChanges, Line, Records, Subject, lot_of};
use crate::checkpoint::{RUN, TRANSFORM_STATE};
use crate::ownership::{still_running, wait_for_lease};
use crate::sink::{CountingSink, Sink};
use crate::{Checkpoint, Endpoints, Lease, Options, PlainText, Report, Updates, transform};

const GROUP_EVENTS: usize = 256;

/// It takes the lease and claims the target, so the pipeline must be stopped.
pub struct Replayer<'a> {
    endpoints: &'a dyn Endpoints,
    options: &'a Options,
    connection: CountingSink<'a>,
    checkpoint: Checkpoint,
    later: LaterChanges,
    /// Set up for the first record that needs it.
    transform: Option<Box<dyn Transform>>,
    pub records: Records,
    remaining: usize,
}

/// What the user has allowed a replay to do to later changes.
#[derive(Clone, Copy)]
pub struct Consent {
    pub clears: bool,
    pub overwrites: bool,
}

impl<'a> Replayer<'a> {
    pub fn new(
        endpoints: &'a dyn Endpoints,
        options: &'a Options,
        report: &'a Report,
    ) -> Result<Self> {
        let mut target = endpoints.target()?;
        Records::check_pipeline(&mut *target, &options.name)?;
        if wait_for_lease(|| target.lease())? == Lease::Busy {
            return Err(still_running(&options.name));
        }
        let checkpoint = target.claim()?;
        target.resume(&checkpoint)?;
        let lot = lot_of(&mut *target)?;
        let records = Records::read(lot)?;
        let remaining = records.numbers().len();
        if remaining > 0 {
            lot.prepare()?;
        }
        let later = LaterChanges::resume(&checkpoint, &target.describe(), options)?;
        let connection = CountingSink::new(target, report);
        Ok(Self {
            endpoints,
            options,
            connection,
            checkpoint,
            later,
            transform: None,
            records,
            remaining,
        })
    }

    /// Whether the changes since this record are known. An earlier release kept no note of them.
    pub fn knows_later_changes(&self, number: u64) -> bool {
        self.later.knows_of(number)
    }

    /// `decoder` reads the record if it holds messages.
    pub fn replay(
        &mut self,
        number: u64,
        decoder: &mut dyn Decoder,
        consent: Consent,
    ) -> Result<()> {
        let at_record = |error: Error| error.at(format_args!("number {number}"));
        let superseded = self.apply(number, decoder, consent).map_err(at_record)?;
        self.discard(number).map_err(at_record)?;
        info!("replayed number {number}");
        if superseded > 0 {
            let what =
                if superseded == 1 { "change, whose row has" } else { "changes, whose rows have" };
            warn!("number {number}: left out {superseded} {what} newer values");
        }
        Ok(())
    }

    pub fn discard(&mut self, number: u64) -> Result<()> {
        self.records.remove(number, lot_of(&mut *self.connection.target)?)?;
        self.remaining -= 1;
        let mut updates =
            if self.remaining == 0 { self.later.forget() } else { self.later.take_updates() };
        // A new run id tells a pipeline that is reconnecting that someone else has written.
        updates.extend([RUN.set(&PlainText(Uuid::new_v4().to_string()))]);
        let state = self.transform.as_mut().and_then(|it| it.changed_state());
        updates.extend(state.map(|state| TRANSFORM_STATE.set(&PlainText(state))));
        self.connection.commit(updates)
    }

    /// Whether the record must go through the rules here.
    fn prepare_rules(&mut self, heading: &Heading) -> Result<bool> {
        let is_raw = heading.before_rules || heading.subject == Subject::Message;
        let target_applies_rules = self.connection.target.describe().applies_rules;
        if target_applies_rules && !is_raw {
            return Err(Error::new(
                "it has been through the rules, which partial_rows=complete would apply again",
            )
            .fix("discard it, and read its tables again with --reload"));
        }
        let needs_rules = is_raw && !target_applies_rules;
        if needs_rules && self.transform.is_none() {
            let Self { endpoints, checkpoint, options, .. } = self;
            self.transform =
                transform::resume(*endpoints, checkpoint, options, &mut Updates::new())?;
        }
        Ok(needs_rules)
    }

    /// Returns how many changes were superseded.
    fn apply(&mut self, number: u64, decoder: &mut dyn Decoder, consent: Consent) -> Result<u64> {
        let heading = self.records.heading(number)?;
        let needs_rules = self.prepare_rules(&heading)?;
        let selections = [&self.options.tables, &TableSelection::new(heading.only_tables)];
        decoder.resume(&self.checkpoint.decoder_state()?)?;
        let mut delivery = RecordDelivery {
            number,
            consent,
            transform: self.transform.as_mut().filter(|_| needs_rules),
            later: &mut self.later,
            connection: &mut self.connection,
            superseded: 0,
        };
        let (mut events, mut tables, mut is_transaction) = (Vec::new(), HashMap::new(), false);
        for line in self.records.lines(number)? {
            match line? {
                Line::Parked(_) => {}
                Line::Transaction(transaction) => {
                    is_transaction = true;
                    events.push(Event::Begin(transaction));
                }
                Line::Table(table) => _ = tables.insert(table.name.clone(), table),
                Line::Change(change) => {
                    let table =
                        tables.get(&change.name).ok_or_else(|| damaged("a table is missing"))?;
                    events.push(Event::Change(change.to_change(table)));
                }
                Line::Message(raw) => {
                    let decoded = raw.open(|message| decode(decoder, message));
                    let decoded = decoded.map_err(|error| error.at(&raw.place))?.into_iter();
                    let is_selected =
                        |it: &Arc<Table>| selections.iter().all(|tables| tables.includes(&it.name));
                    events.extend(decoded.filter(|event| event.table().is_none_or(is_selected)));
                }
                Line::Place(place) => {
                    return Err(Error::new(format!("only its place was kept, which is {place}")).fix(
                        "have the producer send it again, or mend the rules and use --reload; then \
                         discard it",
                    ));
                }
            }
            if events.len() >= GROUP_EVENTS {
                delivery.deliver(std::mem::take(&mut events))?;
            }
        }
        events.extend(is_transaction.then_some(Event::End));
        delivery.deliver(events).map(|()| delivery.superseded)
    }
}

fn decode(decoder: &mut dyn Decoder, message: Message) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    decoder.decode(message, &mut events)?;
    if let Some(metadata) = message.metadata {
        let metadata = Arc::new(metadata.clone());
        events.iter_mut().for_each(|event| event.take_metadata(&metadata));
    }
    Ok(events)
}

/// Takes one record's events to the target.
struct RecordDelivery<'r, 'a> {
    number: u64,
    consent: Consent,
    transform: Option<&'r mut Box<dyn Transform>>,
    later: &'r mut LaterChanges,
    connection: &'r mut CountingSink<'a>,
    superseded: u64,
}

impl RecordDelivery<'_, '_> {
    fn deliver(&mut self, mut events: Vec<Event>) -> Result<()> {
        if let Some(transform) = &mut self.transform {
            for event in std::mem::take(&mut events) {
                transform.apply(event, &mut |made| events.push(made))?;
            }
        }
        let mut admitted = Vec::new();
        for event in events {
            match event {
                Event::Change(change) => admitted.extend(self.admit(change)?.map(Event::Change)),
                Event::Drop(table) => {
                    self.admit(Change::clear(table.clone()))?;
                    let info = self.connection.target.describe();
                    admitted.extend(
                        info.needs_clear_before_drop()
                            .then(|| Event::clearing(&table))
                            .into_iter()
                            .flatten(),
                    );
                    admitted.push(Event::Drop(table));
                }
                other => admitted.push(other),
            }
        }
        // It is newer than the records before it, and not than itself.
        admitted.iter().for_each(|event| self.later.note(event, self.number - 1));
        self.connection.apply(&admitted)
    }

    fn admit(&mut self, change: Change) -> Result<Option<Change>> {
        let name = change.table.name.clone();
        if change.operation == Operation::Clear && !self.consent.clears {
            return Err(Error::new(format!("it empties {name}, even of later rows"))
                .fix("replay it by its number if you mean that, or discard it"));
        } else if change.operation == Operation::Clear || self.consent.overwrites {
            return Ok(Some(change));
        }
        let row = change.describe();
        match self.later.judge(change, self.number) {
            Verdict::Apply(change) => Ok(Some(change)),
            Verdict::Superseded => {
                self.superseded += 1;
                Ok(None)
            }
            Verdict::Conflict(what) => {
                Err(Error::new(format!("it changes {row}, and {name} {what}")).fix(format!(
                    "compare it with the target by `afterimage parked export`; then discard it, or \
                     replay number {} with --overwrite",
                    self.number
                )))
            }
        }
    }
}
