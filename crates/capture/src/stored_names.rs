//! A set of table names in the checkpoint, with an entry for each.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use afterimage_engine::{Checkpoint, KeyFamily, Update};
use afterimage_model::{Result, TableName};

use crate::SourceTable;

pub(crate) struct StoredNames<T> {
    keys: KeyFamily<TableName>,
    names: BTreeSet<TableName>,
    source: PhantomData<T>,
}

impl<T: SourceTable> StoredNames<T> {
    pub fn new(prefix: &'static str) -> Self {
        Self { keys: KeyFamily::new(T::OWNER, prefix), names: BTreeSet::new(), source: PhantomData }
    }

    pub fn read(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.names = checkpoint.read_all(&self.keys)?.into_iter().map(|(_, name)| name).collect();
        Ok(())
    }

    pub fn contains(&self, name: &TableName) -> bool {
        self.names.contains(name)
    }

    /// Adds or removes a name. If that changes the set, it returns the update to commit.
    pub fn set(&mut self, name: &TableName, is_member: bool) -> Option<Update> {
        let id = T::entry_id(name);
        match is_member {
            true => self.names.insert(name.clone()).then(|| self.keys.set(&id, name)),
            false => self.names.remove(name).then(|| self.keys.delete(&id)),
        }
    }
}
