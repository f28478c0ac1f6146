//! Chooses when to report the rules and settings that have matched nothing of a feed.
//!
//! A feed's tables cannot be listed, so the report waits until a fair part of the feed has been
//! seen, or until the run ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Recipe;

const MOST_CHANGES: u64 = 10_000;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Notices {
    /// `None` once there is nothing more to report.
    recipe: Option<Arc<Recipe>>,
    changes: u64,
    first_change_at: Option<Instant>,
}

impl Notices {
    pub fn new(recipe: Arc<Recipe>) -> Self {
        Self { recipe: Some(recipe), changes: 0, first_change_at: None }
    }

    pub fn count_change(&mut self) {
        self.changes += 1;
        self.first_change_at.get_or_insert_with(Instant::now);
    }

    pub fn give_if_due(&mut self) {
        let has_waited = || self.first_change_at.is_some_and(|it| it.elapsed() >= LONGEST_WAIT);
        if let Some(recipe) = self.recipe.take_if(|_| self.changes >= MOST_CHANGES || has_waited())
        {
            recipe.warn_of_unmatched();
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
            recipe.warn_of_unmatched();
        }
    }
}
