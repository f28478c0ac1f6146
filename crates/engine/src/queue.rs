//! The queue between the reading and the writing thread, bounded in bytes.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use afterimage_model::Event;

use crate::parking::{Line, Refusal};
use crate::{Checkpoint, Updates};

const CAPACITY_BYTES: usize = 8 * 1024 * 1024;

#[derive(Default)]
pub(crate) struct Chunk {
    pub events: Vec<Event>,
    /// What could not be read or transformed, after those events.
    pub parked_lines: Vec<Line>,
    pub refusal: Option<Refusal>,
    pub bytes: usize,
    pub updates: Updates,
    pub ending: Ending,
    /// It alters or drops a table, which some targets can finish only after their next commit.
    pub has_schema_change: bool,
    /// It is part of a range that may be written on a [lane](crate::lanes).
    pub is_detached: bool,
}

impl Chunk {
    #[inline]
    pub fn push(&mut self, event: Event) {
        self.bytes += event.bytes();
        self.has_schema_change |= matches!(event, Event::Alter(_) | Event::Drop(_));
        self.events.push(event);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Inside a transaction: no commit may follow.
    Open,
    #[default]
    Closed,
    /// Closed, and the source has nothing more for now.
    Idle,
}

pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub(crate) struct State {
    chunks: VecDeque<Chunk>,
    bytes: usize,
    /// How many chunks are in the target's commits, and what they made of the checkpoint.
    pub committed_chunks: u64,
    pub committed: Checkpoint,
    /// A commit has begun and not ended.
    pub is_committing: bool,
    /// The source is waiting for all that it has sent to be committed.
    pub is_awaited: bool,
    /// What the target said after its last commit.
    pub enforces_foreign_keys: bool,
    pub commit_failed: bool,
    pub source_ended: bool,
    pub writer_ended: bool,
}

impl State {
    pub fn push(&mut self, chunk: Chunk) {
        self.bytes += chunk.bytes + size_of::<Chunk>();
        self.chunks.push_back(chunk);
    }

    pub fn pop(&mut self) -> Option<Chunk> {
        let chunk = self.chunks.pop_front()?;
        self.bytes -= chunk.bytes + size_of::<Chunk>();
        Some(chunk)
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.bytes < CAPACITY_BYTES
    }
}

impl Queue {
    pub fn new(committed: Checkpoint) -> Self {
        Self { state: Mutex::new(State { committed, ..State::default() }), changed: Condvar::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state and wakes the other thread.
    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state());
        self.changed.notify_all();
        outcome
    }

    /// `None` after `timeout`, or once the source has ended or a commit has failed.
    pub fn next_chunk(&self, timeout: Option<Duration>) -> Option<Chunk> {
        let is_ready =
            |state: &State| state.source_ended || state.commit_failed || !state.is_empty();
        drop(self.wait(timeout.unwrap_or(Duration::MAX), is_ready));
        self.change(|state| state.pop())
    }

    /// Records that the target has committed so many more chunks.
    pub fn acknowledge(&self, updates: Updates, chunks: u64) {
        self.change(|state| {
            state.committed.update(updates);
            state.committed_chunks += chunks;
            (state.is_committing, state.is_awaited) = (false, false);
        });
    }

    /// The state once `ready` holds, or as it is after `timeout`.
    pub fn wait(&self, timeout: Duration, ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_timeout_while(self.state(), timeout, |state| !ready(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
