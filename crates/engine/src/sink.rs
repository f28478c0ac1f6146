//! What the writer writes to: a target, and the report of what it has committed.

use afterimage_model::{Event, Result};

use crate::queue::Chunk;
use crate::report::BatchCounts;
use crate::schema::Urgency;
use crate::{Commit, CommitJob, Report, Target, Updates};

pub(crate) trait Sink: Send {
    fn take(&mut self, chunk: &mut Chunk) -> Result<()>;

    fn commit(&mut self, updates: Updates) -> Result<()>;

    /// As [`Target::begin_commit`]. With a job come the counts to report once it has succeeded.
    fn begin_commit(&mut self, updates: Updates) -> Result<Option<(CommitJob, BatchCounts)>> {
        self.commit(updates).map(|()| None)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// As [`Target::enforces_foreign_keys`].
    fn enforces_foreign_keys(&self) -> bool;

    /// As [`Target::open_lane`].
    fn open_lane(&mut self) -> Result<Option<Box<dyn Target>>> {
        Ok(None)
    }

    /// As [`SchemaTarget::follow`](crate::schema::SchemaTarget::follow).
    fn follow_schema(&mut self, urgency: Urgency) -> Result<()>;

    /// Whether a longer batch would cost more than it saves.
    fn is_commit_due(&self) -> bool {
        false
    }
}

pub(crate) struct CountingSink<'a> {
    pub target: Box<dyn Target>,
    report: &'a Report,
    counts: BatchCounts,
}

impl<'a> CountingSink<'a> {
    pub fn new(target: Box<dyn Target>, report: &'a Report) -> Self {
        Self { target, report, counts: BatchCounts::default() }
    }

    pub fn apply(&mut self, events: &[Event]) -> Result<()> {
        // Before the target is called, so that the lag grows if it stalls.
        if !self.counts.has_begun() {
            let first = events.iter().find_map(|event| match event {
                Event::Begin(transaction) => Some(transaction.committed_at),
                _ => None,
            });
            self.report.record_arrival(first.flatten());
        }
        self.counts.count(events);
        if events.is_empty() { Ok(()) } else { self.target.apply(events) }
    }
}

impl Sink for CountingSink<'_> {
    fn take(&mut self, chunk: &mut Chunk) -> Result<()> {
        self.apply(&chunk.events)
    }

    fn commit(&mut self, mut updates: Updates) -> Result<()> {
        updates.extend(self.report.load_update());
        let mismatches = self.target.commit(updates)?;
        self.report.record_commit(std::mem::take(&mut self.counts), mismatches);
        Ok(())
    }

    fn begin_commit(&mut self, mut updates: Updates) -> Result<Option<(CommitJob, BatchCounts)>> {
        updates.extend(self.report.load_update());
        if self.counts.has_begun() {
            // The last commit may have ended after this batch began, and said that nothing waits.
            self.report.record_arrival(self.counts.newest);
        }
        let (commit, counts) =
            (self.target.begin_commit(updates)?, std::mem::take(&mut self.counts));
        match commit {
            Commit::Begun(job) => return Ok(Some((job, counts))),
            Commit::Done(mismatches) => self.report.record_commit(counts, mismatches),
        }
        Ok(None)
    }

    fn flush(&mut self) -> Result<()> {
        self.target.flush()
    }

    fn open_lane(&mut self) -> Result<Option<Box<dyn Target>>> {
        self.target.open_lane()
    }

    fn enforces_foreign_keys(&self) -> bool {
        self.target.enforces_foreign_keys()
    }

    fn follow_schema(&mut self, urgency: Urgency) -> Result<()> {
        self.target.schema_target().map_or(Ok(()), |target| target.follow(urgency))
    }

    fn is_commit_due(&self) -> bool {
        self.target.is_commit_due()
    }
}
