//! Drops tables and columns: at once, or after the commit where a definition commits by itself.
//!
//! Those that wait are listed in the checkpoint, so a crash only leaves them to the next claim.

use afterimage_engine::{Checkpoint, to_json};
use afterimage_model::{Error, Result, TableName};

use crate::binding::Binding;
use crate::{Database, Dialect, Statement, StoredColumn, StoredTable};

const ENTRY: &str = "database.drops";

type Update = (String, Option<String>);

/// Each is a column of a table, or with `None` the whole table.
#[derive(Default)]
pub(crate) struct Drops(Vec<(TableName, Option<String>)>);

impl Drops {
    pub fn read(entries: &Checkpoint) -> Result<Self> {
        Ok(Self(entries.parse(ENTRY)?.unwrap_or_default()))
    }

    pub fn entry(&self) -> Option<Update> {
        (!self.0.is_empty()).then(|| (ENTRY.to_owned(), Some(to_json(&self.0))))
    }

    /// Returns the statement to run now. A column that waits must let new rows do without it.
    pub fn column<D: Database>(
        &mut self,
        table: &StoredTable,
        column: &StoredColumn,
    ) -> Option<String> {
        if !D::DEFINITIONS_COMMIT {
            return Some(drop_column::<D::Dialect>(&table.name, &column.name));
        }
        self.0.push((table.name.clone(), Some(column.name.clone())));
        column.default.is_none().then(|| D::Dialect::allow_null(table, column))
    }

    pub fn table<D: Database>(&mut self, database: &mut D, name: &TableName) -> Result<()> {
        if !D::DEFINITIONS_COMMIT {
            return discard(database, name, None);
        }
        self.0.push((name.clone(), None));
        Ok(())
    }

    /// Keeps the waiting columns whose names have come back, for the new ones to take over.
    pub fn spare_columns<D: Dialect>(&mut self, binding: &Binding) -> Result<()> {
        for field in binding.fields() {
            let (new, old) = (&binding.source.columns[field], binding.column(field));
            let waiting = (binding.stored.name.clone(), Some(old.name.clone()));
            let Some(index) = self.0.iter().position(|drop| *drop == waiting) else { continue };
            if D::stored_type(new.ty) != old.ty {
                let (column, table) = (&new.name, &binding.source.name);
                return Err(Error::new(format!(
                    "one transaction dropped the column {column} and added it with another type"
                ))
                .fix(format!("drop the table at the target, and use --reload {table}")));
            }
            self.0.remove(index);
        }
        Ok(())
    }

    /// Empties a waiting table whose name has come back, and says whether it was one.
    pub fn spare_table<D: Database>(&mut self, database: &mut D, name: &TableName) -> Result<bool> {
        let whole = (name.clone(), None);
        let Some(index) = self.0.iter().position(|drop| *drop == whole) else { return Ok(false) };
        self.0.remove(index);
        let clear = format!("DELETE FROM {}", D::Dialect::qualified(name));
        database.execute(&Statement::new(clear), &[]).map(|_| true)
    }

    /// Call it between transactions. Returns the update that says the list is done, if there was one.
    pub fn finish<D: Database>(&mut self, database: &mut D) -> Result<Option<Update>> {
        let done = self.entry().map(|(entry, _)| (entry, None));
        for (table, column) in std::mem::take(&mut self.0) {
            if !database.tables_like(&table)?.contains(&table) {
                continue;
            }
            let columns = database.describe(&table)?.columns;
            if column.as_ref().is_none_or(|name| columns.iter().any(|there| there.name == *name)) {
                discard(database, &table, column.as_deref())?;
            }
        }
        Ok(done)
    }
}

fn discard<D: Database>(database: &mut D, table: &TableName, column: Option<&str>) -> Result<()> {
    let sql = match column {
        Some(column) => drop_column::<D::Dialect>(table, column),
        None => format!("DROP TABLE {}", D::Dialect::qualified(table)),
    };
    let by_hand =
        |error: Error| error.at(table).fix(format!("drop it at the target yourself: {sql};"));
    database.discard(&sql).map_err(by_hand)
}

fn drop_column<D: Dialect>(table: &TableName, column: &str) -> String {
    format!("ALTER TABLE {} DROP COLUMN {}", D::qualified(table), D::quote(column))
}
