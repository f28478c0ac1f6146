//! The few transactions that are logged while a snapshot is being taken.

use afterimage_model::{Result, TableName};

use crate::binlog::{Assembler, Dump, Ended, Gtid, Work};
use crate::source::MysqlSource;
use crate::source::position::Position;

/// Rows beyond this much are not kept, and the snapshot is taken again.
const MOST_BYTES: u64 = 8 * 1024 * 1024;

pub(super) struct Window<'a> {
    /// Where the first of `transactions` begins.
    pub start: Position,
    pub transactions: Vec<Logged>,
    /// How far the log has been read.
    reached: Position,
    bytes: u64,
    dump: Dump,
    assembler: Assembler<'a>,
}

pub(super) struct Logged {
    /// It has no GTIDs.
    pub end: Position,
    pub gtid: Option<Gtid>,
    /// `None` if it was too much to keep.
    pub work: Option<Work>,
}

impl<'a> Window<'a> {
    pub fn open(
        source: &MysqlSource,
        start: Position,
        is_wanted: &'a dyn Fn(&TableName) -> bool,
    ) -> Result<Self> {
        let mut dump = Dump::from_file(&source.address, &start.file, start.offset)?;
        while dump.file_time.is_none() {
            dump.advance()?;
        }
        let start = Position { file_time: dump.file_time, gtids: None, ..start };
        let (reached, assembler) = (start.clone(), Assembler::new(is_wanted));
        Ok(Self { start, transactions: Vec::new(), reached, bytes: 0, dump, assembler })
    }

    /// Adds the transactions that end at `end` or before it.
    pub fn read_to(&mut self, end: &Position) -> Result<()> {
        while self.reached.order() < end.order() {
            let ended = self.assembler.take(self.dump.advance()?)?;
            let has_moved =
                self.assembler.is_between_transactions() && self.reached.catch_up(&self.dump);
            if let Some(Ended { gtid, work, .. }) = ended.filter(|_| has_moved) {
                let bytes = size(&work);
                self.bytes += bytes;
                let work = (bytes == 0 || self.bytes <= MOST_BYTES).then_some(work);
                self.transactions.push(Logged { end: self.reached.clone(), gtid, work });
            }
        }
        Ok(())
    }

    /// Moves the start past all but the last `count` transactions.
    pub fn keep_last(&mut self, count: usize) {
        let passed = self.transactions.len().saturating_sub(count);
        if let Some(last) = self.transactions.drain(..passed).next_back() {
            self.start = last.end;
        }
        self.bytes = self.transactions.iter().filter_map(|it| it.work.as_ref()).map(size).sum();
    }
}

fn size(work: &Work) -> u64 {
    if let Work::Events(events) = work { events.bytes() } else { 0 }
}
