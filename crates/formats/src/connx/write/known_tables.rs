//! The tables that the feed has carried. A document names no schema, so no two may share a name.

use std::collections::BTreeMap;

use afterimage_model::{Error, Result, TableName};

/// Maps each table's bare name to its schema.
#[derive(Default)]
pub struct KnownTables(BTreeMap<String, String>);

#[derive(PartialEq)]
pub enum Seen {
    FirstTime,
    Before,
}

impl KnownTables {
    pub fn parse(state: &str) -> Result<Self> {
        serde_json::from_str(state).map(Self).map_err(|_| {
            Error::new(format!("the checkpoint holds {state:?} where a list of tables should be"))
                .fix("keep the --format that this pipeline began with, or use another --name")
        })
    }

    pub fn state(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    pub fn remove(&mut self, name: &TableName) {
        self.0.remove(&name.table);
    }

    pub fn add(&mut self, name: &TableName) -> Result<Seen> {
        match self.0.get(&name.table) {
            Some(schema) if *schema == name.schema => Ok(Seen::Before),
            Some(schema) => {
                let table = &name.table;
                Err(Error::new(format!("{name} and {schema}.{table} would share the name {table}"))
                    .fix("CONNX names no schemas: leave one of them out with --tables"))
            }
            None => {
                self.0.insert(name.table.clone(), name.schema.clone());
                Ok(Seen::FirstTime)
            }
        }
    }
}
