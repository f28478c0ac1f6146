//! Which table each topic of a pattern belongs to.
//!
//! A pattern such as `shop.*` promises each table a topic of its own, but `a.orders` and `b.orders`
//! spell the same one, and so do two names that have no character that a topic can hold. Their keys
//! would then meet, and compaction or a consumer would take one table's row for the other's.
//!
//! The checkpoint records each topic's table, so that a second one is refused in any later run too.
//! A pipeline that began before this was recorded may have mixed tables all along. It gets a
//! warning, and is refused only a table that it has not carried before.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_engine::{Checkpoint, Key, KeyFamily, Updates};
use afterimage_model::{Error, Occupancy, Result, TableName, Topic};

use crate::TARGET_KEYS;
use crate::address::{SCHEMA, is_pattern};
use crate::creation::{collision, collision_key};
use crate::properties::{MIX_TABLES, Properties};
use crate::routes::topic_name;

/// By `TOPIC/TABLE`.
const OWNERS: KeyFamily<TableName> = KeyFamily::new(TARGET_KEYS, "topic/");
/// Set by a pipeline that has recorded its topics since its first commit.
const IS_COMPLETE: Key<bool> = Key::new(TARGET_KEYS, "topics_complete");

#[derive(Default)]
pub(crate) struct TopicOwners {
    /// By [`collision_key`].
    topics: BTreeMap<String, OwnedTopic>,
    is_complete: bool,
    /// The tables whose first load this connection has begun.
    new_tables: BTreeSet<TableName>,
    may_mix: bool,
    updates: Updates,
}

struct OwnedTopic {
    name: String,
    /// Each with whether this connection has met it.
    tables: BTreeMap<TableName, bool>,
}

impl TopicOwners {
    /// Warns of each topic that is known to mix tables.
    pub fn resume(checkpoint: &Checkpoint, properties: &Properties) -> Result<Self> {
        let is_new = checkpoint.pipeline_id()?.is_none();
        let mut owners = Self {
            is_complete: is_new || checkpoint.read(&IS_COMPLETE)?.is_some(),
            may_mix: properties.may_mix_tables,
            updates: Updates::from_iter(is_new.then(|| IS_COMPLETE.set(&true))),
            ..Self::default()
        };
        for (id, table) in checkpoint.read_all(&OWNERS)? {
            let name = id.split_once('/').map_or(id, |(topic, _)| topic);
            let topic = owners.topics.entry(collision_key(name)).or_insert_with(|| named(name));
            if let Some(first) = topic.tables.keys().next().filter(|_| !owners.may_mix) {
                tracing::warn!("{}", mixing(name, first, &table).on_one_line());
            }
            topic.tables.insert(table, false);
        }
        Ok(owners)
    }

    /// Whether the pipeline has run, and has no record of its tables.
    pub fn is_blank(&self) -> bool {
        !self.is_complete && self.topics.is_empty()
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.topics.values().map(|topic| topic.name.as_str())
    }

    /// Claims all the topics of a table that is about to be loaded.
    pub fn admit(&mut self, all: &[Topic], table: &TableName, occupancy: Occupancy) -> Result<()> {
        if occupancy == Occupancy::MustBeEmpty {
            self.new_tables.insert(table.clone());
        }
        all.iter().try_for_each(|pattern| self.claim(&pattern.name, table))
    }

    /// Records that the table goes to its topic of `pattern`, unless that is another table's.
    pub fn claim(&mut self, pattern: &str, table: &TableName) -> Result<()> {
        if !is_pattern(pattern) {
            return Ok(());
        }
        let name = topic_name(pattern, table);
        // With no `*`, the pattern asks for one topic for each schema.
        let schema;
        let owner = if pattern.contains('*') {
            table
        } else {
            schema = TableName::new(&table.schema, "*");
            &schema
        };
        let topic = self.topics.entry(collision_key(&name)).or_insert_with(|| named(&name));
        if topic.name != name {
            return Err(collision(&name, &topic.name).at(table));
        }
        if let Some(is_met) = topic.tables.get_mut(owner) {
            *is_met = true;
            return Ok(());
        }
        if self.may_mix {
            // This is also how a topic passes from a table that has left the pipeline to another.
            let former = topic.tables.extract_if(.., |_, is_met| !*is_met);
            self.updates.extend(former.map(|(former, _)| OWNERS.delete(&id(&name, &former))));
        } else if let Some(first) = topic.tables.keys().next() {
            let mut error = mixing(&name, first, owner);
            if first.schema != owner.schema && !pattern.contains(SCHEMA) {
                let with_schema = pattern.replacen('*', "{schema}.*", 1);
                error = error.fix(format!(
                    "write the topic as {with_schema} in a new pipeline, or {}",
                    other_remedies(owner)
                ));
            }
            if self.is_complete || [first, owner].iter().any(|it| self.new_tables.contains(it)) {
                return Err(error);
            }
            tracing::warn!("{}", error.on_one_line());
        }
        topic.tables.insert(owner.clone(), true);
        self.updates.extend([OWNERS.set(&id(&name, owner), owner)]);
        Ok(())
    }

    /// Frees the topics of a table that was dropped.
    pub fn release(&mut self, table: &TableName) {
        self.topics.retain(|_, topic| {
            if topic.tables.remove(table).is_some() {
                self.updates.extend([OWNERS.delete(&id(&topic.name, table))]);
            }
            !topic.tables.is_empty()
        });
    }

    /// What the next commit must record.
    pub fn take_updates(&mut self) -> Updates {
        std::mem::take(&mut self.updates)
    }
}

fn named(name: &str) -> OwnedTopic {
    OwnedTopic { name: name.to_owned(), tables: BTreeMap::new() }
}

fn id(topic: &str, table: &TableName) -> String {
    format!("{topic}/{table}")
}

fn mixing(topic: &str, first: &TableName, second: &TableName) -> Error {
    Error::new(format!("{first} and {second} both go to the topic {topic}, where their keys mix"))
        .fix(other_remedies(second))
}

fn other_remedies(table: &TableName) -> String {
    format!(
        "give {table} another name with a rule's to_table; --set {}=true accepts the mix",
        MIX_TABLES.key
    )
}
