//! Makes changes of fields and criteria, and infers a table's key from the criteria.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use afterimage_model::{Alteration, Change, Error, Operation, Result, Table, TableName, Type};
use afterimage_settings::Settings;
use jiff::Timestamp;
use tracing::warn;

use super::adabas;
use super::criteria::{self, Test};
use super::definition::{self, Definition};
use crate::Schemas;
use crate::catalog::{Catalog, FeedTable, Image, NamedValue};
use crate::connx::sizes::Sizes;

/// What a document is read with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub schemas: &'a Schemas,
    pub committed_at: Option<Timestamp>,
}

pub struct ConnxTable {
    name: TableName,
    pub definition: Definition,
    /// Whether `--schema` defines the table, so that the sizes of its `create` do not count.
    is_in_schema: bool,
    /// It holds this table alone, since a `create` replaces the columns.
    catalog: Catalog,
    /// The columns that any insert so far has carried.
    inserted: HashSet<String>,
    /// The columns that this document has made text, each with the type that it had.
    widened: Vec<(String, Type)>,
}

impl ConnxTable {
    pub fn new(name: &str, definition: Definition, at: Context) -> Result<Self> {
        let name = TableName::new("", name);
        Ok(Self {
            catalog: catalog(&name, &definition, at)?,
            is_in_schema: at.schemas.find(&name)?.is_some(),
            name,
            definition,
            inserted: HashSet::new(),
            widened: Vec::new(),
        })
    }

    fn table(&mut self) -> Result<&mut FeedTable> {
        self.catalog.table("", &self.name.table)
    }

    pub fn create(&mut self, columns: Vec<(Cow<str>, Sizes)>, at: Context) -> Result<Arc<Table>> {
        self.definition.set_columns(columns.iter().map(|it| (it.0.to_string(), it.1)).collect());
        self.catalog = catalog(&self.name, &self.definition, at)?;
        let nulls = self.table()?.field_image(columns.into_iter().map(|(name, _)| (name, None)))?;
        let key = self.adabas_child_key(&[])?;
        Ok(self.change(Operation::Insert, [Image::default(), nulls], &key, at)?.table)
    }

    pub fn current(&mut self, at: Context) -> Result<Arc<Table>> {
        Ok(self.change(Operation::Clear, Default::default(), &[], at)?.table)
    }

    pub fn insert(&mut self, mut fields: Vec<NamedValue>, at: Context) -> Result<Change> {
        self.admit(&mut fields, &mut [], at)?;
        let after = self.table()?.field_image(fields)?;
        let key = self.adabas_child_key(&[])?;
        let mut change = self.change(Operation::Insert, [Image::default(), after], &key, at)?;
        for (column, cell) in change.table.columns.iter().zip(change.after.cells()) {
            if !cell.is_absent() && !self.inserted.contains(&column.name) {
                self.inserted.insert(column.name.clone());
            }
        }
        self.table()?.fill_defaults(&mut change.after);
        Ok(Change { whole_row: true, ..change })
    }

    pub fn update(
        &mut self,
        criteria: &str,
        fields: Vec<NamedValue>,
        at: Context,
    ) -> Result<Change> {
        let change = self.find(Operation::Update, criteria, fields, at)?;
        check_updates_one_occurrence(&change)?;
        // A whole row may be inserted when the old one is not found. That is safe only if the
        // fields include every column that is searched by, or the row may be there after all.
        let whole_row = sought_by(&change).all(|column| !change.after.get(column).is_absent());
        Ok(Change { whole_row, ..change })
    }

    /// Criteria that test only the key, or a part of it, delete every row that matches.
    pub fn delete(&mut self, criteria: &str, at: Context) -> Result<Change> {
        let mut change = self.find(Operation::Delete, criteria, Vec::new(), at)?;
        let tested = change.before.cells().filter(|cell| !cell.is_absent()).count();
        if tested == change.tested_key_columns() {
            change.envelope.criteria = u16::try_from(tested).unwrap_or(0);
        }
        Ok(change)
    }

    /// What a target must do before `change`, if that has a value beyond a column's sizes.
    pub fn take_widening(&mut self, change: &Change) -> Option<Alteration> {
        let widened = std::mem::take(&mut self.widened);
        (!widened.is_empty()).then(|| definition::widening(&change.table, &widened))
    }

