//! Withholds a new table that looks like a copy of one whose columns a rule hides.
//!
//! A swap leaves the old table under a new name, and a detached partition is a table of its own. No
//! rule names either. Stopping for them would stop every other table, so they are only not sent.

use std::collections::BTreeSet;

use afterimage_model::{Error, Result, Table, TableName, TableSelection};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::Recipe;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Copies {
    /// The column names of each table that a rule has concealed, even if it has gone since.
    originals: Vec<(TableName, Vec<String>)>,
    withheld: BTreeSet<TableName>,
    /// The originals that the user has asked to reload, whatever their columns are now.
    #[serde(skip)]
    reloaded: BTreeSet<TableName>,
}

impl Copies {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A table is sent once it is reloaded by name, or with a rule that conceals it.
    pub fn resume(mut self, recipe: &Recipe, reload: Option<&TableSelection>) -> Self {
        self.withheld.retain(|table| {
            !reload.is_some_and(|reload| {
                reload.names(table) || (reload.includes(table) && recipe.rules.conceal(table))
            })
        });
        let originals = self.originals.iter().map(|(table, _)| table.clone());
        self.reloaded =
            originals.filter(|table| reload.is_some_and(|it| it.includes(table))).collect();
        self.withheld.iter().for_each(warn_of);
        self
    }

    pub fn is_withheld(&self, table: &TableName) -> bool {
        self.withheld.contains(table)
    }

    /// A copy that takes its original's place may have renamed a hidden column, and given the name
    /// to a new one. Only the order of the columns shows that.
    pub fn check_replacement(&self, plan: &Plan) -> Result<()> {
        let (source, table) = (&plan.source, &plan.source.name);
        let Some((_, original)) =
            self.originals.iter().find(|(name, _)| name == table && !self.reloaded.contains(name))
        else {
            return Ok(());
        };
        let hidden = Vec::from_iter(plan.hidden_columns().map(|it| it.name.to_lowercase()));
        for (column, was) in source.columns.iter().zip(original) {
            let is = &column.name.to_lowercase();
            if column.id.is_some()
                && hidden.contains(was)
                && !hidden.contains(is)
                && !original.contains(is)
            {
                let name = &column.name;
                return Err(Error::new(format!(
                    "{table} was rebuilt with {name} in the place of {was}, which a rule hides"
                ))
                .fix(format!(
                    "hide {name} too if it has those values, then use --reload {table}"
                )));
            }
        }
        Ok(())
    }

    /// Returns whether the checkpoint has changed, as the next two do.
    pub fn note_original(&mut self, table: &Table) -> bool {
        self.reloaded.remove(&table.name);
        let original = (table.name.clone(), column_names(table));
        if self.originals.contains(&original) {
            return false;
        }
        self.originals.retain(|(name, _)| *name != table.name);
        self.originals.push(original);
        true
    }

    /// A copy has a column of a hidden name, and most of the columns of an original.
    pub fn withhold_if_copy(&mut self, recipe: &Recipe, table: &Table) -> bool {
        let columns = column_names(table);
        let is_copy_of = |(_, original): &(_, Vec<String>)| {
            let shared = Vec::from_iter(original.iter().filter(|name| columns.contains(name)));
            shared.len() * 2 > original.len()
                && shared.iter().any(|name| recipe.rules.hides_a_column_like(name))
        };
        let is_copy = recipe.script.is_none()
            && !recipe.rules.conceal(&table.name)
            && self.originals.iter().any(is_copy_of);
        let is_news = is_copy && self.withheld.insert(table.name.clone());
        if is_news {
            warn_of(&table.name);
        }
        is_news
    }

    pub fn forget(&mut self, table: &TableName) -> bool {
        self.withheld.remove(table)
    }

    pub fn rename(&mut self, old: &TableName, new: &TableName) {
        if self.withheld.remove(old) {
            self.withheld.insert(new.clone());
        }
    }
}

fn column_names(table: &Table) -> Vec<String> {
    table.columns.iter().map(|column| column.name.to_lowercase()).collect()
}

fn warn_of(table: &TableName) {
    tracing::warn!(
        "{table} is not sent, as it looks like a copy of a table whose columns a rule hides; to \
         send it, give it a rule if it needs one, and use --reload {table}"
    );
}
