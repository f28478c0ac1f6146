//! Which source table writes to each of the target's, and which of them the pipeline made. It is
//! kept with the checkpoint, so that two names that collide are noticed even if no run sees both.

use std::collections::{HashMap, HashSet};

use afterimage_engine::{Checkpoint, Updates, to_json};
use afterimage_model::{Result, TableName};

const OWNER: &str = "database.table ";
const MADE: &str = "database.made ";

#[derive(Default)]
pub(crate) struct Owners {
    by_table: HashMap<TableName, TableName>,
    made: HashSet<TableName>,
    pub unsaved: Updates,
}

impl Owners {
    pub fn read(entries: &Checkpoint) -> Result<Self> {
        let saved = entries.parse_all::<[String; 4]>(OWNER)?.into_iter();
        let by_table = saved.map(|(_, [schema, table, source_schema, source_table])| {
            (TableName::new(schema, table), TableName::new(source_schema, source_table))
        });
        let made = entries.parse_all(MADE)?.into_iter().map(|(_, table)| table).collect();
        Ok(Self { by_table: by_table.collect(), made, unsaved: Updates::new() })
    }

    pub fn of(&self, table: &TableName) -> Option<&TableName> {
        self.by_table.get(table)
    }

    pub fn table_of(&self, source: &TableName) -> Option<&TableName> {
        self.by_table.iter().find(|(_, owner)| *owner == source).map(|(table, _)| table)
    }

    pub fn is_made_here(&self, table: &TableName) -> bool {
        self.made.contains(table)
    }

    pub fn record(&mut self, table: TableName, source: &TableName) {
        if self.of(&table) != Some(source) {
            self.release(source);
            let names = [&table.schema, &table.table, &source.schema, &source.table];
            self.unsaved.insert(entry(OWNER, &table), Some(to_json(&names)));
            self.by_table.insert(table, source.clone());
        }
    }

    pub fn record_making(&mut self, table: &TableName) {
        self.unsaved.insert(entry(MADE, table), Some(to_json(table)));
        self.made.insert(table.clone());
    }

    pub fn release(&mut self, source: &TableName) {
        for (former, _) in self.by_table.extract_if(|_, owner| owner == source) {
            self.unsaved.extend([OWNER, MADE].map(|prefix| (entry(prefix, &former), None)));
            self.made.remove(&former);
        }
    }
}

fn entry(prefix: &str, table: &TableName) -> String {
    format!("{prefix}{}", to_json(&[&table.schema, &table.table]))
}
