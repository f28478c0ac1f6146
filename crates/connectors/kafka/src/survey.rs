//! Finds which partitions there are and where they end, for the [merge](crate::merge).

use std::time::{Duration, Instant};

use afterimage_model::Result;
use rdkafka::consumer::BaseConsumer;

use crate::assignment::Assignment;
use crate::callbacks::Callbacks;
use crate::cluster::Cluster;
use crate::merge::Merge;

const LEAST_INTERVAL: Duration = Duration::from_millis(20);
/// How long a transaction that is open on one partition holds up the others.
const TRANSACTION_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Surveyor {
    /// A connection of its own: the consumer's would answer only after the fetch that waits on it.
    /// Its ends include open transactions, whose markers do not reach all partitions at once.
    connection: Option<Cluster>,
    order_wait: Duration,
    /// When the last survey that succeeded began.
    began: Option<Instant>,
    next_allowed: Instant,
    failing_since: Option<Instant>,
    /// Since when the merge has been kept waiting, with nothing fetched for it.
    stalled_since: Option<Instant>,
}

impl Surveyor {
    pub fn new(order_wait: Duration) -> Self {
        let (connection, began, failing_since, stalled_since) = (None, None, None, None);
        let next_allowed = Instant::now();
        Self { connection, order_wait, began, next_allowed, failing_since, stalled_since }
    }

    /// Whether the merge's first record may be delivered. It makes a survey if one is due.
    pub fn clears_first(
        &mut self,
        cluster: &Cluster,
        assignment: &mut Assignment,
        merge: &mut Merge,
    ) -> Result<bool> {
        let Some(first) = merge.first() else { return Ok(false) };
        let wait = if assignment.partitions.len() > 1 { self.order_wait } else { Duration::ZERO };
        let due = first.known_since + wait;
        if self.began.is_none_or(|began| began < due) {
            if Instant::now() < due.max(self.next_allowed) {
                return Ok(false);
            }
            let began = Instant::now();
            let outcome = self.survey(cluster, assignment, merge);
            let rest = (4 * began.elapsed()).clamp(LEAST_INTERVAL, Duration::from_secs(1));
            self.next_allowed = Instant::now() + rest;
            if !self.tolerate(cluster, outcome)? {
                return Ok(false);
            }
            self.began = Some(began);
            // A new partition has a first record of its own to be waited for.
            return self.clears_first(cluster, assignment, merge);
        }
        if merge.awaited().is_empty() {
            self.stalled_since = None;
            return Ok(true);
        }
        if self.stalled_since.get_or_insert_with(Instant::now).elapsed() > TRANSACTION_PATIENCE {
            self.stalled_since = None;
            let outcome = stop_at_open_transactions(cluster, assignment, merge);
            self.tolerate(cluster, outcome.map(|()| true))?;
        }
        Ok(false)
    }

    /// Returns false if the brokers do not agree yet on which partitions there are.
    fn survey(
        &mut self,
        cluster: &Cluster,
        assignment: &mut Assignment,
        merge: &mut Merge,
    ) -> Result<bool> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            empty => empty.insert(cluster.with_uncommitted()?),
        };
        discard_events(&connection.consumer);
        let topics = connection.source_topics()?;
        if !assignment.covers(&topics) {
            let outcome = assignment.refresh(cluster);
            merge.review_all(&assignment.partitions);
            outcome?;
        }
        if assignment.partitions.len() > 1 {
            for ((topic, number), end) in connection.ends(&topics)? {
                if let Some(index) = assignment.index_of(&topic, number) {
                    merge.set_goal(index, &assignment.partitions[index], end);
                }
            }
        }
        Ok(assignment.covers(&topics))
    }

    /// A request fails for a while when a partition changes its leader.
    fn tolerate(&mut self, cluster: &Cluster, outcome: Result<bool>) -> Result<bool> {
        let since = self.failing_since.take().unwrap_or_else(Instant::now);
        match outcome {
            Err(error) if error.is_transient() && since.elapsed() < cluster.properties.timeout => {
                self.failing_since = Some(since);
                Ok(false)
            }
            outcome => outcome,
        }
    }

    /// Called now and then, since the connection's events pile up until it is polled.
    pub fn tidy(&self) {
        self.connection.iter().for_each(|connection| discard_events(&connection.consumer));
    }
}

fn discard_events(consumer: &BaseConsumer<Callbacks>) {
    while consumer.poll(Duration::ZERO).is_some() {}
}

/// Gives up waiting for the partitions that have been fetched as far as their committed records go.
fn stop_at_open_transactions(
    cluster: &Cluster,
    assignment: &Assignment,
    merge: &mut Merge,
) -> Result<()> {
    let stable_ends = cluster.ends(&cluster.source_topics()?)?;
    for index in merge.awaited().clone() {
        let partition = &assignment.partitions[index];
        if let Some(&end) = stable_ends.get(&(partition.topic.to_string(), partition.number))
            && partition.has_reached(end)
        {
            merge.set_goal(index, partition, end);
        }
    }
    Ok(())
}
