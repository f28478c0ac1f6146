//! Writes the ranges of a first load on several connections at once.
//!
//! Each range is one transaction on one lane. It commits, with its updates to the checkpoint, only
//! after the range before it has. So the target holds what one connection would have left.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, ScopedJoinHandle};

use afterimage_model::Result;

use crate::Report;
use crate::queue::{Chunk, Ending, Queue};
use crate::sink::{CountingSink, Sink};

/// More would hold more ranges in memory than they would gain.
const MOST_LANES: usize = 8;
/// A range is about two chunks.
const CHUNKS_AHEAD: usize = 2;

/// A lane that has committed its range, or `None` if the range was abandoned.
type Freed<'s, 'r> = Option<&'s mut CountingSink<'r>>;

#[derive(Default)]
pub(crate) struct Lanes<'a> {
    /// How many to open when a load could use them.
    count: usize,
    open: Vec<CountingSink<'a>>,
    /// The chunk at which the writer turned from its own connection to the lanes.
    pub held: Option<Chunk>,
}

impl<'a> Lanes<'a> {
    pub fn new(load_workers: usize) -> Self {
        Self { count: load_workers.min(MOST_LANES), ..Self::default() }
    }

    pub fn would_write(&self, chunk: &Chunk) -> bool {
        chunk.is_detached && self.count > 1
    }

    /// Opens those that are missing, and makes do with as many as the target gives.
    pub fn open(&mut self, sink: &mut dyn Sink, report: &'a Report) {
        while self.open.len() < self.count {
            let lane = sink.open_lane().unwrap_or_else(|error| {
                tracing::warn!("loading with fewer writers: {}", error.message());
                None
            });
            match lane {
                Some(lane) => self.open.push(CountingSink::new(lane, report)),
                None => self.count = self.open.len(),
            }
        }
    }

    pub fn close(&mut self) {
        self.open.clear();
    }

    /// Writes `first` and the detached chunks after it. It returns the next chunk, or `None` once the
    /// source has ended.
    pub fn write(&mut self, first: Chunk, queue: &Queue) -> Result<Option<Chunk>> {
        let mut free = Vec::from_iter(&mut self.open);
        thread::scope(|scope| {
            let (mut busy, mut next) = (VecDeque::new(), Some(first));
            let (has_committed, mut earlier) = mpsc::channel();
            let _ = has_committed.send(());
            while let Some(mut chunk) = next.take_if(|chunk| chunk.is_detached) {
                if free.is_empty()
                    && let Some(oldest) = busy.pop_front()
                {
                    free.extend(join(oldest)?);
                }
                let Some(lane) = free.pop() else { break };
                let (chunks, range) = mpsc::sync_channel(CHUNKS_AHEAD);
                let (has_committed, turn) = mpsc::channel();
                let earlier = std::mem::replace(&mut earlier, turn);
                busy.push_back(
                    scope.spawn(|| write_range(lane, range, earlier, has_committed, queue)),
                );
                loop {
                    let is_last = chunk.ending != Ending::Open;
                    if chunks.send(chunk).is_err() {
                        break;
                    }
                    match queue.next_chunk(None) {
                        Some(following) if !is_last => chunk = following,
                        following => break next = following,
                    }
                }
            }
            busy.into_iter().try_for_each(|lane| join(lane).map(drop))?;
            Ok(next)
        })
    }
}

fn join<T>(lane: ScopedJoinHandle<T>) -> T {
    lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn write_range<'s, 'r>(
    lane: &'s mut CountingSink<'r>,
    range: Receiver<Chunk>,
    earlier: Receiver<()>,
    has_committed: Sender<()>,
    queue: &Queue,
) -> Result<Freed<'s, 'r>> {
    for (chunks, mut chunk) in (1..).zip(range) {
        lane.take(&mut chunk)?;
        if chunk.ending != Ending::Open && earlier.recv().is_ok() {
            lane.commit(chunk.updates.clone())?;
            queue.acknowledge(chunk.updates, chunks);
            let _ = has_committed.send(());
            return Ok(Some(lane));
        }
    }
    Ok(None)
}
