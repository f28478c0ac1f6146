//! Delivers the records of several partitions in the order in which they were sent.
//!
//! The record that is next in order may not have been fetched yet, and its partition may be one that
//! we have not heard of. So a record is delivered only once a [survey](crate::survey) that began after
//! it was there has listed the partitions and their ends, and each partition has either been fetched
//! to that end or has a later record waiting.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use afterimage_engine::transport::Order;
use afterimage_model::Result;

use crate::cluster::Cluster;
use crate::partition::SourcePartition;
use crate::record::Record;

/// Past this, the partitions that hold more than their part of it are paused.
const BUDGET_BYTES: usize = 16 * 1024 * 1024;

/// A partition is named by its index in the assignment.
#[derive(Default)]
pub(crate) struct Merge {
    queues: Vec<Queue>,
    bytes: usize,
    /// The first record of each queue that has any.
    heads: BTreeSet<(Order, usize)>,
    /// The partitions that may yet bring a record to go before those.
    awaited: BTreeSet<usize>,
    /// The partitions that the run must read more of before it can end, or commit a reload.
    unfinished: BTreeSet<usize>,
    rereading: BTreeSet<usize>,
}

struct Queue {
    records: VecDeque<Record>,
    bytes: usize,
    is_paused: bool,
    /// The partition's end in the last survey.
    goal: i64,
    /// An end that it is known to have had by some time. This spares a backlog the wait for surveys.
    known: (i64, Instant),
}

impl Merge {
    /// Takes on new partitions, and any change to the others.
    pub fn review_all(&mut self, partitions: &[SourcePartition]) {
        for (index, partition) in partitions.iter().enumerate() {
            if index == self.queues.len() {
                let (goal, records) = (partition.watermarks.high, VecDeque::new());
                let known = (goal, Instant::now());
                self.queues.push(Queue { records, bytes: 0, is_paused: false, goal, known });
            }
            self.review(index, partition);
        }
    }

    /// Called after a partition's queue, position or goal has changed.
    pub fn review(&mut self, index: usize, partition: &SourcePartition) {
        let queue = &self.queues[index];
        let is_delivered_to = |offset| match queue.records.front() {
            Some(next) => next.offset() >= offset,
            None => partition.has_reached(offset),
        };
        let is_awaited = queue.records.is_empty() && !partition.has_reached(queue.goal);
        let is_unfinished = !is_delivered_to(partition.finish.unwrap_or(i64::MAX));
        let is_rereading =
            partition.read_before.is_some() && !is_delivered_to(partition.watermarks.high);
        for (set, is_member) in [
            (&mut self.awaited, is_awaited),
            (&mut self.unfinished, is_unfinished),
            (&mut self.rereading, is_rereading),
        ] {
            if is_member {
                set.insert(index)
            } else {
                set.remove(&index)
            };
        }
    }

    pub fn set_goal(&mut self, index: usize, partition: &SourcePartition, goal: i64) {
        let queue = &mut self.queues[index];
        queue.goal = goal;
        if partition.position.next >= queue.known.0 {
            queue.known = (goal, Instant::now());
        }
        self.review(index, partition);
    }

    pub fn known_since(&self, index: usize, offset: i64) -> Instant {
        let (end, time) = self.queues[index].known;
        if offset < end { time } else { Instant::now() }
    }

    pub fn push(
        &mut self,
        cluster: &Cluster,
        index: usize,
        partition: &SourcePartition,
        record: Record,
    ) -> Result<()> {
        let (part, queue) = (BUDGET_BYTES / self.queues.len(), &mut self.queues[index]);
        if queue.records.is_empty() {
            self.heads.insert((record.position.order, index));
        }
        (queue.bytes, self.bytes) = (queue.bytes + record.bytes(), self.bytes + record.bytes());
        queue.records.push_back(record);
        if self.bytes > BUDGET_BYTES && queue.bytes > part && !queue.is_paused {
            queue.is_paused = true;
            partition.set_paused(cluster, true)?;
        }
        Ok(())
    }

    /// The first in order of the records that have been fetched.
    pub fn first(&self) -> Option<&Record> {
        self.queues[self.heads.first()?.1].records.front()
    }

    /// Takes the [first](Self::first) record, with its partition's index.
    pub fn pop(
        &mut self,
        cluster: &Cluster,
        partitions: &[SourcePartition],
    ) -> Result<Option<(usize, Record)>> {
        let Some((_, index)) = self.heads.pop_first() else { return Ok(None) };
        let (part, queue) = (BUDGET_BYTES / self.queues.len(), &mut self.queues[index]);
        let Some(record) = queue.records.pop_front() else { return Ok(None) };
        (queue.bytes, self.bytes) = (queue.bytes - record.bytes(), self.bytes - record.bytes());
        self.heads.extend(queue.records.front().map(|next| (next.position.order, index)));
        if queue.is_paused && queue.bytes <= part / 2 {
            queue.is_paused = false;
            partitions[index].set_paused(cluster, false)?;
        }
        if queue.records.len() < queue.records.capacity() / 4 {
            queue.records.shrink_to(2 * queue.records.len() + 64);
        }
        self.review(index, &partitions[index]);
        Ok(Some((index, record)))
    }

    pub fn is_drained(&self, index: usize) -> bool {
        self.queues[index].records.is_empty()
    }

    pub fn awaited(&self) -> &BTreeSet<usize> {
        &self.awaited
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.is_empty()
    }

    pub fn is_rereading(&self) -> bool {
        !self.rereading.is_empty()
    }
}
