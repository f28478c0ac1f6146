//! What a database target asks about the database that feeds it.

use std::sync::Arc;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::schema::{SchemaReader, SourceCatalog};
use afterimage_engine::{Checkpoint, Options, echo};
use afterimage_model::{ErrorKind, Result, TableName, TableSelection};
use afterimage_schema::Schema;
use afterimage_script::Recipe;
use afterimage_settings::Settings;

use crate::job::Job;
use crate::settings::SOURCE;

pub struct DatabaseCatalog {
    settings: Settings,
    selection: TableSelection,
    recipe: Option<Arc<Recipe>>,
    /// The name of the target's connector.
    destination: &'static str,
    reader: Option<Box<dyn SchemaReader>>,
}

impl DatabaseCatalog {
    pub fn new(
        settings: &Settings,
        selection: &TableSelection,
        recipe: Option<Arc<Recipe>>,
        destination: &'static str,
    ) -> Self {
        Self {
            settings: settings.clone(),
            selection: selection.clone(),
            recipe,
            destination,
            reader: None,
        }
    }

    /// A job that has the pipeline's endpoints, and not its rules.
    fn job(&self) -> Result<Job> {
        Job::of_endpoints(self.settings.clone())
    }

    fn connect(&self) -> Result<Box<dyn SchemaReader>> {
        let job = self.job()?;
        let source = job.endpoint(&SOURCE)?;
        source.connector.schema_reader(&source, Some(self.destination))
    }

    /// Each pipeline that writes to the source, with its checkpoint.
    fn writers(&self) -> Result<Vec<(String, Checkpoint)>> {
        let job = self.job()?;
        let source = job.endpoint(&SOURCE)?;
        let names = source
            .connector
            .target(&source)?
            .repairer()
            .map_or(Ok(Vec::new()), |it| it.pipelines())?;
        let read = |name: String| {
            let options = &Options { name: name.clone(), ..job.options.clone() };
            Ok((name, source.connector.target(&Endpoint { options, ..source })?.read_checkpoint()?))
        };
        names.into_iter().map(read).collect()
    }
}

impl SourceCatalog for DatabaseCatalog {
    fn schema(&mut self) -> Result<Schema> {
        let mut reader = self.reader.take().map_or_else(|| self.connect(), Ok)?;
        let schema = reader.read(&self.selection)?;
        self.reader = Some(reader);
        let Some(recipe) = &self.recipe else { return Ok(schema) };
        let mut rules = recipe.start(None, None, false)?;
        // The pipeline reports a table that the rules do not fit, when its changes come.
        schema.reshaped(|table| Ok(rules.lineage(&Arc::new(table)).unwrap_or_default()))
    }

    fn replicated_tables(&mut self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        self.job()?.reader(&SOURCE)?.replicated_tables(checkpoint)
    }

    fn opposed_pipelines(&mut self, checkpoint: &Checkpoint) -> Result<Vec<String>> {
        let writers = match self.writers() {
            // The source's account need not be able to read another pipeline's checkpoint.
            Err(error) if error.kind() == ErrorKind::Denied => Vec::new(),
            writers => writers?,
        };
        let mut names = Vec::new();
        for (name, theirs) in writers {
            names.extend(echo::is_opposed(checkpoint, &theirs)?.then_some(name));
        }
        Ok(names)
    }
}
