//! The unit of work that is being written: its id, its time and its count of records.

use std::collections::VecDeque;

use afterimage_model::{Change, FeedTags, Fingerprint, TableName, Transaction};
use afterimage_settings::Settings;
use jiff::Timestamp;

use super::clock::{TimestampForm, store_clock};

pub struct UnitOfWork {
    pub uow: String,
    pub stck: String,
    pub timestamp: String,
    pub seq: u64,
    pub transaction: Transaction,
    /// How many ids have been generated, for loads and for transactions that came with none.
    pub generated_ids: u64,
    time: Timestamp,
    form: TimestampForm,
    /// The table that the unit loads, if it is a load.
    loading: Option<TableName>,
    /// Whether `uow` is that of the current transaction.
    is_named: bool,
    counts: Counts,
}

impl UnitOfWork {
    pub fn new(settings: &Settings) -> Self {
        let (uow, stck, timestamp, time, transaction) = Default::default();
        let form = TimestampForm::new(settings);
        let (seq, generated_ids, loading, is_named) = (0, 0, None, false);
        Self {
            uow,
            stck,
            timestamp,
            seq,
            transaction,
            generated_ids,
            time,
            form,
            loading,
            is_named,
            counts: Counts::default(),
        }
    }

    pub fn begin(&mut self, next: &Transaction) {
        if self.is_named && !continues(&self.transaction, next) {
            self.counts.remember(&self.transaction, self.seq);
            self.is_named = false;
        }
        self.time = next.committed_at.unwrap_or_else(Timestamp::now);
        self.spell_time(None);
        self.transaction.clone_from(next);
    }

    fn spell_time(&mut self, tags: Option<&FeedTags>) {
        let kept = tags.and_then(|it| it.store_clock.clone());
        self.stck = kept.unwrap_or_else(|| store_clock(self.time));
        self.timestamp = self.form.spell(self.time, tags.map_or("", |it| &it.finer_digits));
    }

    /// Moves on to a record of `change`.
    pub fn advance(&mut self, change: &Change) {
        if let Some(tags) = &change.envelope.tags {
            self.spell_time(Some(tags));
        }
        let source = change.address().and_then(|address| address.source.as_deref());
        let table = source.unwrap_or(&change.table.name);
        let is_load = self.transaction.bulk && self.transaction.id.is_none();
        let loading = is_load.then_some(table);
        if !self.is_named || self.loading.as_ref() != loading {
            self.uow = match &self.transaction.id {
                Some(id) => in_hex(id),
                None => {
                    self.generated_ids += 1;
                    format!("{}{:08X}", self.stck, self.generated_ids)
                }
            };
            self.seq = self.counts.recall(&self.transaction);
            (self.loading, self.is_named) = (loading.cloned(), true);
        }
        self.seq = match change.envelope.position {
            0 => self.seq.saturating_add(1),
            counted => counted,
        };
    }
}

/// How far the records of the latest transactions have been counted. A feed of several partitions
/// brings a transaction in pieces among those of others. If each piece counted from 1, two equal
/// changes could get the same `uow` and `seq`, and a reader would drop one as a repeat.
#[derive(Default)]
pub struct Counts(VecDeque<(Fingerprint, u64)>);

impl Counts {
    const MOST_TRANSACTIONS: usize = 256;

    pub fn remember(&mut self, transaction: &Transaction, count: u64) {
        if let Some(id) = &transaction.id {
            self.0.truncate(Self::MOST_TRANSACTIONS - 1);
            self.0.push_front((Fingerprint::of([id]), count));
        }
    }

    /// Takes out the transaction's count, which is 0 for a new one.
    pub fn recall(&mut self, transaction: &Transaction) -> u64 {
        let Some(id) = transaction.id.as_ref().map(|id| Fingerprint::of([id])) else { return 0 };
        let position = self.0.iter().position(|(known, _)| *known == id);
        position.and_then(|at| self.0.remove(at)).map_or(0, |(_, count)| count)
    }
}

/// Whether `next` is more of the same unit of work. A load comes in many runs, and a feed may bring
/// one transaction in pieces.
pub fn continues(current: &Transaction, next: &Transaction) -> bool {
    match next.id {
        Some(_) => next.id == current.id,
        None => next.bulk && next == current,
    }
}

/// A transaction's id as `uow` spells it.
///
/// Hex stays as it is, a PostgreSQL LSN becomes its 16 digits, and other text its bytes.
pub fn in_hex(id: &str) -> String {
    let is_hex = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_hexdigit());
    match id.split_once('/') {
        None if is_hex(id) => id.to_owned(),
        Some((high, low)) if [high, low].iter().all(|half| is_hex(half) && half.len() <= 8) => {
            format!("{high:0>8}{low:0>8}")
        }
        _ => id.bytes().map(|byte| format!("{byte:02X}")).collect(),
    }
}
