//! Writes what a batch could not deliver as records, piece by piece.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use afterimage_model::{Event, Result, Table, TableName};

use super::journal::{Journal, JournalItem};
use super::line::NamedChange;
use super::parker::UnitTracker;
use super::{Heading, Line, ParkingLot, PieceKey, Subject};
use crate::to_json;

/// Well within a broker's usual limit on the size of a message.
const PIECE_BYTES: usize = 256 * 1024;

pub(super) struct Recorder<'a> {
    lot: &'a mut dyn ParkingLot,
    next: PieceKey,
    text: String,
    /// The definitions that the current record already holds.
    tables: HashMap<TableName, Arc<Table>>,
    headings: Vec<Heading>,
}

impl<'a> Recorder<'a> {
    pub fn new(lot: &'a mut dyn ParkingLot, last_number: u64) -> Self {
        let next = PieceKey { record: last_number, piece: 0 };
        Self { lot, next, text: String::new(), tables: HashMap::new(), headings: Vec::new() }
    }

    pub fn record(
        &mut self,
        journal: &mut Journal,
        rejected: BTreeMap<u64, Heading>,
    ) -> Result<()> {
        let (mut units, mut transaction) = (UnitTracker::default(), Default::default());
        for item in journal.items()? {
            let (position, event) = match item? {
                (_, JournalItem::Unreadable(line)) => {
                    self.write(line)?;
                    continue;
                }
                (position, JournalItem::Event(event)) => (position, event),
            };
            if let Event::Begin(begun) = &event {
                transaction = begun.clone();
            }
            let unit = units.unit_of(position, &event);
            let Some(heading) = unit.and_then(|unit| rejected.get(&unit)) else { continue };
            if heading.subject == Subject::Row || matches!(event, Event::Begin(_)) {
                self.write(Line::Parked(heading.clone()))?;
                self.write(Line::Transaction(transaction.clone()))?;
            }
            if let Event::Change(change) = event {
                let known = self.tables.insert(change.table.name.clone(), change.table.clone());
                if !known.is_some_and(|known| Arc::ptr_eq(&known, &change.table)) {
                    self.write(Line::Table(change.table.clone()))?;
                }
                self.write(Line::Change(NamedChange::new(&change)))?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Heading>> {
        self.put_pieces(0)?;
        Ok(self.headings)
    }

    fn write(&mut self, mut line: Line) -> Result<()> {
        if let Line::Parked(heading) = &mut line {
            self.put_pieces(0)?;
            self.next = PieceKey { record: self.next.record + 1, piece: 0 };
            self.tables.clear();
            heading.number = self.next.record;
            self.headings.push(heading.clone());
        }
        self.text.extend([&to_json(&line), "\n"]);
        self.put_pieces(PIECE_BYTES)
    }

    /// Stores the pending text in pieces, until no more than `may_remain` bytes are left.
    fn put_pieces(&mut self, may_remain: usize) -> Result<()> {
        let mut rest = self.text.as_str();
        while rest.len() > may_remain {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            self.lot.put(self.next, Some(piece))?;
            self.next.piece += 1;
            rest = after;
        }
        self.text.drain(..self.text.len() - rest.len());
        Ok(())
    }
}
