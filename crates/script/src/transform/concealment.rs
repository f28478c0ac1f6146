//! Guards against sending what a rule was meant to hide.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_model::{Column, ColumnId, Error, Result, Table, TableName, TableSelection};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::Recipe;

/// The source's tables of which a rule has masked or dropped something.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Concealed(BTreeSet<TableName>);

impl Concealed {
    /// Refuses to go on if no rule hides one of these tables any more, as when `--config` is
    /// forgotten. `consent` selects the tables for which the user has accepted that.
    pub fn resume(mut self, recipe: &Recipe, consent: Option<&TableSelection>) -> Result<Self> {
        self.0.retain(|table| !consent.is_some_and(|it| it.includes(table)));
        match self.0.iter().find(|table| !recipe.rules.conceal(table)) {
            Some(table) => Err(Error::new(format!(
                "a rule hid columns of {table}, and none does now"
            ))
            .fix(format!(
                "give its --config; to go on without, add --reload {table} or --accept-gap; if it \
                 was renamed, and its rule too, add --accept-gap"
            ))),
            None => Ok(self),
        }
    }

    /// Notes a table that is seen for the first time. Returns whether the checkpoint has changed.
    pub fn note_table(&mut self, recipe: &Recipe, table: &Table) -> bool {
        let (rules, name) = (&recipe.rules, &table.name);
        if rules.conceal(name) {
            return self.0.insert(name.clone());
        }
        // It may be a renamed table or a child, or the rule may misspell a feed's table.
        if let Some(column) = table.columns.iter().find(|it| rules.hides_a_column_like(&it.name)) {
            tracing::warn!("{name} has a column {}, which rules hide only elsewhere", column.name);
        } else if !recipe.is_surveyed && rules.tables.iter().any(|rule| rule.conceals()) {
            tracing::warn!("no rule masks or drops anything of {name}");
        }
        false
    }

    pub fn forget(&mut self, table: &TableName) {
        self.0.remove(table);
    }
}

/// For each of the source's tables, the id and name of each column that the rules have hidden.
/// Rules go by names, and this keeps a column hidden whatever it comes to be called.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "StoredHiddenColumns", into = "StoredHiddenColumns")]
pub(super) struct HiddenColumns(BTreeMap<TableName, Vec<(ColumnId, String)>>);

type StoredHiddenColumns = Vec<(TableName, Vec<(ColumnId, String)>)>;

impl From<StoredHiddenColumns> for HiddenColumns {
    fn from(stored: StoredHiddenColumns) -> Self {
        Self(stored.into_iter().collect())
    }
}

impl From<HiddenColumns> for StoredHiddenColumns {
    fn from(hidden: HiddenColumns) -> Self {
        hidden.0.into_iter().collect()
    }
}

impl HiddenColumns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A reload that the user asks for sends a table as the rules now say.
    pub fn resume(mut self, reload: Option<&TableSelection>) -> Self {
        self.0.retain(|table, _| !reload.is_some_and(|it| it.includes(table)));
        self
    }

    /// Records what a plan hides, and returns whether that is news. It fails if the plan would
    /// send something that is meant to be hidden.
    pub fn follow(&mut self, recipe: &Recipe, plan: &Plan) -> Result<bool> {
        let (table, hidden) = (&plan.source.name, Vec::from_iter(plan.hidden_columns()));
        let known = self.0.get(table).map_or(&[][..], Vec::as_slice);
        // The rules were then written for another version of the table, and have not let it go.
        let is_outdated =
            !plan.missing.is_empty() || (recipe.is_surveyed && !recipe.surveyed.contains(table));
        for column in plan.source.columns.iter().filter(|column| !hidden.contains(column)) {
            check_embedded(recipe, table, column)?;
            let name = &column.name;
            if let Some((_, was)) = known.iter().find(|(id, _)| Some(*id) == column.id)
                && (was != name || is_outdated)
            {
                return Err(Error::new(format!(
                    "a rule hid the column {was} of {table}, which would now be sent under its old or \
                     its new name"
                ))
                .fix(format!("have the rule name it as it is now, then use --reload {table}")));
            }
        }
        let hidden = Vec::from_iter(hidden.iter().filter_map(|it| Some((it.id?, it.name.clone()))));
        if hidden == known {
            return Ok(false);
        }
        self.0.insert(table.clone(), hidden);
        Ok(true)
    }

    pub fn rename(&mut self, old: &TableName, new: &TableName) {
        let columns = self.0.remove(old);
        self.0.extend(columns.map(|columns| (new.clone(), columns)));
    }

    /// Returns whether anything was known of the table.
    pub fn forget(&mut self, table: &TableName) -> bool {
        self.0.remove(table).is_some()
    }
}

fn check_embedded(recipe: &Recipe, table: &TableName, column: &Column) -> Result<()> {
    let Some(other) = column.embeds.iter().find(|it| recipe.rules.conceal(it)) else {
        return Ok(());
    };
    let name = &column.name;
    Err(Error::new(format!(
        "the column {name} of {table} holds whole rows of {other}, of which a rule hides columns"
    ))
    .fix(format!("drop or mask {name} with a rule, or leave {table} out with --tables")))
}

/// A rename may come as a drop, and then a load under the new name. A rule for the old name would
/// not hide that table's columns, so the drop is refused.
pub(super) fn check_drop(recipe: &Recipe, table: &TableName) -> Result<()> {
    let mut rules = recipe.rules.tables.iter();
    if rules.any(|it| it.conceals() && it.matches(table) && !it.table.text.contains('*')) {
        return Err(Error::new(format!(
            "{table} is dropped or renamed, and a rule hides its columns"
        ))
        .fix("give the rule the new name or remove it, then run with --accept-gap"));
    }
    Ok(())
}
