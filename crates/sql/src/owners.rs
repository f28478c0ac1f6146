//! Which source table writes to each of the target's, and which of them the pipeline made. It is
//! kept with the checkpoint, so that two names that collide are noticed even if no run sees both.

use std::collections::{HashMap, HashSet};

use afterimage_engine::{Checkpoint, Key, KeyFamily, Updates};
use afterimage_model::{Result, Storage, TableName};

use crate::checkpoint::{TARGET, table_id};
use crate::definition::SentDefinition;

/// The schema and name of a target's table, and then those of the source's.
const OWNERS: KeyFamily<[String; 4]> = KeyFamily::new(TARGET, "database.table ");
/// For each table that is no plain mirror.
const STORAGE: KeyFamily<(TableName, Storage)> = KeyFamily::new(TARGET, "database.storage ");
/// The pipeline has checked from its start that it shares no table by accident.
const CHECKS_SHARING: Key<bool> = Key::new(TARGET, "database.checks_sharing");
const CREATED: KeyFamily<TableName> = KeyFamily::new(TARGET, "database.made ");
const SENT: KeyFamily<(TableName, SentDefinition)> = KeyFamily::new(TARGET, "database.sent ");
/// The source's tables that were dropped, and whose rows stayed in a table that the user made.
const KEPT: KeyFamily<TableName> = KeyFamily::new(TARGET, "database.kept ");

#[derive(Default)]
pub(crate) struct Owners {
    by_table: HashMap<TableName, TableName>,
    by_source: HashMap<TableName, TableName>,
    created: HashSet<TableName>,
    sent: HashMap<TableName, SentDefinition>,
    kept: HashSet<TableName>,
    storage: HashMap<TableName, Storage>,
    pub checks_sharing: bool,
    pub unsaved: Updates,
}

impl Owners {
    pub fn read(entries: &Checkpoint) -> Result<Self> {
        let saved = entries.read_all(&OWNERS)?.into_iter();
        let by_table = saved.map(|(_, [schema, table, source_schema, source_table])| {
            (TableName::new(schema, table), TableName::new(source_schema, source_table))
        });
        let created = entries.read_all(&CREATED)?.into_iter().map(|(_, table)| table).collect();
        let by_table: HashMap<_, _> = by_table.collect();
        let by_source =
            by_table.iter().map(|(table, source)| (source.clone(), table.clone())).collect();
        let sent = entries.read_all(&SENT)?.into_iter().map(|(_, sent)| sent).collect();
        let kept = entries.read_all(&KEPT)?.into_iter().map(|(_, source)| source).collect();
        let storage = entries.read_all(&STORAGE)?.into_iter().map(|(_, it)| it).collect();
        let is_new = entries.pipeline_id()?.is_none();
        let checks_sharing = is_new || entries.read(&CHECKS_SHARING)?.is_some();
        let unsaved = Updates::from_iter(is_new.then(|| CHECKS_SHARING.set(&true)));
        Ok(Self { by_table, by_source, created, sent, kept, storage, checks_sharing, unsaved })
    }

    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.by_table.keys()
    }

    /// How the pipeline has kept a table, unless that is as a plain mirror.
    pub fn storage(&self, table: &TableName) -> Option<&Storage> {
        self.storage.get(table)
    }

    pub fn record_storage(&mut self, table: &TableName, storage: &Storage) {
        if storage.is_plain() {
            self.forget_storage(table);
        } else if self.storage(table) != Some(storage) {
            self.unsaved.extend([STORAGE.set(&table_id(table), &(table.clone(), storage.clone()))]);
            self.storage.insert(table.clone(), storage.clone());
        }
        // Other pipelines may depend on it, whoever made it.
        if storage.is_shared() && self.created.remove(table) {
            self.unsaved.extend([CREATED.delete(&table_id(table))]);
        }
    }

    fn forget_storage(&mut self, table: &TableName) {
        if self.storage.remove(table).is_some() {
            self.unsaved.extend([STORAGE.delete(&table_id(table))]);
        }
    }

    pub fn of(&self, table: &TableName) -> Option<&TableName> {
        self.by_table.get(table)
    }

    pub fn table_of(&self, source: &TableName) -> Option<&TableName> {
        self.by_source.get(source)
    }

    pub fn sources(&self) -> impl Iterator<Item = &TableName> {
        self.by_source.keys()
    }

    pub fn is_created_by_pipeline(&self, table: &TableName) -> bool {
        self.created.contains(table)
    }

    pub fn record(&mut self, table: TableName, source: &TableName) {
        if self.of(&table) != Some(source) {
            self.release(source);
            let names = [&table.schema, &table.table, &source.schema, &source.table];
            self.unsaved.extend([OWNERS.set(&table_id(&table), &names.map(String::clone))]);
            if let Some(former) = self.by_table.insert(table.clone(), source.clone()) {
                self.by_source.remove(&former);
            }
            self.by_source.insert(source.clone(), table);
        }
    }

    pub fn record_creation(&mut self, table: &TableName) {
        self.unsaved.extend([CREATED.set(&table_id(table), table)]);
        self.created.insert(table.clone());
        self.forget_storage(table);
        self.forget_sent(table);
    }

    pub fn sent(&self, table: &TableName) -> Option<&SentDefinition> {
        self.sent.get(table)
    }

    pub fn record_sent(&mut self, table: &TableName, sent: SentDefinition) {
        if self.sent(table) != Some(&sent) {
            self.unsaved.extend([SENT.set(&table_id(table), &(table.clone(), sent.clone()))]);
            self.sent.insert(table.clone(), sent);
        }
    }

    pub fn release(&mut self, source: &TableName) {
        if let Some(former) = self.by_source.remove(source) {
            self.by_table.remove(&former);
            self.unsaved
                .extend([OWNERS.delete(&table_id(&former)), CREATED.delete(&table_id(&former))]);
            self.created.remove(&former);
            self.forget_sent(&former);
            self.forget_storage(&former);
        }
    }

    pub fn is_kept(&self, source: &TableName) -> bool {
        self.kept.contains(source)
    }

    pub fn record_kept(&mut self, source: &TableName) {
        self.unsaved.extend([KEPT.set(&table_id(source), source)]);
        self.kept.insert(source.clone());
    }

    pub fn forget_kept(&mut self, source: &TableName) {
        if self.kept.remove(source) {
            self.unsaved.extend([KEPT.delete(&table_id(source))]);
        }
    }

    fn forget_sent(&mut self, table: &TableName) {
        if self.sent.remove(table).is_some() {
            self.unsaved.extend([SENT.delete(&table_id(table))]);
        }
    }
}
