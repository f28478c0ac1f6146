//! What an encoder works out once for each version of a table, rather than for each row.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Result, Table, TableName};

pub struct Prepared<T> {
    /// The latest version of each table, so that old ones do not pile up.
    entries: Vec<(Arc<Table>, T)>,
    positions: HashMap<TableName, usize>,
    last_used: usize,
}

impl<T> Prepared<T> {
    pub fn new() -> Self {
        Self { entries: Vec::new(), positions: HashMap::new(), last_used: 0 }
    }

    pub fn get(&mut self, table: &Arc<Table>, prepare: impl FnOnce() -> Result<T>) -> Result<&T> {
        if !self.holds(self.last_used, table) {
            self.last_used = match self.positions.get(&table.name) {
                Some(&position) if self.holds(position, table) => position,
                Some(&position) => {
                    self.entries[position] = (table.clone(), prepare()?);
                    position
                }
                None => {
                    let position = self.entries.len();
                    self.entries.push((table.clone(), prepare()?));
                    self.positions.insert(table.name.clone(), position);
                    position
                }
            };
        }
        Ok(&self.entries[self.last_used].1)
    }

    fn holds(&self, position: usize, table: &Arc<Table>) -> bool {
        self.entries.get(position).is_some_and(|(version, _)| Arc::ptr_eq(version, table))
    }
}
