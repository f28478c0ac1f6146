//! Which source table writes to each of the target's, and which of them the pipeline made. It is
//! kept with the checkpoint, so that two names that collide are noticed even if no run sees both.

use std::collections::{HashMap, HashSet};

use afterimage_engine::{Checkpoint, KeyFamily, Updates};
use afterimage_model::{Result, TableName};

use crate::checkpoint::{TARGET, table_id};
use crate::definition::SentDefinition;

/// The schema and name of a target's table, and then those of the source's.
const OWNERS: KeyFamily<[String; 4]> = KeyFamily::new(TARGET, "database.table ");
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
        Ok(Self { by_table, by_source, created, sent, kept, unsaved: Updates::new() })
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
