//! The tables that are being loaded. They are listed with the checkpoint, since a load outlasts
//! commits and restarts, and the source does not announce it again.

use std::collections::HashMap;

use afterimage_engine::{Checkpoint, KeyFamily, Updates};
use afterimage_model::{Result, TableName};

use crate::checkpoint::{TARGET, table_id};
use crate::marks::Marks;

/// A source's table, with the marks of its reload unless the load only fills it.
const LOADS: KeyFamily<(TableName, Option<Marks>)> = KeyFamily::new(TARGET, "database.load ");

#[derive(Default)]
pub(crate) struct Loads {
    open: HashMap<TableName, Option<Marks>>,
    pub unsaved: Updates,
}

impl Loads {
    pub fn read(entries: &Checkpoint) -> Result<Self> {
        let open = entries.read_all(&LOADS)?.into_iter().map(|(_, load)| load).collect();
        Ok(Self { open, unsaved: Updates::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn is_open(&self, source: &TableName) -> bool {
        self.open.contains_key(source)
    }

    pub fn marks(&self, source: &TableName) -> Option<&Marks> {
        self.open.get(source)?.as_ref()
    }

    pub fn sources(&self) -> impl Iterator<Item = &TableName> {
        self.open.keys()
    }

    pub fn open(&mut self, source: &TableName, marks: Option<Marks>) {
        self.unsaved.extend([LOADS.set(&table_id(source), &(source.clone(), marks.clone()))]);
        self.open.insert(source.clone(), marks);
    }

    /// Returns the load's marks, whose table the caller must drop.
    pub fn close(&mut self, source: &TableName) -> Option<Marks> {
        let marks = self.open.remove(source)?;
        self.unsaved.extend([LOADS.delete(&table_id(source))]);
        marks
    }

    pub fn rename(&mut self, old: &TableName, new: &TableName) {
        if old != new && self.is_open(old) {
            let marks = self.close(old);
            self.open(new, marks);
        }
    }
}
