//! Where a source puts its events.
//!
//! Nothing here blocks for long, so a source can keep its own server's connection alive while a
//! target stalls. In return the source must ask for room before it reads more.
//!
//! Rules and scripts run here, so that what they hide reaches neither the queue nor a parking lot.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use afterimage_model::message::Message;
use afterimage_model::{Error, Event, Lineage, Result, Table, TableName, Transform};

use crate::checkpoint::TRANSFORM_STATE;
use crate::election::Term;
use crate::parking::{Heading, Line, RawMessage, RuleGuard, Subject, Whereabouts, unparkable};
use crate::queue::{Chunk, Ending, Queue, State};
use crate::transport::Location;
use crate::{Checkpoint, Pipeline, PlainText, Report, Stop, TargetInfo, Update};

/// Small, because a rejected transaction is found by applying its chunk again, one at a time.
const CHUNK_BYTES_WHEN_PARKING: usize = 32 * 1024;
const POLL_TIMEOUT: Duration = Duration::from_millis(50);

pub struct Outlet<'a> {
    queue: &'a Queue,
    stop: &'a Stop,
    term: &'a Term,
    report: &'a Report,
    chunk: Chunk,
    chunk_bytes: usize,
    /// How many of the chunk's events lie before its last mark, if it has one.
    marked: Option<usize>,
    last_sent: Ending,
    sent_chunks: u64,
    /// Whether the queue may have filled up, or the writer failed, since it was last checked.
    must_check_queue: bool,
    transform: Option<Box<dyn Transform>>,
    /// When parking, it stands around the transform.
    guard: Option<RuleGuard>,
    whereabouts: Whereabouts,
    /// The same, for a target whose errors must name it.
    place: Option<Arc<str>>,
    parks_content: bool,
    /// The transform here then only answers questions.
    target_applies_rules: bool,
    target_is_log: bool,
    has_memory: bool,
    /// The transform's error. Later events are dropped, and the source gets the error when it next
    /// asks for room.
    failure: Option<Error>,
}

impl<'a> Outlet<'a> {
    pub(crate) fn new(
        queue: &'a Queue,
        &Pipeline { stop, report, options, endpoints }: &Pipeline<'a>,
        term: &'a Term,
        target: &TargetInfo,
        transform: Option<Box<dyn Transform>>,
    ) -> Self {
        let chunk_bytes = match options.parks_transactions {
            true => CHUNK_BYTES_WHEN_PARKING,
            false => target.commit_policy.chunk_bytes,
        };
        let (chunk, last_sent) = (Chunk::default(), Ending::Idle);
        Self {
            queue,
            stop,
            term,
            report,
            chunk,
            chunk_bytes,
            marked: None,
            last_sent,
            sent_chunks: 0,
            must_check_queue: true,
            guard: (options.parks_transactions && transform.is_some())
                .then(|| RuleGuard::new(options.parks_content, endpoints.has_memory())),
            transform,
            whereabouts: Whereabouts::default(),
            place: None,
            parks_content: options.parks_content,
            target_applies_rules: target.applies_rules,
            target_is_log: target.is_log,
            has_memory: endpoints.has_memory(),
            failure: None,
        }
    }

    /// Returns the source's outcome, or the transform's error if the source has not reported that.
    pub(crate) fn close(mut self, read: Result<()>) -> Result<()> {
        match (self.failure.take(), read) {
            (Some(failure), Err(error)) if error.kind() == failure.kind() => Err(error),
            (failure, read) => failure.map_or(read, Err),
        }
    }

    #[inline]
    pub fn push(&mut self, mut event: Event) {
        match &mut self.transform {
            _ if self.target_applies_rules => {
                if let Event::Change(change) = &mut event {
                    change.envelope.place = self.place.clone();
                }
                self.chunk.push(event)
            }
            None => self.chunk.push(event),
            Some(_) if self.failure.is_some() => return,
            Some(transform) => {
                let chunk = &mut self.chunk;
                let applied = match &mut self.guard {
                    Some(guard) => guard.apply(&mut **transform, event, &self.whereabouts, chunk),
                    None => transform.apply(event, &mut |made| chunk.push(made)),
                };
                if let Err(error) = applied {
                    (self.failure, self.must_check_queue) = (Some(error), true);
                    return;
                }
            }
        }
        if self.chunk.bytes >= 2 * self.chunk_bytes || self.chunk.refusal.is_some() {
            self.send(Ending::Open);
        }
    }

