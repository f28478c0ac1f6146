//! The key columns that an extract's record gets from its place in the file.

use std::collections::HashMap;

use afterimage_model::{Cell, Error, Result, Row};

use super::plan::{Counter, Plan};

/// Follows the records of an extract, where each segment comes after its parent.
pub struct Ancestry {
    /// For each type of record, the key of the latest one, while its children may still come.
    keys: Vec<Option<Row>>,
    /// For each type of record, how often each key has come under the current parent.
    twins: Vec<HashMap<Vec<String>, u64>>,
    /// For each type of record, whether the latest one was left out.
    is_skipped: Vec<bool>,
    children: Vec<Vec<usize>>,
}

impl Ancestry {
    pub fn new(plan: &Plan) -> Self {
        let count = plan.records.len();
        let mut children = vec![Vec::new(); count];
        for (child, record) in plan.records.iter().enumerate() {
            record.parent.into_iter().for_each(|parent| children[parent].push(child));
        }
        let (keys, twins) = (vec![None; count], vec![HashMap::new(); count]);
        Self { keys, twins, is_skipped: vec![false; count], children }
    }

    /// Sets the inherited columns and the counter in the row of a record's own table, whose other
    /// cells are filled. `number` is the record's place in its file, from 1.
    pub fn complete(
        &mut self,
        plan: &Plan,
        record: usize,
        number: u64,
        row: &mut Row,
    ) -> Result<()> {
        let table = &plan.tables[plan.records[record].table];
        self.forget(record);
        if let Some(parent) = plan.records[record].parent {
            let key = self.keys[parent].as_ref().ok_or_else(|| {
                let (child, parent) = (&table.table.name, &plan.table_of(parent).name);
                Error::rejected(format!("this {child} follows no {parent} that could be read"))
                    .fix("unload the segments in hierarchical order, each after its parent")
            })?;
            key.cells().enumerate().for_each(|(column, cell)| row.set(column, cell));
        }
        if let Some(counter) = table.counter {
            let count = if counter == Counter::Twin {
                let own = table.table.key.iter().filter(|&&column| column > table.inherited);
                let own = own.map(|&column| row.get(column).value().unwrap_or_default().to_owned());
                *self.twins[record].entry(own.collect()).and_modify(|it| *it += 1).or_insert(1)
            } else {
                number
            };
            row.set(table.inherited, Cell::Value(itoa::Buffer::new().format(count)));
        }
        if !self.children[record].is_empty() {
            self.keys[record] = Some(table.table.key.iter().map(|&it| row.get(it)).collect());
        }
        Ok(())
    }

    /// For a record of this type that is left out, and takes its descendants with it.
    pub fn skip(&mut self, record: usize) {
        self.forget(record);
        self.is_skipped[record] = true;
    }

    /// Skips a record of this type if its parent was skipped, and says whether it has.
    pub fn skip_with_parent(&mut self, plan: &Plan, record: usize) -> bool {
        let is_orphan = plan.records[record].parent.is_some_and(|it| self.is_skipped[it]);
        if is_orphan {
            self.skip(record);
        }
        is_orphan
    }

    /// For a record of this type that could not be read, so that its children do not go to the
    /// one before it.
    pub fn forget(&mut self, record: usize) {
        (self.keys[record], self.is_skipped[record]) = (None, false);
        for position in 0..self.children[record].len() {
            let child = self.children[record][position];
            self.twins[child].clear();
            self.forget(child);
        }
    }

    /// For a record whose very type could not be told.
    pub fn forget_all(&mut self) {
        self.keys.fill(None);
        self.is_skipped.fill(false);
    }
}
