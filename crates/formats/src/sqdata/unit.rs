//! The unit of work that is being written: its id, its time and its count of records.

use afterimage_model::{Change, FeedTags, TableName, Transaction};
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
        }
    }

    pub fn begin(&mut self, next: &Transaction) {
        self.is_named &= continues(&self.transaction, next);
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
            (self.seq, self.loading, self.is_named) = (0, loading.cloned(), true);
        }
        self.seq = match change.envelope.position {
            0 => self.seq.saturating_add(1),
            counted => counted,
        };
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
