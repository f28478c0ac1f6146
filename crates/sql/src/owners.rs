//! Which source table writes to each of the target's, and which of them the pipeline made. It is
//! kept with the checkpoint, so that two names that collide are noticed even if no run sees both.

use std::collections::{HashMap, HashSet};

use afterimage_engine::{Checkpoint, KeyFamily, Updates, to_json};
use afterimage_model::{Result, TableName};

use crate::checkpoint::TARGET;

/// The schema and name of a target's table, and then those of the source's.
const OWNERS: KeyFamily<[String; 4]> = KeyFamily::new(TARGET, "database.table ");
const CREATED: KeyFamily<TableName> = KeyFamily::new(TARGET, "database.made ");

#[derive(Default)]
pub(crate) struct Owners {
    by_table: HashMap<TableName, TableName>,
    created: HashSet<TableName>,
    pub unsaved: Updates,
}

impl Owners {
    pub fn read(entries: &Checkpoint) -> Result<Self> {
        let saved = entries.read_all(&OWNERS)?.into_iter();
        let by_table = saved.map(|(_, [schema, table, source_schema, source_table])| {
            (TableName::new(schema, table), TableName::new(source_schema, source_table))
        });
        let created = entries.read_all(&CREATED)?.into_iter().map(|(_, table)| table).collect();
        Ok(Self { by_table: by_table.collect(), created, unsaved: Updates::new() })
    }

    pub fn of(&self, table: &TableName) -> Option<&TableName> {
        self.by_table.get(table)
    }

    pub fn table_of(&self, source: &TableName) -> Option<&TableName> {
        self.by_table.iter().find(|(_, owner)| *owner == source).map(|(table, _)| table)
    }

    pub fn is_created_by_pipeline(&self, table: &TableName) -> bool {
        self.created.contains(table)
    }

    pub fn record(&mut self, table: TableName, source: &TableName) {
        if self.of(&table) != Some(source) {
            self.release(source);
            let names = [&table.schema, &table.table, &source.schema, &source.table];
            self.unsaved.extend([OWNERS.set(&id(&table), &names.map(String::clone))]);
            self.by_table.insert(table, source.clone());
        }
    }

    pub fn record_creation(&mut self, table: &TableName) {
        self.unsaved.extend([CREATED.set(&id(table), table)]);
        self.created.insert(table.clone());
    }

    pub fn release(&mut self, source: &TableName) {
        for (former, _) in self.by_table.extract_if(|_, owner| owner == source) {
            self.unsaved.extend([OWNERS.delete(&id(&former)), CREATED.delete(&id(&former))]);
            self.created.remove(&former);
        }
    }
}

fn id(table: &TableName) -> String {
    to_json(&[&table.schema, &table.table])
}
