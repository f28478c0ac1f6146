//! One table of a feed: its key, and the versions of its definition.

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_model::{
    Alteration, Cell, Change, Column, Error, NativeType, Operation, Result, Row, Table, TableName,
    Type,
};
use afterimage_settings::UserKey;
use jiff::Timestamp;
use tracing::warn;

use super::columns::Columns;
use super::{Image, NamedValue};
use crate::schema::ColumnSchema;

pub struct FeedTable {
    columns: Columns,
    key: Vec<usize>,
    /// The names in `key` as a message stated them. Empty if the key came from elsewhere.
    stated_key: Vec<String>,
    user_key: UserKey,
    warned_about_key: bool,
    fraction_digits: Option<usize>,
    version: Option<Arc<Table>>,
    /// The columns that have been widened since the last change, each as it was.
    widened: Vec<(usize, Column)>,
}

impl FeedTable {
    pub(super) fn new(columns: Columns, user_key: UserKey, fraction_digits: Option<usize>) -> Self {
        Self {
            columns,
            key: Vec::new(),
            stated_key: Vec::new(),
            user_key,
            warned_about_key: false,
            fraction_digits,
            version: None,
            widened: Vec::new(),
        }
    }

    pub fn name(&self) -> &TableName {
        &self.columns.table
    }

