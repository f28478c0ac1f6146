//! Table rules: the `[[rules]]` of a settings file.

mod bind;
mod read;

use std::sync::Arc;

use afterimage_model::{Mode, TableName, TableSelection};

use crate::cleaning::CleanRule;
use crate::diagnostic::{File, Span};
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
    /// With where it is written. Each rule that has one makes a table of its own.
    pub mode: Option<(Mode, Span)>,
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
    /// Whether any of them has the mode `log`.
    pub fn has_log(&self) -> bool {
        self.tables.iter().any(|rule| matches!(rule.mode, Some((Mode::Log, _))))
    }

    /// For each table that is made of `table`, the positions of the rules that make it: those with no
    /// mode, and one of the others.
    pub(crate) fn chains(&self, table: &TableName) -> Vec<Vec<usize>> {
        let matching = (0..self.tables.len()).filter(|&at| self.tables[at].matches(table));
        let matching = Vec::from_iter(matching);
        let has_mode = |at: &usize| self.tables[*at].mode.is_some();
        let chain =
            |own| matching.iter().copied().filter(|at| *at == own || !has_mode(at)).collect();
        let chains = Vec::from_iter(matching.iter().copied().filter(has_mode).map(chain));
        if chains.is_empty() { vec![matching] } else { chains }
    }

    /// The name of each table that is made of `table`.
    pub(crate) fn names_of(&self, table: &TableName) -> Vec<TableName> {
        let rename = |name: TableName, at: usize| self.tables[at].rename(&name);
        let name = |chain: Vec<usize>| chain.into_iter().fold(table.clone(), rename);
        self.chains(table).into_iter().map(name).collect()
    }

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
        let has_stamps = self.mode.is_some_and(|(mode, _)| mode != Mode::Mirror);
        self.conceals()
            || moves
            || has_stamps
            || !self.compute.is_empty()
            || !self.rename.is_empty()
    }

    pub fn only_renames(&self) -> bool {
        !self.conceals()
            && self.filter.is_none()
            && self.compute.is_empty()
            && self.key.is_none()
            && self.mode.is_none()
            && self.operations == Operations::default()
    }

    pub fn conceals(&self) -> bool {
        self.keep.is_some() || !self.drop.is_empty() || !self.mask.is_empty()
    }
}
