//! Applies chunks to the target and decides when to commit, by the target's [`CommitPolicy`].

use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use afterimage_model::Result;

use crate::lanes::Lanes;
use crate::queue::{Chunk, Ending, Queue, State};
use crate::report::BatchCounts;
use crate::schema::Urgency;
use crate::sink::Sink;
use crate::{CommitJob, CommitPolicy, Report, Updates};

/// How often a target that has nothing to write is given the chance to follow the source's schema.
const IDLE_TURN: Duration = Duration::from_secs(1);

pub(crate) struct Writer<'a> {
    pub sink: &'a mut dyn Sink,
    pub queue: &'a Queue,
    pub report: &'a Report,
    pub policy: CommitPolicy,
    /// The engine's own entries, which ride with the first commit.
    pub first_updates: Updates,
    pub lanes: Lanes<'a>,
}

/// What has been applied since the last commit.
struct Batch {
    started: Instant,
    chunks: u64,
    bytes: usize,
    updates: Updates,
    ending: Ending,
    has_schema_change: bool,
}

/// A commit that another thread waits for.
type Begun = (CommitJob, BatchCounts, Batch);

impl Writer<'_> {
    pub fn run(mut self) -> Result<()> {
        let (queue, report) = (self.queue, self.report);
        let (begun, jobs) = mpsc::channel::<Begun>();
        std::thread::scope(|scope| {
            let finishing = scope.spawn(move || {
                let outcome = jobs.iter().try_for_each(|(job, counts, batch)| {
                    job()?;
                    report.record_commit(counts, Vec::new());
                    queue.acknowledge(batch.updates, batch.chunks);
                    Ok(())
                });
                queue.change(|state| {
                    (state.is_committing, state.commit_failed) = (false, outcome.is_err())
                });
                outcome
            });
            let written = self.write(begun);
            finishing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(written)
        })
    }

    fn write(&mut self, begun: Sender<Begun>) -> Result<()> {
        while let Some(batch) = self.fill_batch()? {
            if self.queue.wait(Duration::MAX, |state| !state.is_committing).commit_failed {
                break;
            }
            let commit = self.sink.begin_commit(batch.updates.clone())?;
            self.queue.state().enforces_foreign_keys = self.sink.enforces_foreign_keys();
            match commit {
                Some((job, counts)) => {
                    self.queue.state().is_committing = true;
                    // The other thread listens until a job fails.
                    let _ = begun.send((job, counts, batch));
                }
                None => self.queue.acknowledge(batch.updates, batch.chunks),
            }
        }
        Ok(())
    }

    /// `None` once the source has ended. If that was inside a transaction, dropping the target
    /// abandons what was applied.
    fn fill_batch(&mut self) -> Result<Option<Batch>> {
        let Some(first) = self.first_chunk()? else { return Ok(None) };
        let mut batch = Batch {
            started: Instant::now(),
            chunks: 0,
            bytes: 0,
            updates: std::mem::take(&mut self.first_updates),
            ending: first.ending,
            has_schema_change: false,
        };
        self.apply(first, &mut batch)?;
        loop {
            let time_left = self.policy.max_age.saturating_sub(batch.started.elapsed());
            let timeout = match batch.ending {
                Ending::Open => None,
                _ if batch.bytes >= self.policy.max_bytes || time_left.is_zero() => {
                    return Ok(Some(batch));
                }
                _ if batch.has_schema_change || self.sink.is_commit_due() => {
                    return Ok(Some(batch));
                }
                Ending::Closed => Some(time_left),
                Ending::Idle
                    if !self.policy.commits_when_idle && !self.queue.state().is_awaited =>
                {
                    let should_wake = |it: &State| {
                        it.is_awaited || it.source_ended || it.commit_failed || !it.is_empty()
                    };
                    drop(self.queue.wait(time_left, should_wake));
                    Some(Duration::ZERO)
                }
                Ending::Idle if self.queue.state().is_committing => {
                    self.sink.flush()?;
                    let should_wake = |state: &State| !state.is_committing || !state.is_empty();
                    drop(self.queue.wait(Duration::MAX, should_wake));
                    Some(Duration::ZERO)
                }
                Ending::Idle => Some(Duration::ZERO),
            };
            match self.queue.next_chunk(timeout) {
                Some(chunk) if self.lanes.would_write(&chunk) => {
                    self.lanes.held = Some(chunk);
                    return Ok(Some(batch));
                }
                Some(chunk) => self.apply(chunk, &mut batch)?,
                None => return Ok((batch.ending != Ending::Open).then_some(batch)),
            }
        }
    }

    /// The first chunk of a batch, once the lanes have written any that come before it.
    fn first_chunk(&mut self) -> Result<Option<Chunk>> {
        let chunk = match self.lanes.held.take() {
            Some(chunk) => Some(chunk),
            None => self.wait_for_chunk()?,
        };
        let Some(chunk) = chunk else { return Ok(None) };
        if self.lanes.would_write(&chunk) {
            self.lanes.open(self.sink, self.report);
        }
        // The target may have given none.
        match self.lanes.would_write(&chunk) {
            true => self.lanes.write(chunk, self.queue),
            false => Ok(Some(chunk)),
        }
    }

    /// Between two batches is where the target can change its schema.
    fn wait_for_chunk(&mut self) -> Result<Option<Chunk>> {
        loop {
            if self.report.load_totals().is_none() {
                self.sink.follow_schema(Urgency::WhenDue)?;
            }
            let is_ready = |it: &State| it.source_ended || it.commit_failed || !it.is_empty();
            if is_ready(&self.queue.wait(IDLE_TURN, is_ready)) {
                break;
            }
        }
        Ok(self.queue.next_chunk(None))
    }

    fn apply(&mut self, mut chunk: Chunk, batch: &mut Batch) -> Result<()> {
        if chunk.ending == Ending::Idle {
            self.lanes.close();
        }
        self.sink.take(&mut chunk)?;
        batch.chunks += 1;
        batch.bytes += chunk.bytes;
        batch.updates.extend(chunk.updates);
        batch.ending = chunk.ending;
        batch.has_schema_change |= chunk.has_schema_change;
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.queue.change(|state| state.writer_ended = true);
    }
}
