//! What feeds, rules and scripts say about a change, beyond its values.

use std::num::NonZeroU64;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::message::RecordMetadata;
use crate::place::SourcePlace;
use crate::{Cell, Event, Result, Table, TableName};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    /// The change's position in its source transaction, from 1. It is 0 where nobody counted.
    pub position: u64,
    pub address: Option<Arc<Address>>,
    /// Above 0 for a delete of every row that matches its before image: the number of key columns
    /// that it tests, which may be only a part of the key.
    #[serde(default)]
    pub criteria: u16,
    /// The criteria are the key of a parent that has changed, so any number of rows may match them.
    #[serde(default)]
    pub is_cascade: bool,
    #[serde(default)]
    pub tags: Option<Arc<FeedTags>>,
    /// Of the message that a feed's change came in.
    #[serde(skip)]
    pub metadata: Option<Arc<RecordMetadata>>,
    /// Where that message lies, if the rules are yet to run and an error of theirs must say so.
    #[serde(skip)]
    pub place: Option<Arc<str>>,
    /// Given by a format that names the change's place in its source's log. A later change with
    /// the same fingerprint is dropped as a repeat, so two real changes must never share one.
    #[serde(skip)]
    pub fingerprint: Option<Fingerprint>,
    /// When the change was made, from a source that sends several transactions as one.
    #[serde(skip)]
    pub written_at: Option<Timestamp>,
    #[serde(skip)]
    pub source: Option<Box<SourcePlace>>,
}

/// What the header of a feed's record said, where a change and its transaction have no place for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeedTags {
    pub alias: Option<String>,
    pub user_data: Option<String>,
    /// The store clock, whose last digits are finer than any timestamp.
    pub store_clock: Option<String>,
    /// The digits of the commit time that follow its microseconds.
    pub finer_digits: String,
}

/// A hash of an identity and a content. Checkpoints hold these, so the hash function is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub NonZeroU64);

impl Fingerprint {
    pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let hash = parts.into_iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_ref(), seed));
        Self(NonZeroU64::new(hash).unwrap_or(NonZeroU64::MIN))
    }
}

impl Envelope {
    pub fn is_blank(&self) -> bool {
        self.position == 0 && self.address.is_none() && self.criteria == 0 && self.tags.is_none()
    }
}

/// Shared by a run of changes, and made anew only when some part of it differs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// The source table that the change was made from.
    pub source: Option<Arc<TableName>>,
    pub alias: Option<Arc<str>>,
    pub user_data: Option<Arc<str>>,
    pub topic: Option<Arc<Topic>>,
    pub key: MessageKey,
    /// In the schema registry.
    pub subject: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    /// `*` stands for the table.
    pub name: String,
    pub partition: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageKey {
    /// Whatever the format makes of the row's key.
    #[default]
    Usual,
    None,
    Given(String),
}

impl MessageKey {
    /// The pieces of a key as SQData writes it: each cell's text, followed by a NUL.
    pub fn nul_ended<'a>(cells: impl Iterator<Item = Cell<'a>>) -> impl Iterator<Item = &'a str> {
        cells.flat_map(|cell| [cell.value().unwrap_or_default(), "\0"])
    }

    pub fn or_usual<'a>(&'a self, usual: Option<&'a [u8]>) -> Option<&'a [u8]> {
        match self {
            Self::Usual => usual,
            Self::None => None,
            Self::Given(text) => Some(text.as_bytes()),
        }
    }
}

/// Rewrites a source's events, before anything else sees them.
pub trait Transform: Send {
    /// An error of the kind `Rejected` is due to a row's values. The transform then forgets the
    /// open transaction, whose events so far the caller must discard, and can go on from the next
    /// `Begin`. After any other error it is not used again.
    fn apply(&mut self, event: Event, send: &mut dyn FnMut(Event)) -> Result<()>;

    /// What becomes of a source's table.
    fn lineage(&mut self, source: &Arc<Table>) -> Result<Vec<Lineage>>;

    /// The columns of a source's table that it must see in each update, changed or not.
    fn inputs(&mut self, source: &Arc<Table>) -> Result<RuleInputs>;

    /// Whether a load of the source's table can go on among its changes, as merges. It cannot if
    /// the rows are sent to a table that has no key, or that keeps each change as a row.
    fn takes_merges(&mut self, source: &Arc<Table>) -> Result<bool> {
        Ok(self.lineage(source)?.iter().all(|output| !output.table.key.is_empty()))
    }

    /// Whether a reload of the source's table would leave the rows that were sent before.
    fn keeps_history(&mut self, _source: &Arc<Table>) -> Result<bool> {
        Ok(false)
    }

    /// Whether a rule sends the source's table to a history or a log.
    fn keeps_every_change(&self, _source: &TableName) -> bool {
        false
    }

    /// Whether it does nothing but rename tables and columns, and so takes an [`Event::Cascade`].
    fn only_renames(&self) -> bool {
        false
    }

    /// Whether a rule gives the source's table the name `output`.
    fn renames(&self, _source: &TableName, _output: &TableName) -> bool {
        false
    }

    /// Whether the rows that it makes of a slice of the source's table can still be found by the
    /// slice's column.
    fn keeps_slices_apart(&mut self, _source: &Arc<Table>, _column: &str) -> Result<bool> {
        Ok(false)
    }

    /// What must survive a restart, if that has changed since the last call. Called between
    /// transactions.
    fn changed_state(&mut self) -> Option<String>;
}

/// A table that a [`Transform`] makes of a source's.
pub struct Lineage {
    pub table: Arc<Table>,
    /// For each of its columns, the source's column that it is sure to be an exact copy of.
    pub copies: Vec<Option<usize>>,
    /// Whether its rows depend on what happened to the source's, and not only on what they are.
    pub is_historical: bool,
    /// The columns that are made from a change's metadata, which a load would not give again.
    pub from_metadata: Vec<usize>,
}

/// Positions in a source's table.
#[derive(Default)]
pub struct RuleInputs {
    pub of_filters: Vec<usize>,
    /// Those of the filters too.
    pub all: Vec<usize>,
}
