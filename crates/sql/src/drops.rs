//! Drops tables and columns.
//!
//! Where DDL commits implicitly, a drop could not be rolled back with its transaction, so it waits
//! until after the commit. The pending drops are listed in the checkpoint, and after a crash the
//! next claim carries them out.

use std::collections::BTreeSet;

use afterimage_engine::{Checkpoint, Key, Update};
use afterimage_model::{Error, OutOfStep, Remedy, Result, TableName};

use crate::binding::Binding;
use crate::checkpoint::TARGET;
use crate::{Database, Dialect, Statement, StoredColumn, StoredTable};

const PENDING: Key<BTreeSet<PendingDrop>> = Key::new(TARGET, "database.drops");

/// A column of a table, or with `None` the whole table.
type PendingDrop = (TableName, Option<String>);

#[derive(Default)]
pub(crate) struct PendingDrops(BTreeSet<PendingDrop>);

impl PendingDrops {
    pub fn read(entries: &Checkpoint) -> Result<Self> {
        Ok(Self(entries.read(&PENDING)?.unwrap_or_default()))
    }

    pub fn entry(&self) -> Option<Update> {
        (!self.0.is_empty()).then(|| PENDING.set(&self.0))
    }

    /// Returns the statement to run at once. Until a pending column is dropped it must allow
    /// NULL, because new rows have no value for it.
    pub fn column<D: Database>(
        &mut self,
        table: &StoredTable,
        column: &StoredColumn,
    ) -> Option<String> {
        if !D::DDL_COMMITS {
            return Some(D::Dialect::drop_column(&table.name, &column.name));
        }
        self.0.insert((table.name.clone(), Some(column.name.clone())));
        column.default.is_none().then(|| D::Dialect::allow_null(table, column))
    }

    pub fn table<D: Database>(&mut self, database: &mut D, name: &TableName) -> Result<()> {
        if !D::DDL_COMMITS {
            return drop_now(database, name, None);
        }
        self.0.insert((name.clone(), None));
        Ok(())
    }

    /// Cancels the drop of each column that the source has added again under the same name.
    pub fn reuse_columns<D: Dialect>(&mut self, binding: &Binding) -> Result<()> {
        for field in binding.fields() {
            let (new, old) = (&binding.source.columns[field], binding.column(field));
            let pending = (binding.stored.name.clone(), Some(old.name.clone()));
            if self.0.remove(&pending) && D::stored_type(new.ty) != old.ty {
                let (column, table) = (&new.name, &binding.source.name);
                return Err(Error::new(format!(
                    "one transaction dropped the column {column} and added it with another type"
                ))
                .with_cause(OutOfStep::Certain(table.clone()))
                .fix(format!("drop the table at the target, and use --reload {table}")));
            }
        }
        Ok(())
    }

    pub fn has_table(&self, name: &TableName) -> bool {
        self.0.contains(&(name.clone(), None))
    }

    /// Cancels the drop of a table that the source has created again, and empties it instead.
    pub fn reuse_table<D: Database>(&mut self, database: &mut D, name: &TableName) -> Result<()> {
        self.0.remove(&(name.clone(), None));
        let clear = format!("DELETE FROM {}", D::Dialect::qualified(name));
        database.execute(&Statement::new(clear), &[]).map(drop)
    }

    /// Carries out the pending drops, between transactions. If there were any, it returns the
    /// update that removes their list from the checkpoint.
    pub fn finish<D: Database>(&mut self, database: &mut D) -> Result<Option<Update>> {
        let done = (!self.0.is_empty()).then(|| PENDING.delete());
        for (table, column) in std::mem::take(&mut self.0) {
            if !database.has_table(&table)? {
                continue;
            }
            let is_there = match &column {
                Some(name) => database.describe(&table)?.columns.iter().any(|it| it.name == *name),
                None => true,
            };
            if is_there {
                drop_now(database, &table, column.as_deref())?;
            }
        }
        Ok(done)
    }
}

fn drop_now<D: Database>(database: &mut D, table: &TableName, column: Option<&str>) -> Result<()> {
    let sql = match column {
        Some(column) => D::Dialect::drop_column(table, column),
        None => format!("DROP TABLE {}", D::Dialect::qualified(table)),
    };
    let by_hand = Remedy::sql_and(format!("{sql};"), "at the target, to drop it yourself");
    database.run_drop(&sql).map_err(|error| error.at(table).fix(by_hand))
}
