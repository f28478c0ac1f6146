//! Which source table writes to each of the target's. It is kept with the checkpoint, so that two
//! names that collide are noticed even if no single run sees both.

use std::collections::HashMap;

use afterimage_engine::{Checkpoint, Updates, to_entry};
use afterimage_model::{Result, TableName};

const OWNER: &str = "database.table ";

#[derive(Default)]
pub(crate) struct Owners {
    by_table: HashMap<TableName, TableName>,
    pub unsaved: Updates,
}

impl Owners {
    pub fn read(entries: &Checkpoint) -> Result<Self> {
        let saved = entries.parse_all::<[String; 4]>(OWNER)?.into_iter();
        let by_table = saved.map(|(_, [schema, table, source_schema, source_table])| {
            (TableName::new(schema, table), TableName::new(source_schema, source_table))
        });
        Ok(Self { by_table: by_table.collect(), unsaved: Updates::new() })
    }

    pub fn of(&self, table: &TableName) -> Option<&TableName> {
        self.by_table.get(table)
    }

    pub fn table_of(&self, source: &TableName) -> Option<&TableName> {
        self.by_table.iter().find(|(_, owner)| *owner == source).map(|(table, _)| table)
    }

    pub fn record(&mut self, table: TableName, source: &TableName) {
        let entry =
            |table: &TableName| format!("{OWNER}{}", to_entry(&[&table.schema, &table.table]));
        if self.of(&table) != Some(source) {
            for (former, _) in self.by_table.extract_if(|_, owner| owner == source) {
                self.unsaved.insert(entry(&former), None);
            }
            let names = [&table.schema, &table.table, &source.schema, &source.table];
            self.unsaved.insert(entry(&table), Some(to_entry(&names)));
            self.by_table.insert(table, source.clone());
        }
    }
}
