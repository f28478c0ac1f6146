//! What the messages so far have shown of each table. The checkpoint keeps it.

use std::collections::{BTreeSet, HashMap};

use afterimage_model::message::DecoderState;
use afterimage_model::{Error, Result, TableName};
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::columns::{ColumnTypes, KnownTypes};
use super::connector::Connector;
use super::envelope::Source;
use super::position::Places;
use crate::debezium::settings::READ_DATABASES;
use crate::json::Members;

/// In the decoder's state, this comes before a table's name.
const STATE_PREFIX: &str = "debezium/table/";
const MOST_TOPICS_FOR_A_TABLE: usize = 4096;

#[derive(Default)]
pub struct History {
    tables: HashMap<TableName, TableHistory>,
}

#[derive(Default)]
pub struct TableHistory {
    pub origin: Origin,
    pub types: ColumnTypes,
    pub places: Places,
    warned_about_server: bool,
    has_changed: bool,
    /// What the state says of [`Places::are_shared`].
    shares_places: bool,
}

/// Where a table's messages come from, which a tombstone does not say.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub connector: Connector,
    server: Option<String>,
    database: Option<String>,
    /// The name is empty for messages that have no topic.
    topics: BTreeSet<String>,
    /// The members of its messages' keys.
    key: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<O, T> {
    origin: O,
    columns: T,
    shares_places: bool,
}

impl History {
    pub fn resume(&mut self, state: &DecoderState) -> Result<()> {
        for (key, value) in state {
            let Some(name) = key.strip_prefix(STATE_PREFIX) else { continue };
            let damaged = |error: serde_json::Error| {
                Error::usage(format!("the checkpoint's entry {key} cannot be read: {error}"))
                    .fix("run the version that wrote it, or start again under another --name")
            };
            let (schema, table): (String, String) = serde_json::from_str(name).map_err(damaged)?;
            let stored: Stored<Origin, KnownTypes> =
                serde_json::from_str(value).map_err(damaged)?;
            let history = self.tables.entry(TableName { schema, table }).or_default();
            (history.origin, history.types.known) = (stored.origin, stored.columns);
            history.shares_places = stored.shares_places;
            history.places.are_shared = stored.shares_places;
        }
        Ok(())
    }

    pub fn table(&mut self, name: &TableName) -> &mut TableHistory {
        if !self.tables.contains_key(name) {
            return self.tables.entry(name.clone()).or_default();
        }
        self.tables.get_mut(name).expect("it is there")
    }

    /// The tables that have had messages on this topic, with keys of these members.
    pub fn tables_on(&self, topic: &str, key: &Members) -> Vec<&TableName> {
        let names = || key.iter().map(|(name, _)| name);
        let is_on = |it: &Origin| it.topics.contains(topic) && it.key.iter().eq(names());
        let mut tables =
            Vec::from_iter(self.tables.iter().filter(|(_, it)| is_on(&it.origin)).map(|it| it.0));
        tables.sort();
        tables
    }
}

impl TableHistory {
    pub fn note_message(&mut self, connector: Connector, topic: &str, key: &Members) {
        let (origin, names) = (&mut self.origin, key.iter().map(|(name, _)| name));
        if !key.is_empty() && !origin.key.iter().eq(names.clone()) {
            (origin.key, self.has_changed) = (names.map(|it| it.to_string()).collect(), true);
        }
        if !origin.topics.contains(topic) && origin.topics.len() < MOST_TOPICS_FOR_A_TABLE {
            self.has_changed |= origin.topics.insert(topic.to_owned());
        }
        self.has_changed |= std::mem::replace(&mut origin.connector, connector) != connector;
    }

    /// Refuses rows of a second database, which would overwrite those of the first. A second server
    /// may be only a new name for the first, so that is a warning.
    pub fn check_source(&mut self, table: &TableName, source: &Source) -> Result<()> {
        let Origin { server, database, .. } = &mut self.origin;
        match (&*database, source.database()) {
            (Some(known), Some(new)) if !known.eq_ignore_ascii_case(new) => {
                let setting = READ_DATABASES.key;
                return Err(Error::usage(format!(
                    "{table} comes from two databases, {known} and {new}, whose rows would \
                     overwrite each other"
                ))
                .fix(format!(
                    "start again with --set {setting}=prefix for a table for each (in SQLite, with a \
                     rule's to_table), or go on with \
                     --set {setting}=merge if their keys differ"
                )));
            }
            (None, Some(new)) => (*database, self.has_changed) = (Some(new.to_owned()), true),
            _ => {}
        }
        match (&*server, source.name.map(|it| it.0)) {
            (Some(known), Some(new)) if known != new && !self.warned_about_server => {
                warn!(
                    "{table} comes from two connectors, {known} and {new}; if they read different \
                     servers, rows with the same key overwrite each other"
                );
                (*server, self.has_changed) = (Some(new.to_owned()), true);
                self.warned_about_server = true;
            }
            (None, Some(new)) => (*server, self.has_changed) = (Some(new.to_owned()), true),
            _ => {}
        }
        Ok(())
    }

    /// Its entry in the decoder's state, if that has changed since the last call.
    pub fn take_change(&mut self, name: &TableName) -> Option<(String, Option<String>)> {
        let shares_places = self.places.are_shared;
        let has_changed = std::mem::take(&mut self.has_changed)
            | std::mem::take(&mut self.types.has_changed)
            | (std::mem::replace(&mut self.shares_places, shares_places) != shares_places);
        if !has_changed {
            return None;
        }
        let stored = Stored { origin: &self.origin, columns: &self.types.known, shares_places };
        let name = serde_json::to_string(&(&name.schema, &name.table)).ok()?;
        Some((format!("{STATE_PREFIX}{name}"), serde_json::to_string(&stored).ok()))
    }
}
