//! The target's own tables, as the definitions of CSV files that no `--schema` describes.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use afterimage_formats::csv::TargetTables;
use afterimage_model::{Result, Table, TableName};
use afterimage_script::Recipe;
use afterimage_settings::Settings;

use crate::job::Job;
use crate::settings::TARGET;

/// It connects only when it is asked for a table.
pub struct TargetCatalog {
    settings: Settings,
    recipe: Option<Arc<Recipe>>,
    /// Each table is looked up once, before this run writes to it. Later the writer may hold a lock
    /// on it, and be waiting for the rows that need the answer.
    answers: Mutex<HashMap<TableName, Option<Arc<Table>>>>,
}

impl TargetCatalog {
    pub fn new(settings: &Settings, recipe: Option<Arc<Recipe>>) -> Self {
        Self { settings: settings.clone(), recipe, answers: Mutex::default() }
    }

    fn look_up(&self, name: &TableName) -> Result<Option<Table>> {
        let is_reshaped = self.recipe.as_ref().is_some_and(|recipe| recipe.reshapes(name));
        if is_reshaped || !self.settings.is_given(&TARGET) {
            return Ok(None);
        }
        let job = Job::of_endpoints(self.settings.clone())?;
        let at = job.endpoint(&TARGET)?;
        if !at.capabilities.is_database {
            return Ok(None);
        }
        at.connector.target(&at)?.repairer().map_or(Ok(None), |it| it.existing_table(name))
    }
}

impl TargetTables for TargetCatalog {
    fn find(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = answers.get(name) {
            return Ok(answer.clone());
        }
        let answer = self.look_up(name)?.map(Arc::new);
        answers.insert(name.clone(), answer.clone());
        Ok(answer)
    }
}

/// The settings may hold a password.
impl fmt::Debug for TargetCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TargetCatalog").finish_non_exhaustive()
    }
}
