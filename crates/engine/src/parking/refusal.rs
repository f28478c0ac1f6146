//! Parks a transaction that a rule or the script fails on.
//!
//! The rules run on the reading thread, and their output for the transaction's earlier changes may
//! be at the target already. So the guard keeps a copy of the open transaction as the source gave
//! it. After a failure it hands that to the parker, which also withdraws the output.

use afterimage_model::{Error, ErrorKind, Event, Result, Transaction, Transform};

use super::journal::Journal;
use super::{Heading, Line, Subject, unparkable};
use crate::queue::Chunk;
use crate::transport::Location;

/// The rest of the record that a chunk's lines begin.
pub(crate) struct Refusal {
    pub changes: Journal,
    /// The chunk's events end inside the transaction that the rules had begun to make of these.
    pub has_output: bool,
}

#[derive(Default)]
pub(crate) struct RuleGuard {
    /// See [`Options::parks_content`](crate::Options::parks_content).
    parks_content: bool,
    /// A failure puts the script's variables back to where the transaction began. That would be
    /// wrong in a load, whose earlier rows stay.
    has_memory: bool,
    transaction: Transaction,
    /// In a load, only the latest.
    changes: Journal,
    has_output: bool,
    /// The first lines of the open transaction's record, once a rule has failed.
    record: Vec<Line>,
}

/// Where the current message lies, if the source is a feed.
#[derive(Default)]
pub(crate) struct Whereabouts {
    pub location: Option<Location>,
    /// The source still has a message after it was read, so that its place is worth parking.
    pub is_kept: bool,
}

impl RuleGuard {
    pub fn new(parks_content: bool, has_memory: bool) -> Self {
        Self { parks_content, has_memory, ..Self::default() }
    }

    /// Adds the transform's output to the chunk, or a [`Refusal`], after which the chunk must be sent.
    pub fn apply(
        &mut self,
        transform: &mut dyn Transform,
        event: Event,
        from: &Whereabouts,
        chunk: &mut Chunk,
    ) -> Result<()> {
        let has_failed = !self.record.is_empty();
        match &event {
            Event::Begin(transaction) => {
                (self.transaction, self.has_output) = (transaction.clone(), false);
                self.changes.clear();
            }
            Event::Change(_) if self.parks_content => {
                if self.transaction.bulk {
                    self.changes.clear();
                }
                self.changes.add(&event)?;
            }
            Event::End if has_failed => {
                self.hand_over(self.has_output, chunk);
                return Ok(());
            }
            _ => {}
        }
        let is_change = matches!(event, Event::Change(_));
        if is_change && has_failed {
            return Ok(());
        }
        let earlier = chunk.events.len();
        match transform.apply(event, &mut |made| chunk.push(made)) {
            Ok(()) => self.has_output |= is_change && chunk.events.len() > earlier,
            Err(error) if is_change && self.can_park(&error) => {
                chunk.events.truncate(earlier);
                self.record = self.begin_record(error, from)?;
                if self.transaction.bulk {
                    self.hand_over(false, chunk);
                    chunk.events.extend(std::mem::take(&mut self.has_output).then_some(Event::End));
                    transform.apply(Event::Begin(self.transaction.clone()), &mut |_| {})?;
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn can_park(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Rejected && !(self.transaction.bulk && self.has_memory)
    }

    fn begin_record(&self, error: Error, from: &Whereabouts) -> Result<Vec<Line>> {
        let subject = if self.transaction.bulk { Subject::Row } else { Subject::Transaction };
        let placed = || from.location.iter().fold(error.clone(), Error::at);
        let (heading, content) = match &from.location {
            _ if self.parks_content => {
                (Heading::new(subject, &placed()), Line::Transaction(self.transaction.clone()))
            }
            Some(place) if from.is_kept => (
                Heading::without_content(subject, &placed(), place),
                Line::Place(place.to_string()),
            ),
            _ => return Err(unparkable(error)),
        };
        let transaction_id = self.transaction.id.clone();
        Ok(vec![Line::Parked(Heading { transaction_id, before_rules: true, ..heading }), content])
    }

    fn hand_over(&mut self, has_output: bool, chunk: &mut Chunk) {
        chunk.parked_lines.append(&mut self.record);
        chunk.bytes += self.changes.memory_bytes();
        chunk.refusal = Some(Refusal { changes: std::mem::take(&mut self.changes), has_output });
    }
}