    /// Says that the source still has each message after it was read.
    pub fn note_messages_are_kept(&mut self) {
        self.whereabouts.is_kept = true;
    }

    /// Says which message the next events are of.
    pub fn note_location(&mut self, location: &Location) {
        if self.target_applies_rules {
            self.place = Some(location.to_string().into());
        } else if self.guard.is_some() {
            self.whereabouts.location = Some(location.clone());
        }
    }

    /// Parks a message that cannot be read. With no `reason`, it joins the one before, as a part of
    /// the same batch. See [`Heading::only_tables`].
    pub fn park(
        &mut self,
        reason: Option<&Error>,
        message: Message,
        place: &Location,
        only_tables: Vec<String>,
    ) -> Result<()> {
        let (heading, content) = if self.parks_content {
            let heading =
                reason.map(|it| Heading { only_tables, ..Heading::new(Subject::Message, it) });
            self.chunk.bytes += message.body.len();
            (heading, Line::Message(RawMessage::new(message, place)))
        } else if let Some(reason) = reason.filter(|_| !self.whereabouts.is_kept) {
            return Err(unparkable(reason.clone()));
        } else {
            let heading = reason.map(|it| Heading::without_content(Subject::Message, it, place));
            (heading, Line::Place(place.to_string()))
        };
        self.chunk.parked_lines.extend(heading.map(Line::Parked).into_iter().chain([content]));
        self.send(Ending::Open);
        Ok(())
    }

    /// Marks a place where the target may commit. The events since the last mark and these
    /// updates to the checkpoint reach the target together or not at all.
    pub fn mark(&mut self, updates: impl IntoIterator<Item = Update>) {
        if self.failure.is_some() {
            return;
        }
        self.chunk.updates.extend(updates);
        let transform = self.transform.as_mut().filter(|_| !self.target_applies_rules);
        if let Some(state) = transform.and_then(|it| it.changed_state()) {
            self.chunk.updates.extend([TRANSFORM_STATE.set(&PlainText(state))]);
        }
        self.marked = Some(self.chunk.events.len());
        let is_full = self.chunk.bytes >= self.chunk_bytes;
        let is_alone = self.chunk.has_schema_change || self.chunk.is_detached;
        if is_full || is_alone || self.last_sent == Ending::Open {
            self.send(Ending::Closed);
        }
    }

    /// Says, just after a mark, that all up to the next mark is inserts of new rows whose order does
    /// not matter, so that another connection may write them.
    pub fn detach(&mut self) {
        if self.transform.is_none() && self.marked.unwrap_or(0) == self.chunk.events.len() {
            if self.marked.is_some() {
                self.send(Ending::Closed);
            }
            self.chunk.is_detached = self.last_sent != Ending::Open;
        }
    }

    /// Says that the source has nothing more for now, so that the target commits without
    /// waiting for a fuller batch. It does nothing inside a transaction.
    pub fn idle(&mut self) {
        self.must_check_queue = true;
        let is_due = match self.marked {
            Some(marked) => marked == self.chunk.events.len(),
            None => self.chunk.events.is_empty() && self.last_sent == Ending::Closed,
        };
        if is_due {
            self.send(Ending::Idle);
        }
    }

    fn send(&mut self, ending: Ending) {
        let chunk = Chunk { ending, ..std::mem::take(&mut self.chunk) };
        self.chunk.is_detached = chunk.is_detached && ending == Ending::Open;
        self.queue.change(|state| state.push(chunk));
        self.sent_chunks += 1;
        (self.marked, self.last_sent, self.must_check_queue) = (None, ending, true);
    }

    /// Whether more may be pushed. It waits briefly before saying no.
    #[inline]
    pub fn has_room(&mut self) -> Result<bool> {
        if self.must_check_queue {
            self.must_check_queue = !self.wait_briefly(State::has_room)?;
        }
        Ok(!self.must_check_queue)
    }

    pub fn wait_for_room(&mut self) -> Result<()> {
        while !self.has_room()? {}
        Ok(())
    }

