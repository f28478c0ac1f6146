//! Chooses when to report the rules and settings that have matched nothing of a feed.
//!
//! A feed's tables cannot be listed, so the report waits until a fair part of the feed has been
//! seen, or until the run ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_model::TableName;

use crate::Recipe;

const MOST_CHANGES: u64 = 10_000;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Notices {
    /// `None` once there is nothing more to report.
    recipe: Option<Arc<Recipe>>,
    changes: u64,
    first_change_at: Option<Instant>,
    /// The first table that the script has no description of.
    passed_over: Option<TableName>,
    has_described: bool,
}

impl Notices {
    pub fn new(recipe: Arc<Recipe>) -> Self {
        Self {
            recipe: Some(recipe),
            changes: 0,
            first_change_at: None,
            passed_over: None,
            has_described: false,
        }
    }

    pub fn count_change(&mut self) {
        self.changes += 1;
        self.first_change_at.get_or_insert_with(Instant::now);
    }

    /// Notes whether the script has a description of a change's table.
    pub fn note_description(&mut self, table: &TableName, is_described: bool) {
        self.has_described |= is_described;
        if !is_described {
            self.passed_over.get_or_insert_with(|| table.clone());
        }
    }

    fn give(&self, recipe: &Recipe) {
        recipe.warn_of_unmatched();
        if let Some(table) = self.passed_over.as_ref().filter(|_| !self.has_described) {
            tracing::warn!("the script has sent nothing so far: it has no description of {table}");
        }
    }

    pub fn give_if_due(&mut self) {
        let has_waited = || self.first_change_at.is_some_and(|it| it.elapsed() >= LONGEST_WAIT);
        if let Some(recipe) = self.recipe.take_if(|_| self.changes >= MOST_CHANGES || has_waited())
        {
            self.give(&recipe);
        }
    }

    /// For a run that stops at an error, before it has seen the rest of the feed.
    pub fn cancel(&mut self) {
        self.recipe = None;
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        if let Some(recipe) = self.recipe.as_ref().filter(|_| self.changes > 0) {
            self.give(recipe);
        }
    }
}
