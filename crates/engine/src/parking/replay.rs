//! Replays or discards parked records. A record is removed in the same commit as its changes.

use std::collections::HashMap;

use afterimage_model::message::Decoder;
use afterimage_model::{Error, Event, Operation, Result};
use uuid::Uuid;

use super::line::damaged;
use super::{Line, Records, lot_of};
use crate::checkpoint::RUN;
use crate::ownership::{still_running, wait_for_lease};
use crate::sink::{CountingSink, Sink};
use crate::{Lease, Options, PlainText, Report, Target, Updates};

const GROUP_EVENTS: usize = 256;

/// It takes the lease and claims the target, so the pipeline must be stopped.
pub struct Replayer<'a> {
    connection: CountingSink<'a>,
    options: &'a Options,
    pub records: Records,
}

impl<'a> Replayer<'a> {
    pub fn new(
        mut target: Box<dyn Target>,
        options: &'a Options,
        report: &'a Report,
    ) -> Result<Self> {
        Records::check_pipeline(&mut *target, &options.name)?;
        if wait_for_lease(|| target.lease())? == Lease::Busy {
            return Err(still_running(&options.name));
        }
        let checkpoint = target.claim()?;
        target.resume(&checkpoint)?;
        let lot = lot_of(&mut *target)?;
        let records = Records::read(lot)?;
        if !records.numbers().is_empty() {
            lot.prepare()?;
        }
        Ok(Self { connection: CountingSink::new(target, report), options, records })
    }

    /// `decoder` reads the record if it holds messages. The record may empty a table only if it
    /// `is_named`: the user asked for it by its number.
    pub fn replay(&mut self, number: u64, decoder: &mut dyn Decoder, is_named: bool) -> Result<()> {
        let at_record = |error: Error| error.at(format_args!("number {number}"));
        self.apply(number, decoder, is_named).and_then(|()| self.discard(number)).map_err(at_record)
    }

    pub fn discard(&mut self, number: u64) -> Result<()> {
        self.records.remove(number, lot_of(&mut *self.connection.target)?)?;
        // A new run id tells a pipeline that is reconnecting that someone else has written.
        self.connection.commit(Updates::from([RUN.set(&PlainText(Uuid::new_v4().to_string()))]))
    }

    fn apply(&mut self, number: u64, decoder: &mut dyn Decoder, may_clear: bool) -> Result<()> {
        let mut apply = |events: &[Event]| {
            if !may_clear {
                events.iter().try_for_each(refuse_clear)?;
            }
            self.connection.apply(events)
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
                    let decoded = raw.open(|message| decoder.decode(message, &mut events));
                    decoded.map_err(|error| error.at(&raw.place))?;
                    let tables = &self.options.tables;
                    events.retain(|event| event.table().is_none_or(|it| tables.includes(&it.name)));
                }
            }
            if events.len() >= GROUP_EVENTS {
                apply(&std::mem::take(&mut events))?;
            }
        }
        events.extend(is_transaction.then_some(Event::End));
        apply(&events)
    }
}

fn refuse_clear(event: &Event) -> Result<()> {
    match event {
        Event::Change(change) if change.operation == Operation::Clear => {
            Err(Error::new(format!("it empties {}, even of later rows", change.table.name))
                .fix("replay it by its number if you mean that, or discard it"))
        }
        _ => Ok(()),
    }
}
