//! What one change does to the replayed rows. It follows `docs/databases.md`.

use std::borrow::Cow;

use afterimage_engine::OnMissingRow;
use afterimage_model::{Affinity, Cell, Change, Error, Operation, Result, Type};

use super::ReplayPolicy;
use super::rows::{RowFile, Value};
use super::table::{ReplayedTable, Version};

type Values<'a> = Vec<(usize, Option<Cow<'a, str>>)>;

pub(super) struct RowChange<'a> {
    pub file: &'a mut RowFile,
    pub table: &'a mut ReplayedTable,
    pub version: &'a Version,
    pub policy: ReplayPolicy,
    pub change: &'a Change,
}

impl<'a> RowChange<'a> {
    pub fn apply(mut self) -> Result<()> {
        match self.change.operation {
            Operation::Clear => self.table.clear(self.file),
            Operation::Insert => self.insert(),
            Operation::Update | Operation::Merge => self.update(),
            Operation::Delete => self.delete(),
        }
    }

    fn insert(&mut self) -> Result<()> {
        let change = self.change;
        if let Some(key) = self.key(|field| change.new_cell(field)) {
            self.file.delete_all(self.table.number, &borrowed(&key))?;
        }
        let row = self.values(self.fields(), |field| change.new_cell(field));
        self.file.insert(self.table.number, &borrowed(&row))
    }

    fn update(&mut self) -> Result<()> {
        let change = self.change;
        if let row @ Some(_) = self.find_old_row()? {
            let values = self.values(self.fields(), |field| change.after.get(field));
            return self.file.update(self.table.number, row, &borrowed(&values));
        }
        let ReplayPolicy { lacks_head, missing_row } = self.policy;
        let may_be_older = lacks_head && !self.table.was_emptied;
        match (change.operation, missing_row) {
            _ if change.whole_row => return self.insert(),
            _ if may_be_older => self.table.unknown_rows += 1,
            (Operation::Merge, _) | (_, OnMissingRow::Insert) => return self.insert(),
            (_, OnMissingRow::Stop) => self.table.unknown_rows += 1,
            (_, OnMissingRow::Skip) => {}
        }
        Ok(())
    }

    fn delete(&mut self) -> Result<()> {
        let Change { table, before, .. } = self.change;
        if self.change.tests_its_criteria() {
            let tests = self.values(table.key.iter().copied(), |field| before.get(field));
            return self.file.delete_all(self.table.number, &borrowed(&tests));
        }
        self.find_old_row()?.map_or(Ok(()), |row| self.file.delete_row(self.table.number, row))
    }

    fn find_old_row(&mut self) -> Result<Option<i64>> {
        let change = self.change;
        let tests = match self.key(|field| change.old_cell(field)) {
            Some(key) => key,
            None if change.table.key.is_empty() && !change.before.is_empty() => {
                self.values(self.fields(), |field| change.before.get(field))
            }
            None => {
                let name = &change.table.name;
                return Err(Error::rejected("the change identifies no row")
                    .at(change.describe())
                    .fix(format!("give the pipeline's --key {name}=COLUMN, or its --schema")));
            }
        };
        self.file.find(self.table.number, &borrowed(&tests))
    }

    fn fields(&self) -> std::ops::Range<usize> {
        0..self.version.columns.len()
    }

    /// `None` unless there is a key, and the change has all of it.
    fn key(&self, cell: impl Fn(usize) -> Cell<'a>) -> Option<Values<'a>> {
        let key = &self.version.key;
        let values = self.values(key.iter().copied(), cell);
        (!key.is_empty() && values.len() == key.len()).then_some(values)
    }

    /// Those of the fields that are not absent.
    fn values(
        &self,
        fields: impl Iterator<Item = usize>,
        cell: impl Fn(usize) -> Cell<'a>,
    ) -> Values<'a> {
        let Version { columns, compared_as, .. } = self.version;
        let sent = fields.map(|field| (field, cell(field))).filter(|(_, it)| !it.is_absent());
        let value = |field: usize, text| spelled_as(compared_as[field], text);
        sent.map(|(field, it)| (columns[field], it.value().map(|text| value(field, text))))
            .collect()
    }
}

/// One spelling for all the text that a column of this type takes for the same value.
fn spelled_as(ty: Option<Type>, text: &str) -> Cow<'_, str> {
    let spelled = match ty {
        None => return text.into(),
        Some(Type::Char(_)) => return text.trim_end_matches(' ').into(),
        Some(Type::Mixed(Affinity::Integer)) => Type::BigInt.canonical(text),
        Some(ty) => ty.canonical(text),
    };
    spelled.unwrap_or(text.into())
}

fn borrowed<'v>(values: &'v Values) -> Vec<Value<'v>> {
    values.iter().map(|(column, value)| (*column, value.as_deref())).collect()
}
