//! What is passed on to the target, in transactions.
//!
//! A transaction begins with the first change that is sent for it, so one whose rows were all
//! unchanged leaves no trace. A load's differences go as ordinary transactions, because consumers
//! take a bulk run to hold only new rows.

use std::sync::Arc;

use afterimage_engine::Target;
use afterimage_model::{Change, Event, Lineage, Result, RuleInputs, Table, Transaction, Transform};
use jiff::Timestamp;

const BUFFER_BYTES: usize = 256 * 1024;

/// What lasts from one call of `apply` to the next.
#[derive(Default)]
pub struct OpenTransaction {
    /// The source's.
    source: Option<Transaction>,
    /// Whether the one that the target has been told of is bulk, if there is one.
    sent_as_bulk: Option<bool>,
}

pub struct Output<'a> {
    pub target: &'a mut dyn Target,
    /// What is sent goes through these first, where the store holds the source's own rows.
    pub rules: Option<&'a mut Box<dyn Transform>>,
    open: &'a mut OpenTransaction,
    events: Vec<Event>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// In a transaction like the source's.
    AsItCame,
    /// In one that is not bulk.
    AsDifference,
}

impl<'a> Output<'a> {
    pub fn new(target: &'a mut dyn Target, open: &'a mut OpenTransaction) -> Self {
        Self { target, rules: None, open, events: Vec::new(), bytes: 0 }
    }

    pub fn is_bulk(&self) -> bool {
        self.open.source.as_ref().is_some_and(|it| it.bulk)
    }

    /// What the rules make of a source's table.
    pub fn lineage(&mut self, table: &Arc<Table>) -> Result<Vec<Lineage>> {
        self.rules.as_mut().map_or(Ok(Vec::new()), |rules| rules.lineage(table))
    }

    pub fn rule_inputs(&mut self, table: &Arc<Table>) -> Result<RuleInputs> {
        self.rules.as_mut().map_or(Ok(RuleInputs::default()), |rules| rules.inputs(table))
    }

    pub fn begin(&mut self, transaction: Transaction) {
        self.open.source = Some(transaction);
    }

    pub fn end(&mut self) {
        self.close();
        self.open.source = None;
    }

    /// Between the source's transactions, this ends the one that was begun for our own changes.
    pub fn end_own(&mut self) {
        if self.open.source.is_none() {
            self.close();
        }
    }

    pub fn change(&mut self, change: Change, manner: Manner) -> Result<()> {
        let bulk = self.is_bulk() && manner == Manner::AsItCame;
        if self.open.sent_as_bulk != Some(bulk) {
            self.close();
            let own = || Transaction { committed_at: Some(Timestamp::now()), ..Default::default() };
            let source = self.open.source.clone().unwrap_or_else(own);
            self.events.push(Event::Begin(Transaction { bulk, ..source }));
            self.open.sent_as_bulk = Some(bulk);
        }
        self.push(Event::Change(change))
    }

    pub fn push(&mut self, event: Event) -> Result<()> {
        self.bytes += event.bytes();
        self.events.push(event);
        if self.bytes >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if let Some(rules) = &mut self.rules {
            for event in std::mem::take(&mut self.events) {
                let place =
                    if let Event::Change(it) = &event { it.envelope.place.clone() } else { None };
                let applied = rules.apply(event, &mut |made| self.events.push(made));
                applied.map_err(|error| {
                    place.iter().fold(error, |error, at| error.at(at).offering_skip(at))
                })?;
            }
        }
        if !self.events.is_empty() {
            self.target.apply(&self.events)?;
        }
        self.events.clear();
        self.bytes = 0;
        Ok(())
    }

    fn close(&mut self) {
        if self.open.sent_as_bulk.take().is_some() {
            self.events.push(Event::End);
        }
    }
}