    /// Whether everything is committed. Call it after a mark. It waits briefly before saying no.
    pub fn is_all_committed(&mut self) -> Result<bool> {
        self.idle();
        let sent_chunks = self.sent_chunks;
        self.queue.change(|state| state.is_awaited = state.committed_chunks < sent_chunks);
        self.wait_briefly(|state| state.committed_chunks == sent_chunks)
    }

    pub fn wait_until_committed(&mut self) -> Result<()> {
        while !self.is_all_committed()? {}
        Ok(())
    }

    fn wait_briefly(&self, ready: impl Fn(&State) -> bool) -> Result<bool> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let state = self.queue.wait(POLL_TIMEOUT, |state| state.writer_ended || ready(state));
        if state.writer_ended {
            // Never shown: the writer's own error takes its place.
            return Err(Error::new("the target failed"));
        }
        Ok(ready(&state))
    }

    /// Reads the checkpoint that the target is known to hold, which is the most that a source may
    /// acknowledge: `outlet.committed(|it| it.read(&POSITION))`.
    pub fn committed<T>(&self, read: impl FnOnce(&Checkpoint) -> T) -> T {
        read(&self.queue.state().committed)
    }

    /// As [`Target::enforces_foreign_keys`](crate::Target::enforces_foreign_keys).
    pub fn target_enforces_foreign_keys(&self) -> bool {
        self.queue.state().enforces_foreign_keys
    }

    /// Fails if a rule or the script has failed on an event.
    pub fn check_rules(&mut self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn has_transform(&self) -> bool {
        self.transform.is_some()
    }

    /// Whether the target gets every row and value as the source has it, perhaps under other names.
    pub fn keeps_rows(&self) -> bool {
        self.transform.as_ref().is_none_or(|transform| transform.only_renames())
    }

    /// As [`Transform::takes_merges`].
    pub fn takes_merges(&mut self, table: &Arc<Table>) -> Result<bool> {
        self.transform.as_mut().map_or(Ok(true), |transform| transform.takes_merges(table))
    }

    /// As [`Transform::lineage`], and nothing if there is no transform.
    pub fn lineage(&mut self, table: &Arc<Table>) -> Result<Vec<Lineage>> {
        self.transform.as_mut().map_or(Ok(Vec::new()), |transform| transform.lineage(table))
    }

    /// As [`Transform::keeps_history`].
    pub fn keeps_history(&mut self, table: &Arc<Table>) -> Result<bool> {
        self.transform.as_mut().map_or(Ok(false), |transform| transform.keeps_history(table))
    }

    /// Whether the table goes to a history or a log, by a rule or as the target's format is one.
    pub fn keeps_every_change(&self, table: &TableName) -> bool {
        self.target_is_log || self.transform.as_ref().is_some_and(|it| it.keeps_every_change(table))
    }

    /// Whether an error about the table `named`, from the source or the target, concerns `source`.
    pub fn is_known_as(&self, source: &TableName, named: &TableName) -> bool {
        source == named || self.transform.as_ref().is_some_and(|it| it.renames(source, named))
    }

    /// As [`Transform::keeps_slices_apart`].
    pub fn keeps_slices_apart(&mut self, table: &Arc<Table>, column: &str) -> Result<bool> {
        if self.target_is_log {
            return Ok(false);
        }
        self.transform.as_mut().map_or(Ok(true), |it| it.keeps_slices_apart(table, column))
    }

    /// Whether sending a table's changes a second time, after a clear, gives what the first gave.
    pub fn can_replay(&mut self, table: &Arc<Table>) -> Result<bool> {
        Ok(!self.has_memory
            && !self.keeps_every_change(&table.name)
            && !self.keeps_history(table)?)
    }

    /// Has the pipeline start again from its checkpoint, once the source has returned.
    pub fn restart(&self) {
        self.term.interruption.store(true, Ordering::Relaxed);
    }

    /// Whether the source should return at the next transaction boundary.
    pub fn stopping(&self) -> bool {
        self.stop.is_requested() || self.term.is_over(self.report)
    }

    pub fn report(&self) -> &Report {
        self.report
    }
}

/// However the source ends, what it had marked is delivered and the rest is abandoned.
impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        if let Some(marked) = self.marked {
            self.chunk.events.truncate(marked);
            self.send(Ending::Idle);
        }
        self.queue.change(|state| state.source_ended = true);
    }
}
