//! Reads a feed's tables again: for `--reload`, or because a change came out of order.
//!
//! A table is cleared just before its first change, and all that is read again is one transaction at
//! the target. So a reload that is cut short has done nothing.

use std::collections::{BTreeSet, HashSet};

use afterimage_engine::{KeyFamily, Start, Update, Updates, to_json};
use afterimage_model::{Error, Result, TableName, TableSelection};
use serde::{Deserialize, Serialize};

use crate::OWNER;

/// By the table, as JSON.
const DISORDERS: KeyFamily<Disorder> = KeyFamily::new(OWNER, "out_of_order/");

/// A change that was left out, since a later one had been applied.
#[derive(Serialize, Deserialize)]
pub(crate) struct Disorder {
    pub table: (String, String),
    pub place: String,
    /// The feed has loaded or cleared the table, so reading it again gives all of its rows.
    pub is_repairable: bool,
}

impl Disorder {
    pub fn record(&self) -> Update {
        DISORDERS.set(&to_json(&self.table), self)
    }

    fn table_name(&self) -> TableName {
        TableName { schema: self.table.0.clone(), table: self.table.1.clone() }
    }

    fn describe(&self) -> String {
        let (place, table) = (&self.place, self.table_name());
        format!("{place}: a change of {table} came after a later one on another partition")
    }

    fn error(&self) -> Error {
        Error::gap(self.describe()).fix(format!(
            "--reload {} clears the table and reads it again in order, which needs the feed to have \
             all of its rows; --accept-gap goes on without that \
             change; a longer order.wait.ms makes this rarer",
            self.table_name()
        ))
    }
}

/// Decides what is done about the changes that were left out. Returns the tables to repair unasked.
pub(crate) fn settle_disorders(
    start: &Start,
    updates: &mut Updates,
) -> Result<BTreeSet<TableName>> {
    let (options, mut tables) = (&start.options, BTreeSet::new());
    let may_repair =
        options.reloads_on_doubt && options.reload.is_none() && start.target.is_database;
    for (id, disorder) in start.checkpoint.read_all(&DISORDERS)? {
        updates.extend([DISORDERS.delete(id)]);
        if options.reload.as_ref().is_some_and(|it| it.includes(&disorder.table_name())) {
            continue;
        } else if options.accept_gap {
            tracing::warn!("{}; going on without it, as --accept-gap allows", disorder.describe());
        } else if may_repair && disorder.is_repairable {
            tracing::warn!("{}; clearing and reading the table again", disorder.describe());
            tables.insert(disorder.table_name());
        } else {
            return Err(disorder.error());
        }
    }
    Ok(tables)
}

pub(crate) struct Reload {
    selection: TableSelection,
    cleared: HashSet<TableName>,
}

impl Reload {
    pub fn new(selection: TableSelection) -> Self {
        Self { selection, cleared: HashSet::new() }
    }

    pub fn includes(&self, table: &TableName) -> bool {
        self.selection.includes(table)
    }

    /// None if it is of every table.
    pub fn patterns(&self) -> Vec<String> {
        self.selection.patterns()
    }

    /// True once for each table that is reloaded.
    pub fn must_clear(&mut self, table: &TableName) -> bool {
        !self.cleared.contains(table) && self.includes(table) && self.cleared.insert(table.clone())
    }

    pub fn finish(self) -> Result<()> {
        match self.selection.unmatched(self.cleared.iter()) {
            Some(pattern) => {
                Err(Error::new(format!("--reload {pattern} matched no table in the input"))
                    .fix("name the table as the feed does, before any rule renames it"))
            }
            None if self.cleared.is_empty() => {
                tracing::warn!(
                    "--reload found no change to read again; --from names an earlier start"
                );
                Ok(())
            }
            None => Ok(()),
        }
    }
}