    /// Sizes are a weak guide: a date has them too, and a length may count bytes. So a value that
    /// does not fit them makes its column text, and does not stop the feed.
    fn admit<'a>(
        &mut self,
        fields: &mut [NamedValue<'a>],
        tests: &mut [Test<'a>],
        at: Context,
    ) -> Result<()> {
        if self.is_in_schema {
            return Ok(());
        }
        let fields = fields.iter_mut().map(|(name, value)| (&**name, value));
        for (name, value) in fields.chain(tests.iter_mut().map(|it| (&*it.column, &mut it.value))) {
            if let Some(ty) = self.definition.admit(name, value) {
                warn!(
                    "{}: column {name} has a value that is not the {ty} of its create, so it is \
                     text from here on; --schema gives it another type",
                    self.name
                );
                self.widened.push((name.to_owned(), ty));
            }
        }
        if !self.widened.is_empty() {
            self.catalog = catalog(&self.name, &self.definition, at)?;
        }
        Ok(())
    }

    fn find<'a>(
        &mut self,
        operation: Operation,
        criteria: &'a str,
        mut fields: Vec<NamedValue<'a>>,
        at: Context,
    ) -> Result<Change> {
        let mut tests = criteria::parse(criteria).map_err(|error| error.at(&self.name))?;
        self.respell_names(&mut tests)?;
        self.admit(&mut fields, &mut tests, at)?;
        let after = self.table()?.field_image(fields)?;
        // The fields may have brought the table's first columns.
        self.respell_names(&mut tests)?;
        for test in tests.iter().filter(|test| test.is_number) {
            self.definition.note_number(&test.column);
        }
        let has_null = tests.iter().any(|test| test.value.is_none());
        let mut key: Vec<_> = tests.iter().map(|test| test.column.clone()).collect();
        let before =
            self.table()?.field_image(tests.into_iter().map(|it| (it.column, it.value)))?;
        self.add_unseen_positions()?;
        let known = self.definition.key().to_vec();
        let child_key = self.adabas_child_key(&known)?;
        if !child_key.is_empty() {
            let change = self.change(operation, [before, after], &child_key, at)?;
            return self.check_findable(&change).map(|()| change);
        }
        if key.len() < known.len() && key.iter().all(|name| known.iter().any(|it| it == name)) {
            key = known.into_iter().map(Cow::Owned).collect();
        }
        // A table with no key finds its rows by testing every column, or by testing for NULL. If
        // such criteria were taken for a key, one of two equal rows would overwrite the other.
        // An ISN may be the only column known so far, yet all the rows that have it are meant.
        let table = self.table()?;
        let is_isn = matches!(&key[..], [only] if adabas::is_isn(only));
        if has_null || key.len() == table.width() && !is_isn || table.has_configured_key() {
            key.clear();
        }
        let change = self.change(operation, [before, after], &key, at)?;
        if !key.is_empty() {
            self.definition.set_key(&key);
            let names = key.join(",");
            self.table()?.warn_once(&format!(
                "whereCriteria makes {names} its key; if that is not unique, give the key with --key"
            ));
        }
        self.check_findable(&change)?;
        Ok(change)
    }

    /// The key that CONNX documents for a child table. It is empty for any other table, and where the
    /// user has given a key. `known` is the key of an earlier run, whose columns a delete may not name.
    fn adabas_child_key(&mut self, known: &[String]) -> Result<Vec<Cow<'static, str>>> {
        let table = self.table()?;
        if table.has_configured_key() {
            return Ok(Vec::new());
        }
        let columns = (0..table.width()).map(|position| &*table.stated(position).name);
        let key = adabas::child_key(columns.chain(known.iter().map(String::as_str)));
        let key = Vec::from_iter(key.into_iter().flatten().map(Cow::Owned));
        if !key.is_empty() {
            self.definition.set_key(&key);
        }
        Ok(key)
    }

    /// A run may start with criteria on the ISN alone, before any row has shown the rest of `--key`.
    fn add_unseen_positions(&mut self) -> Result<()> {
        let has_seen_row = !self.inserted.is_empty();
        let table = self.table()?;
        let given = table.user_key().filter(|_| !has_seen_row).unwrap_or_default();
        let is_unseen = |it: &&String| adabas::is_position(it) && table.column_like(it).is_none();
        let unseen = Vec::from_iter(given.iter().filter(is_unseen).cloned());
        unseen.iter().try_for_each(|name| table.member(name, None).map(drop))
    }

    /// As in SQL, the letter case of a name in criteria need not be the column's.
    fn respell_names(&mut self, tests: &mut [Test]) -> Result<()> {
        let table = self.table()?;
        for Test { column, .. } in tests {
            if let Some(known) = table.column_like(column).filter(|known| known != column) {
                *column = known.to_owned().into();
            }
        }
        Ok(())
    }

    /// Refuses criteria that test a column which the target has never been given a value for.
    fn check_findable(&self, change: &Change) -> Result<()> {
        let name = |column: usize| &change.table.columns[column].name;
        let is_unknown = |&column: &usize| {
            !self.inserted.contains(name(column))
                && change.before.get(column).value().is_some()
                && change.after.get(column).is_absent()
        };
        match sought_by(change).find(is_unknown).map(name) {
            Some(name) if !self.inserted.is_empty() => Err(Error::new(format!(
                "whereCriteria tests {name}, which no insert carried, so it could match no row"
            ))
            .at(change.describe())
            .fix(format!("have the producer send {name} among the fields of each row"))),
            _ => Ok(()),
        }
    }

    fn change(
        &mut self,
        operation: Operation,
        images: [Image; 2],
        key: &[Cow<str>],
        at: Context,
    ) -> Result<Change> {
        let defined_at = || at.committed_at.unwrap_or_else(Timestamp::now);
        let change = self.table()?.change(operation, images, key, defined_at)?;
        Ok(Change { table: self.definition.with_native_types(&change.table), ..change })
    }
}

fn catalog(name: &TableName, definition: &Definition, at: Context) -> Result<Catalog> {
    match &definition.columns()[..] {
        [] => Catalog::new(at.settings, at.schemas),
        columns => Catalog::new(at.settings, &at.schemas.or_stated(name, columns, &[])?),
    }
}

/// An update that names no position in an Adabas child table would be of all the record's rows.
fn check_updates_one_occurrence(change: &Change) -> Result<()> {
    let name = |column: usize| &change.table.columns[column].name;
    let is_missing = |&it: &usize| change.old_cell(it).is_absent() && adabas::is_position(name(it));
    match change.table.key.iter().copied().find(is_missing).map(name) {
        Some(name) => {
            Err(Error::rejected(format!("the update has no {name}, so it may be of several rows"))
                .at(change.describe())
                .fix(format!("have the producer send {name} in whereCriteria or among the fields")))
        }
        None => Ok(()),
    }
}

/// The columns by which a target looks for the old row.
fn sought_by(change: &Change) -> impl Iterator<Item = usize> {
    let Table { key, columns, .. } = &*change.table;
    let is_tested = |&column: &usize| key.is_empty() && !change.before.get(column).is_absent();
    key.iter().copied().chain((0..columns.len()).filter(is_tested))
}
