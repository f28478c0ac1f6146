//! Writes what a batch could not deliver as records, piece by piece.

use std::collections::BTreeMap;

use afterimage_model::{Event, Result};

use super::journal::{Journal, JournalItem};
use super::line::ChangeLines;
use super::parker::UnitTracker;
use super::{Heading, LaterChanges, Line, ParkingLot, PieceKey, Subject};
use crate::to_json;

/// Well within a broker's usual limit on the size of a message.
const PIECE_BYTES: usize = 256 * 1024;

pub(super) struct Recorder<'a> {
    lot: &'a mut dyn ParkingLot,
    next: PieceKey,
    text: String,
    changes: ChangeLines,
    headings: Vec<Heading>,
}

impl<'a> Recorder<'a> {
    pub fn new(lot: &'a mut dyn ParkingLot, last_number: u64) -> Self {
        let next = PieceKey { record: last_number, piece: 0 };
        Self {
            lot,
            next,
            text: String::new(),
            changes: ChangeLines::default(),
            headings: Vec::new(),
        }
    }

    /// `later` is told of everything else, since each change is newer than the records before it.
    pub fn record(
        &mut self,
        journal: &mut Journal,
        rejected: BTreeMap<u64, Option<Heading>>,
        later: &mut LaterChanges,
    ) -> Result<()> {
        let (mut units, mut transaction) = (UnitTracker::default(), Default::default());
        for item in journal.items()? {
            let (position, event) = match item? {
                (_, JournalItem::Line(line)) => {
                    self.write(line)?;
                    later.begin_tracking(self.next.record);
                    continue;
                }
                (position, JournalItem::Event(event)) => (position, event),
            };
            if let Event::Begin(begun) = &event {
                transaction = begun.clone();
            }
            let heading = match units.unit_of(position, &event).and_then(|it| rejected.get(&it)) {
                Some(Some(heading)) => heading,
                Some(None) => continue,
                None => {
                    later.note(&event, self.next.record);
                    continue;
                }
            };
            if heading.subject == Subject::Row || matches!(event, Event::Begin(_)) {
                self.write(Line::Parked(heading.clone()))?;
                self.write(Line::Transaction(transaction.clone()))?;
                later.begin_tracking(self.next.record);
            }
            if let Event::Change(change) = event {
                later.watch(&change, self.next.record);
                self.changes.of(&change).try_for_each(|line| self.write(line))?;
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
            self.changes = ChangeLines::default();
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
