//! Makes changes of fields and criteria, and infers a table's key from the criteria.

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_model::{Change, Error, Operation, Result, Table};
use jiff::Timestamp;

use super::criteria;
use crate::catalog::{FeedTable, Image, NamedValue};

/// For each column, whether any insert so far carried it. Empty before the first insert.
pub type Inserted = Vec<bool>;

pub struct ChangeBuilder<'a> {
    pub table: &'a mut FeedTable,
    pub inserted: &'a mut Inserted,
    pub committed_at: Option<Timestamp>,
}

impl ChangeBuilder<'_> {
    pub fn define(&mut self, fields: Vec<NamedValue>) -> Result<Arc<Table>> {
        let nulls = self.table.field_image(fields.into_iter().map(|(name, _)| (name, None)))?;
        Ok(self.change(Operation::Insert, [Image::default(), nulls], &[])?.table)
    }

    pub fn clear(&mut self) -> Result<Change> {
        self.inserted.clear();
        self.change(Operation::Clear, Default::default(), &[])
    }

    pub fn insert(&mut self, fields: Vec<NamedValue>) -> Result<Change> {
        let after = self.table.field_image(fields)?;
        let change = self.change(Operation::Insert, [Image::default(), after], &[])?;
        self.inserted.resize(change.table.columns.len(), false);
        for (carried, cell) in self.inserted.iter_mut().zip(change.after.cells()) {
            *carried |= !cell.is_absent();
        }
        Ok(Change { whole_row: true, ..change })
    }

    pub fn update(&mut self, criteria: &str, fields: Vec<NamedValue>) -> Result<Change> {
        let after = self.table.field_image(fields)?;
        let change = self.find(Operation::Update, criteria, after)?;
        // A whole row may be inserted when the old one is not found. That is safe only if the
        // fields include every column that is searched by, or the row may be there after all.
        let whole_row = sought_by(&change).all(|column| !change.after.get(column).is_absent());
        Ok(Change { whole_row, ..change })
    }

    pub fn delete(&mut self, criteria: &str) -> Result<Change> {
        self.find(Operation::Delete, criteria, Image::default())
    }

    fn find(&mut self, operation: Operation, criteria: &str, after: Image) -> Result<Change> {
        let mut tests = criteria::parse(criteria).map_err(|error| error.at(self.table.name()))?;
        for (name, _) in &mut tests {
            // As in SQL, the letter case need not be the column's.
            if let Some(known) = self.table.column_like(name).filter(|known| known != name) {
                *name = known.to_owned().into();
            }
        }
        let has_null = tests.iter().any(|(_, value)| value.is_none());
        let mut key: Vec<_> = tests.iter().map(|(name, _)| name.clone()).collect();
        let before = self.table.field_image(tests)?;
        // A table with no key finds its rows by testing every column, or by testing for NULL. If
        // such criteria were taken for a key, one of two equal rows would overwrite the other.
        if has_null || key.len() == self.table.width() || self.table.has_configured_key() {
            key.clear();
        }
        let change = self.change(operation, [before, after], &key)?;
        if !key.is_empty() {
            let names = key.join(",");
            self.table.warn_once(&format!(
                "whereCriteria makes {names} its key; if that is not unique, give the key with --key"
            ));
        }
        self.check_findable(&change)?;
        Ok(change)
    }

    /// Refuses criteria that test a column which the target has never been given a value for.
    fn check_findable(&self, change: &Change) -> Result<()> {
        let is_unknown = |&column: &usize| {
            self.inserted.get(column) != Some(&true)
                && change.before.get(column).value().is_some()
                && change.after.get(column).is_absent()
        };
        match sought_by(change).find(is_unknown) {
            Some(column) if !self.inserted.is_empty() => {
                let name = &change.table.columns[column].name;
                Err(Error::new(format!(
                    "whereCriteria tests {name}, which no insert carried, so it could match no row"
                ))
                .at(change.describe())
                .fix(format!("have the producer send {name} among the fields of each row")))
            }
            _ => Ok(()),
        }
    }

    fn change(
        &mut self,
        operation: Operation,
        images: [Image; 2],
        key: &[Cow<str>],
    ) -> Result<Change> {
        self.table
            .change(operation, images, key, || self.committed_at.unwrap_or_else(Timestamp::now))
    }
}

/// The columns by which a target looks for the old row.
fn sought_by(change: &Change) -> impl Iterator<Item = usize> {
    let Table { key, columns, .. } = &*change.table;
    let is_tested = |&column: &usize| key.is_empty() && !change.before.get(column).is_absent();
    key.iter().copied().chain((0..columns.len()).filter(is_tested))
}
