//! Table rules: the `[[rules]]` of a settings file.

mod bind;
mod read;

use std::sync::Arc;

use afterimage_model::{TableName, TableSelection};

use crate::cleaning::CleanRule;
use crate::diagnostic::File;
use crate::mapping::Operations;
use crate::names::Name;
use crate::syntax::tree::Expression;

/// The rules of both kinds, in the order in which they apply.
#[derive(Default)]
pub struct Rules {
    pub(crate) tables: Vec<Rule>,
    pub(crate) cleaning: Vec<CleanRule>,
}

pub(crate) struct Rule {
    pub file: Arc<File>,
    pub table: Name,
    /// Its keys and values as text, for the recipe's fingerprint.
    pub wording: String,
    filter: Option<Expression>,
    keep: Option<Vec<Name>>,
    drop: Vec<Name>,
    mask: Vec<(Name, Expression)>,
    compute: Vec<(Name, Expression)>,
    rename: Vec<(Name, Name)>,
    key: Option<Vec<Name>>,
    to_schema: Option<Name>,
    to_table: Option<Name>,
    pub operations: Operations,
}

impl Rules {
    pub(crate) fn conceal(&self, table: &TableName) -> bool {
        self.tables.iter().any(|rule| rule.conceals() && rule.matches(table))
    }

    pub(crate) fn filter(&self, table: &TableName) -> bool {
        self.tables.iter().any(|rule| rule.filter.is_some() && rule.matches(table))
    }

    pub(crate) fn hides_a_column_like(&self, column: &str) -> bool {
        let masked = self.tables.iter().flat_map(|rule| &rule.mask).map(|(name, _)| name);
        masked.chain(self.tables.iter().flat_map(|rule| &rule.drop)).any(|name| name.is(column))
    }

    pub(crate) fn rename(&self, name: &TableName) -> TableName {
        let matching = self.tables.iter().filter(|rule| rule.matches(name));
        matching.fold(name.clone(), |name, rule| rule.rename(&name))
    }
}

impl Rule {
    fn rename(&self, name: &TableName) -> TableName {
        let schema = self.to_schema.as_ref().map_or(&name.schema, |it| &it.text);
        let pattern = self.to_table.as_ref().map_or("*", |it| &it.text);
        TableName::new(schema, pattern.replace('*', &name.table))
    }

    pub fn matches(&self, name: &TableName) -> bool {
        TableSelection::new([&self.table.text]).includes(name)
    }

    /// Whether it keeps any of the source's columns or rows from the target.
    pub fn hides_values(&self) -> bool {
        self.conceals() || self.filter.is_some() || !self.operations.ignored.is_empty()
    }

    pub fn reshapes(&self) -> bool {
        let moves = self.to_schema.is_some() || self.to_table.is_some();
        self.conceals() || moves || !self.compute.is_empty() || !self.rename.is_empty()
    }

    pub fn conceals(&self) -> bool {
        self.keep.is_some() || !self.drop.is_empty() || !self.mask.is_empty()
    }
}
