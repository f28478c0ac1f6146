//! What this process has learnt about an endpoint, which must outlast each connection to it.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

#[derive(Default)]
pub(crate) struct History {
    /// A broker that then has none has lost its store, or is another broker.
    pub has_seen_checkpoint: bool,
    /// The size of a batch, once one has proved too large for the broker.
    pub batch_bytes: Option<usize>,
    /// How much the broker took of such a batch, if nothing has been committed since.
    pub room_at_last_overflow: Option<u64>,
    /// The number of the last message that a source has had the broker discard.
    pub acknowledged: u64,
}

static BY_PIPELINE: Mutex<BTreeMap<String, History>> = Mutex::new(BTreeMap::new());

pub(crate) fn of<T>(pipeline: &str, work: impl FnOnce(&mut History) -> T) -> T {
    let mut all = BY_PIPELINE.lock().unwrap_or_else(PoisonError::into_inner);
    work(all.entry(pipeline.to_owned()).or_default())
}
