//! The statements that create tables and add columns, and a record of what they were made for.

use std::collections::BTreeMap;

use afterimage_model::{Column, Mode, Result, Stamp, Table, TableName};
use serde::{Deserialize, Serialize};

use crate::Dialect;
use crate::binding::Binding;
use crate::draft::join;

/// What the source has sent to a table, by the target's names. It tells the source's changes to a
/// definition from those that a user has made at the target.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SentDefinition {
    /// Each with the type that a new column would have been given.
    pub columns: BTreeMap<String, String>,
    pub key: Vec<String>,
}

impl SentDefinition {
    /// With no `earlier` record, a source that has a key is taken to have had the table's.
    pub fn adding<D: Dialect>(earlier: Option<&Self>, binding: &Binding) -> Self {
        let Binding { stored, .. } = binding;
        let mut sent = earlier.cloned().unwrap_or_else(|| {
            let start = binding.stamp(Stamp::ValidFrom).map(|field| binding.position(field));
            let has_key = !Self::key_of(binding).is_empty();
            let key = stored.primary_key.iter().filter(|&&at| has_key && Some(at) != start);
            Self {
                key: key.map(|&at| stored.columns[at].name.clone()).collect(),
                ..Self::default()
            }
        });
        for field in binding.fields() {
            let ty = || Self::type_of::<D>(binding, field);
            sent.columns.entry(binding.column(field).name.clone()).or_insert_with(ty);
        }
        sent
    }

    /// A log does not depend on the source's key.
    pub fn key_of(binding: &Binding) -> Vec<String> {
        let key = binding.source.key.iter().filter(|_| binding.mode() != Mode::Log);
        key.map(|&field| binding.column(field).name.clone()).collect()
    }

    pub fn has_key_of(&self, binding: &Binding) -> bool {
        self.key == Self::key_of(binding)
    }

    /// Whether the source has given this field another type since.
    pub fn is_retyped<D: Dialect>(&self, binding: &Binding, field: usize) -> bool {
        self.columns.get(&binding.column(field).name) != Some(&Self::type_of::<D>(binding, field))
    }

    /// Records the types and the key that the source has now.
    pub fn update<D: Dialect>(&mut self, binding: &Binding) {
        let column =
            |field| (binding.column(field).name.clone(), Self::type_of::<D>(binding, field));
        self.columns.extend(binding.fields().map(column));
        self.key = Self::key_of(binding);
    }

    /// A type that cannot be created is no obstacle in a table that has the column.
    fn type_of<D: Dialect>(binding: &Binding, field: usize) -> String {
        D::column_type(&binding.source.columns[field]).unwrap_or_default()
    }

    /// Makes these columns' types, and the key, differ from any that a source could send.
    pub fn forget(&mut self, columns: &[String]) {
        let types = self.columns.iter_mut().filter(|(name, _)| columns.contains(name));
        types.for_each(|(_, ty)| ty.clear());
        self.key = vec![String::new()];
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        let ty = self.columns.remove(old);
        self.columns.extend(ty.map(|ty| (new.to_owned(), ty)));
        self.key.iter_mut().filter(|name| *name == old).for_each(|name| new.clone_into(name));
    }
}

pub(crate) fn create_table<D: Dialect>(name: &TableName, source: &Table) -> Result<String> {
    let end = source.storage.name_of(Stamp::ValidTo);
    let end = end.filter(|_| !D::UPDATES_BY_SUBQUERY && !source.key.is_empty());
    let live_index = end.map(|end| join(source.key_names().chain([end]).map(D::quote), ", "));
    let (source, mut parts) = (&source.as_defined(), Vec::new());
    for (position, column) in source.columns.iter().enumerate() {
        let is_key = source.key.contains(&position);
        let ty = D::type_within(source, position);
        let required = if is_key || !column.nullable { " NOT NULL" } else { "" };
        parts.push(column_definition::<D>(column, ty)? + required);
    }
    if !source.key.is_empty() {
        parts.push(format!("PRIMARY KEY ({})", join(source.key_names().map(D::quote), ", ")));
    }
    parts.extend(live_index.map(|columns| format!("INDEX ({columns})")));
    Ok(format!("CREATE TABLE {} ({})", D::qualified(name), parts.join(", ")))
}

/// The column is nullable whatever the source says, since the rows that are there lack it.
pub(crate) fn add_column<D: Dialect>(
    name: &TableName,
    source: &Table,
    position: usize,
) -> Result<String> {
    let column = &source.columns[position];
    let is_key = source.key.contains(&position);
    let ty = if is_key { D::column_type(column) } else { D::type_within(source, position) };
    let definition = column_definition::<D>(column, ty)?;
    Ok(D::add_column(name, &definition))
}

fn column_definition<D: Dialect>(column: &Column, ty: Result<String>) -> Result<String> {
    let ty = ty.map_err(|error| error.at(format!("column {}", column.name)))?;
    Ok(format!("{} {ty}", D::quote(&column.name)))
}
