//! Keeps a row from going back to the database that it came from.
//!
//! Two pipelines are opposed if each reads the database that the other writes. Each would take the
//! other's writes for changes, and a row would go to and fro for ever. So a database target puts a
//! [mark](Sender::mark) in its transaction for each table that it writes, which names the source. A pipeline that
//! reads such a transaction leaves out those tables' changes if the mark names its own target. Any
//! other pipeline carries them, so a chain works, and so does a trigger that writes to another table.
//!
//! A database is named by its fingerprint, which two live databases never share, even if one is a
//! clone of the other. It may therefore change when the server restarts, and the log may still hold
//! marks with the old one. So a pipeline remembers the fingerprints that its target has had.

use std::collections::HashSet;

use afterimage_model::{Result, TableName};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::checkpoint::ENGINE;
use crate::{Checkpoint, Key, Update};

const FINGERPRINTS: Key<Fingerprints> = Key::new(ENGINE, "fingerprints");
const MOST_REMEMBERED: usize = 16;
/// A mark is a name of letters, digits and `_` that starts with this.
pub const MARK_PREFIX: &str = "afterimage_from_";

/// Hashes of the fingerprints of a pipeline's two databases.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Fingerprints {
    source: String,
    /// The latest is the last.
    targets: Vec<String>,
}

fn hash(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

/// A target may keep neither the schema nor the letter case of a table's name.
fn table_hash(table: &TableName) -> String {
    hash(&table.table.to_lowercase())
}

/// The update that records the present fingerprints, unless the checkpoint has them.
pub(crate) fn record(stored: &Checkpoint, source: &str, target: &str) -> Result<Option<Update>> {
    let (known, target) = (stored.read(&FINGERPRINTS)?.unwrap_or_default(), hash(target));
    let mut targets = known.targets.clone();
    targets.retain(|it| *it != target);
    targets.push(target);
    targets.drain(..targets.len().saturating_sub(MOST_REMEMBERED));
    let now = Fingerprints { source: hash(source), targets };
    Ok((now != known).then(|| FINGERPRINTS.set(&now)))
}

/// Whether the pipeline that has the checkpoint `theirs` reads the database that `ours` writes.
pub fn is_opposed(ours: &Checkpoint, theirs: &Checkpoint) -> Result<bool> {
    let (ours, theirs) = (ours.read(&FINGERPRINTS)?, theirs.read(&FINGERPRINTS)?);
    Ok(ours.zip(theirs).is_some_and(|(ours, theirs)| ours.targets.contains(&theirs.source)))
}

/// The database that a pipeline reads, as its target names it in marks.
#[derive(Clone, PartialEq)]
pub struct Sender(String);

impl Sender {
    /// `None` unless the checkpoint is of a pipeline between two databases.
    pub fn of(checkpoint: &Checkpoint) -> Result<Option<Self>> {
        Ok(checkpoint.read(&FINGERPRINTS)?.map(|it| Self(it.source)))
    }

    /// Says that a transaction's changes to this table came from the sender.
    pub fn mark(&self, table: &TableName) -> String {
        format!("{MARK_PREFIX}{}_{}", self.0, table_hash(table))
    }
}

/// Tells which changes of the transaction that is being read came from the pipeline's own target.
#[derive(Default)]
pub struct EchoFilter {
    targets: Vec<String>,
    tables: HashSet<String>,
}

impl EchoFilter {
    pub fn new(checkpoint: &Checkpoint) -> Result<Self> {
        let targets = checkpoint.read(&FINGERPRINTS)?.unwrap_or_default().targets;
        Ok(Self { targets, tables: HashSet::new() })
    }

    /// Takes marks of the transaction, which must come before the changes that they are about.
    pub fn note<'a>(&mut self, marks: impl IntoIterator<Item = &'a str>) {
        let parts =
            marks.into_iter().filter_map(|it| it.strip_prefix(MARK_PREFIX)?.split_once('_'));
        let ours = parts.filter(|(sender, _)| self.targets.iter().any(|it| it == sender));
        self.tables.extend(ours.map(|(_, table)| table.to_owned()));
    }

    pub fn end_transaction(&mut self) {
        self.tables.clear();
    }

    #[inline]
    pub fn is_echo(&self, table: &TableName) -> bool {
        !self.tables.is_empty() && self.tables.contains(&table_hash(table))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pipeline(ends: &[(&str, &str)]) -> Checkpoint {
        let mut checkpoint = Checkpoint::default();
        for (source, target) in ends {
            checkpoint.update(record(&checkpoint, source, target).unwrap());
        }
        checkpoint
    }

    #[test]
    fn only_a_marked_table_is_kept_from_the_database_that_sent_it() {
        let (item, other) = (TableName::new("shop", "Item"), TableName::new("public", "other"));
        let mark = Sender::of(&pipeline(&[("a", "b")])).unwrap().unwrap().mark(&item);
        let echoes = |ends: &[(&str, &str)], table: &TableName| {
            let mut filter = EchoFilter::new(&pipeline(ends)).unwrap();
            filter.note([mark.as_str()]);
            filter.is_echo(table)
        };
        assert!(echoes(&[("b", "a")], &TableName::new("public", "item")));
        assert!(echoes(&[("b", "a"), ("b", "a, restarted")], &item));
        assert!(!echoes(&[("b", "a")], &other));
        assert!(!echoes(&[("b", "c")], &item));
    }
}
