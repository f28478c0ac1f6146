//! Appends transactions and commits them, under the database's write lock.

mod recovery;
mod sequence;

use std::collections::HashMap;

use afterimage_model::{Error, Event, Occupancy, Result, TableName, Transaction};

use crate::Trail;
use crate::format::{Status, TransactionStamp};
use crate::index::Counters;
use sequence::{Sequence, TablePart};

/// How much all the tables together may buffer before it is written.
const BUFFER_BYTES: usize = 4 * 1024 * 1024;

/// Where a test may kill the process.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    FileCreated,
    FileWritten,
    Prepared,
    Committed,
    FileMarked,
    TailMarked,
}

#[cfg(test)]
use crate::crashes::reached;

#[cfg(not(test))]
fn reached(_: Step) {}

/// The transactions that share one commit of the database. If it is dropped, they are left for
/// the next recovery to abort.
pub(crate) struct WriteBatch {
    file_bytes: u64,
    counters: Counters,
    first_new_file: u64,
    sequences: Vec<Sequence>,
    positions: HashMap<TableName, usize>,
    open: Option<OpenTransaction>,
    /// The sequences that the open transaction has touched.
    touched: Vec<usize>,
    buffered: usize,
}

struct OpenTransaction {
    stamp: TransactionStamp,
    commit_time: String,
    actions: u64,
}

impl WriteBatch {
    /// Call it after [`Trail::lock`].
    pub fn new(trail: &Trail, file_bytes: u64) -> Result<Self> {
        let counters = trail.index.counters()?;
        let (sequences, positions, open, touched, buffered) = Default::default();
        let first_new_file = counters.last_file + 1;
        Ok(Self {
            file_bytes,
            counters,
            first_new_file,
            sequences,
            positions,
            open,
            touched,
            buffered,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.sequences.is_empty()
    }

    pub fn next_serial(&self) -> u64 {
        self.counters.last_serial + 1
    }

    pub fn push(&mut self, trail: &Trail, event: &Event) -> Result<()> {
        match event {
            Event::Begin(transaction) => self.begin(transaction),
            Event::End => self.end(),
            _ if self.open.is_some() => self.append(trail, event),
            // Readers find actions only through notifications, so a lone definition gets a transaction.
            _ => {
                self.begin(&Transaction::default())?;
                self.append(trail, event)?;
                self.end()
            }
        }
    }

    fn begin(&mut self, transaction: &Transaction) -> Result<()> {
        self.end()?;
        self.counters.last_serial += 1;
        let stamp = TransactionStamp::new(self.counters.last_serial, transaction);
        self.open = Some(OpenTransaction { commit_time: stamp.commit_time(), stamp, actions: 0 });
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.open = None;
        self.touched.drain(..).try_for_each(|at| self.sequences[at].end_part())
    }

    fn append(&mut self, trail: &Trail, event: &Event) -> Result<()> {
        let (Some(table), Some(open)) = (event.table(), &mut self.open) else { return Ok(()) };
        let at = match self.positions.get(&table.name) {
            Some(&at) => at,
            None => {
                self.sequences.push(Sequence::load(trail, &table.name)?);
                self.positions.insert(table.name.clone(), self.sequences.len() - 1);
                self.sequences.len() - 1
            }
        };
        let (sequence, counters) = (&mut self.sequences[at], &mut self.counters);
        if matches!(event, Event::Create(_, Occupancy::MustBeEmpty)) && sequence.has_rows() {
            return Err(Error::new(format!("the trail has earlier rows of {}", table.name)).fix(
                "--reload has its readers clear the table, and a new pipeline with --load skip \
                 adds only changes",
            ));
        }
        sequence.choose_file(trail, table, self.file_bytes, &mut counters.last_file)?;
        let mut first = None;
        if !sequence.has_part() {
            self.touched.push(at);
            counters.last_number += 1;
            let table_number = self.touched.len() as u64;
            first = Some(TablePart { notification: counters.last_number, table_number });
        }
        open.actions += 1;
        let written = sequence.append(&open.stamp, first, open.actions, event)?;
        if let Some(TablePart { notification, table_number }) = first {
            counters.latest_time = counters.latest_time.max(open.stamp.time.as_microsecond());
            let OpenTransaction { stamp, commit_time, .. } = &*open;
            trail.index.run(
                "INSERT INTO transaction_notifications VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    notification,
                    &stamp.id,
                    &table.name.schema,
                    &table.name.table,
                    table_number,
                    stamp.session(),
                    stamp.user(),
                    commit_time,
                    written.file,
                    written.offset,
                    counters.latest_time,
                ),
            )?;
        }
        self.buffered += written.bytes;
        if self.buffered >= BUFFER_BYTES {
            self.buffered = 0;
            self.sequences.iter_mut().try_for_each(Sequence::spill)?;
        }
        Ok(())
    }

    /// Makes the actions durable, and records the files' new lengths in the open transaction.
    pub fn prepare(&mut self, trail: &Trail) -> Result<()> {
        self.end()?;
        self.sequences.iter_mut().try_for_each(|sequence| sequence.prepare(trail))?;
        if !self.is_empty() {
            trail.index.save_counters(self.counters)?;
            reached(Step::Prepared);
        }
        Ok(())
    }

    /// Call it after [`WriteBatch::prepare`].
    pub fn commit(self, trail: &Trail) -> Result<()> {
        trail.index.run("COMMIT", [])?;
        if self.is_empty() {
            return Ok(());
        }
        reached(Step::Committed);
        for (file, run) in self.sequences.iter().flat_map(Sequence::runs) {
            // The commit stands whatever happens here, and the next writer marks it again.
            _ = trail.mark(file, run, Status::Committed);
            reached(Step::FileMarked);
        }
        Ok(())
    }

    /// Removes what a failed write left, which on a full disk would leave no room to recover.
    /// Whatever stays is aborted by the next recovery.
    pub fn withdraw(self, trail: &Trail) {
        if !trail.index.in_transaction() {
            return; // Without the lock, the files may already be another writer's.
        }
        self.sequences.iter().for_each(Sequence::withdraw);
        let new_files = (self.first_new_file..=self.counters.last_file).rev();
        _ = new_files
            .map(|number| trail.folder.sequence_file(number))
            .try_for_each(|path| crate::folder::remove(&path));
    }
}
