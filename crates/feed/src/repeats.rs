//! Tells what a producer has sent before from what is new.
//!
//! A repeat has both the id and the content of one of the latest messages, since ids may start again.
//! A load that is run again may have both too. It is recognised by a thread's first batch coming
//! after changes or a long pause, or by any of its ids coming with other content.

use std::collections::BTreeMap;

use afterimage_engine::transport::Location;
use afterimage_engine::{Key, Report, Start, Updates};
use afterimage_model::message::{BatchId, Message};
use afterimage_model::{Change, Fingerprint, Operation, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::OWNER;
use crate::held::Provenance;
use crate::window::Window;

const LOAD: Key<Load> = Key::new(OWNER, "latest_load");
/// The lowest bit of a fingerprint in the window says that it is of a load.
const OF_LOAD: u64 = 1;
const MOST_LOAD_THREADS: usize = 256;
/// No producer takes this long to send a batch again, so what comes after it is another load.
const PAUSE_BETWEEN_LOADS_SECONDS: i64 = 600;

pub(crate) struct Repeats {
    window: Window,
    load: Load,
    is_load_unwritten: bool,
    /// The batch that was admitted last, if it is of a load.
    latest_of_load: Option<NumberedBatch>,
    /// The thread and number of the last batch of changes.
    last_changes: (String, u64),
    has_batches: bool,
    /// Whether the last change was one that had come before.
    is_in_repeats: bool,
    warned_of_window: bool,
    unreported: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Load {
    /// By thread.
    first_batches: BTreeMap<String, FirstBatch>,
    last_time: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct FirstBatch {
    number: u64,
    is_followed_by_changes: bool,
}

/// A numbered batch, as far as it has come.
#[derive(Clone)]
pub(crate) struct NumberedBatch {
    pub id: BatchId,
    /// With its topic, since each may have a producer of its own.
    thread: String,
    began_at: Location,
    time: Option<Timestamp>,
    fingerprints: Vec<u64>,
}

impl NumberedBatch {
    pub fn new(id: BatchId, thread: &str, first: Message, from: &Provenance) -> Self {
        let time = first.metadata.and_then(|it| it.timestamp);
        let fingerprints = vec![fingerprint_of(id, first)];
        let thread = format!(
            "{} {thread}",
            first.metadata.and_then(|it| it.topic.as_deref()).unwrap_or_default()
        );
        Self { id, thread, began_at: from.location.clone(), time, fingerprints }
    }

    pub fn add(&mut self, part: Message) {
        self.fingerprints.push(fingerprint_of(self.id, part));
    }

    /// Whether this very message is its part of this number, from 1.
    pub fn has_part(&self, number: Option<u64>, part: Message) -> bool {
        let index = number.map_or(self.fingerprints.len() - 1, |it| it.wrapping_sub(1) as usize);
        self.fingerprints.get(index) == Some(&fingerprint_of(self.id, part))
    }
}

fn fingerprint_of(id: BatchId, message: Message) -> u64 {
    // A file may have been saved with other line ends.
    let (body, mut start) = (message.body.trim_ascii(), 0);
    let lines = memchr::memchr_iter(b'\n', body)
        .chain([body.len()])
        .map(|end| body[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end());
    Fingerprint::of(lines).0.get() & !OF_LOAD | u64::from(id.is_load)
}

/// What the window holds for a row that a change with no fingerprint has deleted.
fn unsure_row(change: &Change) -> u64 {
    let (name, key) = (&change.table.name, &change.table.key);
    let key = key.iter().map(|&at| change.old_cell(at).value().unwrap_or_default());
    Fingerprint::of([&*name.schema, &name.table].into_iter().chain(key)).0.get() & !OF_LOAD
}

impl Repeats {
    pub fn resume(start: &Start) -> Result<Self> {
        let reloads = start.options.reload.is_some();
        let load = start.checkpoint.read(&LOAD)?;
        Ok(Self {
            window: Window::resume(start)?,
            is_load_unwritten: reloads && load.is_some(),
            load: load.filter(|_| !reloads).unwrap_or_default(),
            latest_of_load: None,
            last_changes: Default::default(),
            has_batches: false,
            is_in_repeats: false,
            warned_of_window: false,
            unreported: 0,
        })
    }

    /// Whether a change is new. If so it is remembered, and if not it is counted.
    ///
    /// A connector sends everything again from some point on. If the start of that was not known for
    /// a repeat and was applied, dropping the rest would leave rows at older values. So the rest is
    /// applied too where that may be so: after a delete that has no fingerprint, such as a tombstone,
    /// and where the repeats begin at the window's edge.
    pub fn admits_change(&mut self, change: &Change) -> bool {
        let Some(fingerprint) = change.envelope.fingerprint else {
            if change.operation == Operation::Delete && !self.has_batches {
                self.window.insert(unsure_row(change));
            }
            return true;
        };
        let fingerprint = fingerprint.0.get() & !OF_LOAD;
        let is_known = self.window.contains(fingerprint);
        if !std::mem::replace(&mut self.is_in_repeats, is_known)
            && is_known
            && self.window.is_at_edge(fingerprint)
        {
            tracing::warn!(
                "the producer repeats changes from as far back as repeats.window reaches, so they are \
                 all applied again, in their order"
            );
            self.window.retain(|_| false);
        }
        let is_repeat =
            self.window.contains(fingerprint) && !self.window.contains(unsure_row(change));
        self.window.insert(fingerprint);
        self.unreported += u64::from(is_repeat);
        !is_repeat
    }

    /// The same for a batch that is complete.
    pub fn admits_batch(&mut self, batch: &NumberedBatch) -> bool {
        self.has_batches = true;
        let id = [batch.thread.as_bytes(), &batch.id.number.to_le_bytes()];
        let id = Fingerprint::of(id).0.get() | OF_LOAD;
        if batch.id.is_load {
            self.notice_another_load(batch, self.window.contains(id));
        }
        if self.drops_as_repeat(batch) {
            return false;
        }
        self.latest_of_load = batch.id.is_load.then(|| batch.clone());
        if batch.id.is_load {
            self.window.insert(id);
            self.note_load(batch);
        } else {
            self.note_changes(batch);
        }
        batch.fingerprints.iter().for_each(|it| self.window.insert(*it));
        true
    }

    /// Whether every message of the batch has come before. If so, they are counted.
    pub fn drops_as_repeat(&mut self, batch: &NumberedBatch) -> bool {
        let is_repeat = self.has_seen(batch);
        self.unreported += if is_repeat { batch.fingerprints.len() as u64 } else { 0 };
        is_repeat
    }

    pub fn has_seen(&self, batch: &NumberedBatch) -> bool {
        batch.fingerprints.iter().all(|it| self.window.contains(*it))
    }

    /// For a part that an open batch has already.
    pub fn count_one(&mut self) {
        self.unreported += 1;
    }

    fn notice_another_load(&mut self, batch: &NumberedBatch, is_id_known: bool) {
        let first = self.load.first_batches.get(&batch.thread);
        let pause = batch.time.zip(self.load.last_time).map(|(new, old)| new.duration_since(old));
        let has_paused = pause.is_some_and(|it| it.as_secs() > PAUSE_BETWEEN_LOADS_SECONDS);
        let starts_again = first.is_some_and(|first| {
            batch.id.number <= first.number && (first.is_followed_by_changes || has_paused)
        });
        match (self.has_seen(batch), starts_again) {
            // The source is as it once was, so the same changes may follow too.
            (true, true) => {
                self.window.retain(|_| false);
                tracing::warn!(
                    "{0}: the first batch of a load has come again, so the load is taken to be run \
                     again; if only this batch was resent, it undoes the later changes to its rows, \
                     which --reload --skip '{0}' restores",
                    batch.began_at
                );
            }
            (false, _) if starts_again || is_id_known => {
                self.window.retain(|it| it & OF_LOAD == 0);
                tracing::info!("{}: the producer has begun another load", batch.began_at);
            }
            _ => return,
        }
        self.load = Load::default();
    }

    /// After a table is cleared, a load with the same rows as the last one is new. The batch that has
    /// the clear is still a repeat if it comes again.
    pub fn forget_loads(&mut self) {
        if self.load.first_batches.is_empty() {
            return;
        }
        self.window.retain(|it| it & OF_LOAD == 0);
        (self.load, self.is_load_unwritten) = (Load::default(), true);
        if let Some(batch) = self.latest_of_load.clone() {
            batch.fingerprints.iter().for_each(|it| self.window.insert(*it));
            self.note_load(&batch);
        }
    }

    fn note_load(&mut self, batch: &NumberedBatch) {
        if self.load.first_batches.len() < MOST_LOAD_THREADS {
            let first = FirstBatch { number: batch.id.number, is_followed_by_changes: false };
            self.load.first_batches.entry(batch.thread.clone()).or_insert(first);
        }
        self.load.last_time = batch.time;
        self.is_load_unwritten = true;
    }

    fn note_changes(&mut self, batch: &NumberedBatch) {
        for first in self.load.first_batches.values_mut() {
            self.is_load_unwritten |= !std::mem::replace(&mut first.is_followed_by_changes, true);
        }
        let (thread, number) =
            std::mem::replace(&mut self.last_changes, (batch.thread.clone(), batch.id.number));
        if thread != batch.thread || number <= batch.id.number || !self.window.is_full() {
            return;
        }
        // If it is an old batch, those that followed it must be applied again too.
        self.window.retain(|_| false);
        if !std::mem::replace(&mut self.warned_of_window, true) {
            tracing::warn!(
                "the producer's numbers go back to batch {}, which is taken to be new; if it was \
                 sent before, raise repeats.window and --reload",
                batch.id.number
            );
        }
    }

    /// Called when all that it has admitted is about to be marked.
    pub fn flush(&mut self, updates: &mut Updates, report: &Report) {
        self.window.flush(updates);
        if std::mem::take(&mut self.is_load_unwritten) {
            updates.extend([LOAD.set(&self.load)]);
        }
        if self.unreported > 0 {
            report.record_repeats(std::mem::take(&mut self.unreported));
        }
    }
}