    pub fn json_image<'a>(&mut self, json: &'a str) -> serde_json::Result<Image<'a>> {
        Image::from_json(json, &mut self.columns)
    }

    /// The position of an image's member, given that of the member before it.
    #[inline]
    pub fn member(&mut self, name: &str, previous: Option<usize>) -> Result<usize> {
        self.columns.member(name, previous)
    }

    /// The column as `--schema` or the messages define it.
    pub fn stated(&self, position: usize) -> &Column {
        self.columns.list()[position].stated()
    }

    /// The column's definition in `--schema`, if it has one there.
    pub fn declared(&self, position: usize) -> Option<&ColumnSchema> {
        self.columns.declared(position)
    }

    pub fn retype(&mut self, position: usize, ty: Type, native: Option<NativeType>) -> Result<()> {
        self.version = None;
        self.columns.retype(position, ty, native)
    }

    /// As [`FeedTable::retype`], for a column that a target has with its old type.
    pub fn widen(&mut self, position: usize, ty: Type, native: Option<NativeType>) -> Result<()> {
        if self.widened.iter().all(|(at, _)| *at != position) {
            self.widened.push((position, self.columns.list()[position].definition().clone()));
        }
        self.retype(position, ty, native)
    }

    /// What a target must do before the latest change, whose table is `new`.
    pub fn take_alteration(&mut self, new: &Arc<Table>) -> Option<Alteration> {
        if self.widened.is_empty() {
            return None;
        }
        let mut old = Table::clone(new);
        for (position, was) in self.widened.drain(..) {
            old.columns[position] = Column { nullable: new.columns[position].nullable, ..was };
        }
        let filling = Row::default();
        (!old.is_like(new)).then(|| Alteration { old: old.into(), new: new.clone(), filling })
    }

    /// The columns that `--key` names.
    pub fn user_key(&self) -> Option<&[String]> {
        match &self.user_key {
            UserKey::Columns(names) => Some(names),
            _ => None,
        }
    }

    /// The names in `--key`, else those of the key in `--schema`.
    pub fn given_key(&self) -> Vec<String> {
        let declared = self.columns.schema.iter().flat_map(|it| &it.key);
        let declared = declared.map(|&position| self.stated(position).name.clone());
        self.user_key().map_or_else(|| declared.collect(), <[String]>::to_vec)
    }

    /// Gives the table a key that its reader has worked out, and returns its definition.
    pub fn keyed(&mut self, key: &[usize], defined_at: Timestamp) -> Arc<Table> {
        key.clone_into(&mut self.key);
        self.version(|| defined_at)
    }

    /// The change that a message describes. `stated_key` is empty where it names no key, and
    /// `defined_at` is asked only if the table's definition has changed.
    pub fn change(
        &mut self,
        operation: Operation,
        [before, after]: [Image; 2],
        stated_key: &[Cow<str>],
        defined_at: impl FnOnce() -> Timestamp,
    ) -> Result<Change> {
        if !stated_key.is_empty() {
            self.take_stated_key(stated_key)?;
        } else if !before.is_empty() || !after.is_empty() {
            self.fall_back_on_known_key()?;
        } else if self.version.is_none() {
            // No row has been seen, so it is no error yet if `--key` names an unknown column.
            self.key = self.configured_key().ok().flatten().unwrap_or_default();
        }
        self.columns.settle();
        let table = self.version(defined_at);
        let change = |before, after| Change::new(table, operation, before, after, false);
        let typed = |it: &Image, is_optional| {
            it.typed_row(self.columns.list(), &self.key, self.fraction_digits, is_optional)
        };
        // The change that corrects a bad value, or deletes its row, has it in the before image.
        let is_found_by_key =
            !self.key.is_empty() && matches!(operation, Operation::Update | Operation::Delete);
        match (typed(&before, is_found_by_key), typed(&after, false)) {
            (Ok(before), Ok(after)) => Ok(change(before, after)),
            (Err(error), _) | (_, Err(error)) => {
                Err(error.at(change(before.raw_row(), after.raw_row()).describe()))
            }
        }
    }

    /// Gives a new row the defaults of the columns that it leaves out.
    pub fn fill_defaults(&self, row: &mut Row) {
        for (position, column) in self.columns.list().iter().enumerate() {
            if let Some(default) = column.default().filter(|_| row.get(position).is_absent()) {
                row.set(position, Cell::Value(default));
            }
        }
    }

    pub fn field_image<'a>(
        &mut self,
        fields: impl IntoIterator<Item = NamedValue<'a>>,
    ) -> Result<Image<'a>> {
        Image::from_fields(fields, &mut self.columns)
    }

    /// How many columns are known so far.
    pub fn width(&self) -> usize {
        self.columns.list().len()
    }

    /// The known column that `name` stands for, in whatever letter case.
    pub fn column_like(&self, name: &str) -> Option<&str> {
        Some(&self.columns.list()[self.columns.find(name)?].definition().name)
    }

    pub fn has_configured_key(&self) -> bool {
        matches!(self.user_key, UserKey::Columns(_))
            || self.columns.schema.as_ref().is_some_and(|schema| !schema.key.is_empty())
    }

    fn take_stated_key(&mut self, names: &[Cow<str>]) -> Result<()> {
        if self.stated_key == names {
            return Ok(());
        }
        self.stated_key = names.iter().map(|name| name.to_string()).collect();
        let columns = &mut self.columns;
        let positions = names.iter().map(|it| columns.find(it).map_or_else(|| columns.add(it), Ok));
        self.key = distinct(positions.collect::<Result<Vec<_>>>()?);
        if let UserKey::Columns(given) = &self.user_key
            && self.configured_key().ok().flatten().as_ref() != Some(&self.key)
        {
            let (given, stated) = (given.join(","), self.stated_key.join(","));
            self.warn_once(&format!(
                "its messages name the key {stated}, which beats --key {given}"
            ));
        }
        Ok(())
    }

    fn fall_back_on_known_key(&mut self) -> Result<()> {
        if self.stated_key.is_empty() && !self.key.is_empty() {
            return Ok(());
        }
        if let Some(key) = self.configured_key()? {
            self.key = key;
            self.stated_key.clear();
        } else if self.key.is_empty() && matches!(self.user_key, UserKey::ForOthers) {
            self.warn_once("it has no key, and no --key matches its name");
        }
        Ok(())
    }

    /// The key from `--key`, else from the schema.
    fn configured_key(&self) -> Result<Option<Vec<usize>>> {
        let UserKey::Columns(names) = &self.user_key else {
            let key = self.columns.schema.as_ref().map(|schema| schema.key.clone());
            return Ok(key.filter(|key| !key.is_empty()));
        };
        let positions =
            names.iter().map(|it| self.columns.find(it).ok_or_else(|| self.unknown_key_column(it)));
        Ok(Some(distinct(positions.collect::<Result<Vec<_>>>()?)))
    }

    fn unknown_key_column(&self, column: &str) -> Error {
        let known: Vec<_> = self.columns.list().iter().map(|it| &*it.definition().name).collect();
        Error::usage(format!("--key names {column}, which is no column of {}", self.name()))
            .fix(format!("choose among {}", known.join(", ")))
    }

    pub fn has_warned(&self) -> bool {
        self.warned_about_key
    }

    /// Warns that the key may be wrong, at most once for each table.
    pub fn warn_once(&mut self, notice: &str) {
        if !std::mem::replace(&mut self.warned_about_key, true) {
            warn!("{}: {notice}", self.name());
        }
    }

    fn version(&mut self, defined_at: impl FnOnce() -> Timestamp) -> Arc<Table> {
        let columns = self.columns.list();
        self.version.take_if(|table| table.columns.len() != columns.len() || table.key != self.key);
        let version = self.version.get_or_insert_with(|| {
            let columns = columns.iter().enumerate().map(|(position, column)| Column {
                nullable: !self.key.contains(&position),
                ..column.definition().clone()
            });
            Arc::new(Table::new(
                self.columns.table.clone(),
                columns.collect(),
                self.key.clone(),
                defined_at(),
            ))
        });
        version.clone()
    }
}

fn distinct(positions: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut kept = Vec::new();
    for position in positions {
        if !kept.contains(&position) {
            kept.push(position);
        }
    }
    kept
}
