//! Applies chunks to the target and decides when to commit: at once when the source is idle, so
//! that latency is low, and by size or age when it is busy, so that batches are large.

use std::time::{Duration, Instant};

use afterimage_model::Result;

use crate::Updates;
use crate::queue::{Chunk, Ending, Queue};
use crate::sink::Sink;

const BATCH_BYTES: usize = 32 * 1024 * 1024;
const BATCH_AGE: Duration = Duration::from_millis(500);

pub(crate) struct Writer<'a> {
    pub sink: &'a mut dyn Sink,
    pub queue: &'a Queue,
    /// The engine's own entries, which ride with the first commit.
    pub first_updates: Updates,
}

/// What has been applied since the last commit.
struct Batch {
    started: Instant,
    chunks: u64,
    bytes: usize,
    updates: Updates,
    ending: Ending,
    redefines: bool,
}

impl Writer<'_> {
    pub fn run(mut self) -> Result<()> {
        while let Some(batch) = self.fill_batch()? {
            self.commit(batch)?;
        }
        Ok(())
    }

    /// `None` once the source has ended. If that was inside a transaction, dropping the target
    /// abandons what was applied.
    fn fill_batch(&mut self) -> Result<Option<Batch>> {
        let Some(first) = self.next_chunk(None) else { return Ok(None) };
        let mut batch = Batch {
            started: Instant::now(),
            chunks: 0,
            bytes: 0,
            updates: std::mem::take(&mut self.first_updates),
            ending: first.ending,
            redefines: false,
        };
        self.apply(first, &mut batch)?;
        loop {
            let time_left = BATCH_AGE.saturating_sub(batch.started.elapsed());
            let patience = match batch.ending {
                Ending::Open => None,
                _ if batch.bytes >= BATCH_BYTES || time_left.is_zero() => return Ok(Some(batch)),
                _ if batch.redefines || self.sink.is_commit_due() => return Ok(Some(batch)),
                Ending::Closed => Some(time_left),
                Ending::Idle => Some(Duration::ZERO),
            };
            match self.next_chunk(patience) {
                Some(chunk) => self.apply(chunk, &mut batch)?,
                None => return Ok((batch.ending != Ending::Open).then_some(batch)),
            }
        }
    }

    fn next_chunk(&self, patience: Option<Duration>) -> Option<Chunk> {
        let timeout = patience.unwrap_or(Duration::MAX);
        drop(self.queue.wait(timeout, |state| state.source_ended || !state.is_empty()));
        self.queue.change(|state| state.pop())
    }

    fn apply(&mut self, chunk: Chunk, batch: &mut Batch) -> Result<()> {
        self.sink.take(&chunk)?;
        batch.chunks += 1;
        batch.bytes += chunk.bytes;
        batch.updates.extend(chunk.updates);
        batch.ending = chunk.ending;
        batch.redefines |= chunk.redefines;
        Ok(())
    }

    fn commit(&mut self, batch: Batch) -> Result<()> {
        self.sink.commit(batch.updates.clone())?;
        self.queue.change(|state| {
            state.committed.update(batch.updates);
            state.committed_chunks += batch.chunks;
        });
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.queue.change(|state| state.writer_ended = true);
    }
}
