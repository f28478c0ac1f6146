//! Guards against sending what a rule was meant to hide.

use std::collections::BTreeSet;

use afterimage_model::{Error, Result, Table, TableName, TableSelection};
use serde::{Deserialize, Serialize};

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
                "give its --config; to go on without, add --reload {table} or --accept-gap"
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
        } else if !recipe.is_surveyed && rules.0.iter().any(|rule| rule.conceals()) {
            tracing::warn!("no rule masks or drops anything of {name}");
        }
        false
    }
}

/// A source reports a rename as a drop, and then loads the table under its new name. A rule for the
/// old name would not hide that table's columns, so the drop is refused.
pub(super) fn check_drop(recipe: &Recipe, table: &TableName) -> Result<()> {
    let mut rules = recipe.rules.0.iter();
    if rules.any(|it| it.conceals() && it.matches(table) && !it.table.text.contains('*')) {
        return Err(Error::new(format!(
            "{table} is dropped or renamed, and a rule hides its columns"
        ))
        .fix("give the rule the new name or remove it, then run with --accept-gap"));
    }
    Ok(())
}
