//! Reload requests, as rows of the checkpoint's table.
//!
//! They go under a pipeline name that no pipeline can have. So they are no part of the checkpoint,
//! meet none of the writer's locks, are found by the table's key, and need no further privilege.

use afterimage_engine::reload::Mailbox;
use afterimage_model::Result;

use crate::entries::EntryTable;
use crate::{CHECKPOINT_TABLE, Database};

pub struct SqlMailbox<D> {
    database: D,
    entries: EntryTable,
    has_seen_table: bool,
}

impl<D: Database> SqlMailbox<D> {
    pub fn new(database: D, pipeline: &str) -> Self {
        let entries = EntryTable::new(&database, CHECKPOINT_TABLE, &format!("{pipeline} requests"));
        Self { database, entries, has_seen_table: false }
    }

    fn has_table(&mut self) -> Result<bool> {
        self.has_seen_table = self.has_seen_table || self.entries.exists(&mut self.database)?;
        Ok(self.has_seen_table)
    }

    fn put(&mut self, key: &str, text: Option<&str>) -> Result<()> {
        self.database.begin()?;
        self.entries.put(&mut self.database, key, text)?;
        self.database.commit()
    }

    fn entries(&mut self) -> Result<Vec<(String, String)>> {
        if !self.has_table()? {
            return Ok(Vec::new());
        }
        self.database.query_pairs(&self.entries.select::<D::Dialect>(), &self.entries.pipeline)
    }
}

impl<D: Database> Mailbox for SqlMailbox<D> {
    fn read(&mut self) -> Result<Vec<String>> {
        Ok(self.entries()?.into_iter().map(|(_, text)| text).collect())
    }

    fn add(&mut self, key: &str, text: &str) -> Result<()> {
        self.put(key, Some(text))
    }

    fn remove(&mut self, key: &str) -> Result<()> {
        self.put(key, None)
    }

    fn delete(&mut self) -> Result<()> {
        self.entries()?.iter().try_for_each(|(key, _)| self.remove(key))
    }
}
