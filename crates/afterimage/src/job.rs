//! What a command line asks for: its settings, rules and script, and its two endpoints.

use std::path::Path;
use std::sync::Arc;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::reload::OpenMailbox;
use afterimage_engine::{
    Bound, Checkpoint, Endpoints, ON_MISSING_ROW, Options, PARTIAL_ROWS, PartialRows, Source,
    TableReader, Target,
};
use afterimage_formats::sqdata::settings::REPLACE_ARRAYS;
use afterimage_model::{Error, Mode, Result, Table, TableName, TableSelection, Topic, Transform};
use afterimage_rows::{Completion, Config, RowStoreTarget, STORE, StartRules};
use afterimage_script::settings::{OUTPUT_SCHEMA, SCRIPT};
use afterimage_script::{Recipe, Rules, Script, Survey};
use afterimage_settings::{Setting, Settings};
use clap::ArgMatches;

use crate::formats::{Formats, read_schemas};
use crate::script_folder::ScriptFolder;
use crate::settings::{self, SOURCE, TARGET};
use crate::source_catalog::DatabaseCatalog;
use crate::target_tables::TargetCatalog;
use crate::{connectors, target_name};

pub struct Job {
    /// With those that the script adds.
    pub settings: Settings,
    pub options: Options,
    pub formats: Formats,
    /// The rules and the script, if there are any.
    recipe: Option<Arc<Recipe>>,
    reads_feed: bool,
    topics: Vec<(Option<String>, Topic)>,
    needs_whole_rows: Option<&'static str>,
}

impl Job {
    /// It connects to nothing.
    pub fn read(matches: &ArgMatches) -> Result<Self> {
        Self::read_without_schemas(matches)?.with_schemas()
    }

    /// For a command that may find that it has no message to read or write.
    pub fn read_without_schemas(matches: &ArgMatches) -> Result<Self> {
        Self::with_rules(matches, settings::gather(matches)?, false)
    }

    /// For a command that may have no SOURCE, and has found that the pipeline's is a feed.
    pub fn read_for_feed(matches: &ArgMatches) -> Result<Self> {
        Self::with_rules(matches, settings::gather(matches)?, true)?.with_schemas()
    }

    /// Reads the `--schema` files.
    pub fn with_schemas(self) -> Result<Self> {
        Ok(Self { formats: self.formats.with_schemas()?, ..self })
    }

    /// For a command that only prints, so that a script's datastores need no address.
    pub fn read_without_target(matches: &ArgMatches) -> Result<Self> {
        let mut settings = settings::gather(matches)?;
        settings.add_unless_given(TARGET.key, "-")?;
        Self::with_rules(matches, settings, false)
    }

    pub fn without_rules(settings: Settings) -> Result<Self> {
        Self::of_endpoints(settings)?.with_schemas()
    }

    /// For a look at an endpoint, with neither rules nor schemas.
    pub fn of_endpoints(settings: Settings) -> Result<Self> {
        let (options, formats) = (Options::new(&settings)?, Formats::new(&settings, None)?);
        Ok(Self {
            reads_feed: reads_feed(&settings),
            settings,
            options,
            formats,
            recipe: None,
            topics: Vec::new(),
            needs_whole_rows: None,
        })
    }

    fn with_rules(matches: &ArgMatches, mut settings: Settings, is_feed: bool) -> Result<Self> {
        let mut rules = Rules::default();
        for (path, text) in settings::config_files(matches)? {
            rules.add_toml(path, &text, &|name| std::env::var(name).ok())?;
        }
        let script = settings.is_given(&SCRIPT).then(|| script(&mut settings)).transpose()?;
        target_name::imply_csv(&mut settings)?;
        if !rules.has_log() && can_replace_arrays(&settings, script.as_ref()) {
            settings.add_unless_given(REPLACE_ARRAYS.key, "true")?;
        }
        let topics = script.as_ref().map(Script::topics).unwrap_or_default();
        let described = script.as_ref().and_then(Script::schemas).cloned();
        let output_schema = read_schemas(&settings, &OUTPUT_SCHEMA)?;
        let mut recipe = Recipe::new(&settings, rules, script, &output_schema)?;
        let mut options = Options::new(&settings)?;
        let reads_feed = is_feed || reads_feed(&settings);
        let cleaning =
            recipe.as_mut().filter(|_| reads_feed).and_then(|it| it.for_feed(&options.tables));
        let recipe = recipe.map(Arc::new);
        options.parks_content = !recipe.as_deref().is_some_and(Recipe::hides_values);
        let mut formats = Formats::new(&settings, cleaning)?.described_by(described);
        if reads_feed {
            formats.take_types_from(TargetCatalog::new(&settings, recipe.clone()));
        }
        Ok(Self { settings, options, formats, recipe, reads_feed, topics, needs_whole_rows: None })
    }

    pub fn has_rules(&self) -> bool {
        self.recipe.is_some()
    }

    /// It changes when the rules or the script are edited.
    pub fn rules_fingerprint(&self) -> Option<&str> {
        self.recipe.as_deref().map(Recipe::fingerprint)
    }

    /// The source and the target.
    pub fn endpoints(&self) -> Result<[Endpoint<'_>; 2]> {
        Ok([self.endpoint(&SOURCE)?, self.endpoint(&TARGET)?])
    }

    pub fn endpoint(&self, setting: &Setting) -> Result<Endpoint<'_>> {
        let Self { settings, options, formats: codec, topics, .. } = self;
        let address = settings.text(setting);
        if address.is_empty() {
            return Err(Error::usage(format!("{} is missing", setting.placeholder()))
                .fix(format!("give it as an argument, or as {} in --config", setting.key)));
        }
        let connector = connectors::find(address)?;
        let capabilities = connector.capabilities(address)?;
        Ok(Endpoint { connector, address, capabilities, settings, options, codec, topics })
    }

    /// Finds the mistakes that neither end would see by itself, or only after changing something.
    pub fn check_endpoints(&self) -> Result<()> {
        let [source, target] = self.endpoints()?;
        // A reload would clear the source's own tables, and a folder would grow with each run.
        if self.has_one_connector()? && source.connector.overlaps(source.address, target.address)? {
            return Err(Error::usage("SOURCE and TARGET are the same, or overlap")
                .fix("name another target"));
        }
        let encoder = target.capabilities.framing.map(|it| self.formats.encoder(it)).transpose()?;
        target_name::check(&source, &target, self.formats.has_registry())?;
        self.check_modes(&target, encoder.is_some_and(|it| it.is_log()))?;
        self.row_store()?;
        source.connector.require_source(&source)
    }

    /// The mode of each rule that has one, with where it is written.
    fn modes(&self) -> impl Iterator<Item = (Mode, String)> {
        self.recipe.iter().flat_map(|recipe| recipe.modes())
    }

    fn check_modes(&self, target: &Endpoint, is_log: bool) -> Result<()> {
        let is_kept = |mode| {
            target.capabilities.is_database || mode == Mode::Mirror || (mode == Mode::Log && is_log)
        };
        let Some((mode, place)) = self.modes().find(|(mode, _)| !is_kept(*mode)) else {
            return Ok(());
        };
        Err(Error::usage(format!("{place}: the mode {mode} needs a database as the target"))
            .fix("leave the mode out, since this target keeps every change anyway"))
    }

    /// What stands between the writer and the target, if anything does.
    pub fn row_store(&self) -> Result<Option<Config>> {
        Config::of(&self.endpoint(&TARGET)?, self.completion())
    }

    /// For a feed with `partial_rows=complete`.
    pub fn completion(&self) -> Option<Completion> {
        let completes = self.settings.choice::<PartialRows>(&PARTIAL_ROWS) == PartialRows::Complete;
        if !completes || !self.reads_feed {
            return None;
        }
        let Options { reload, accept_gap, .. } = self.options.clone();
        let rules = self.recipe.clone().map(|recipe| -> StartRules {
            Arc::new(move |state, is_spent| {
                recipe.start(state, reload.as_ref().filter(|_| !is_spent), accept_gap && !is_spent)
            })
        });
        let missing_row = self.settings.choice(&ON_MISSING_ROW);
        Some(Completion {
            rules,
            rules_fingerprint: self.rules_fingerprint().unwrap_or_default().to_owned(),
            missing_row,
            starts_at_head: self.options.from == Bound::Earliest,
        })
    }

    /// Whether the source and the target are of one kind.
    pub fn has_one_connector(&self) -> Result<bool> {
        let [source, target] = self.endpoints()?.map(|end| end.connector.descriptor().name);
        Ok(source == target)
    }

    /// Reads either end's rows, with values as a load would give them to the target.
    pub fn reader(&self, end: &Setting) -> Result<Box<dyn TableReader>> {
        let (end, target) = (self.endpoint(end)?, self.endpoint(&TARGET)?);
        end.connector.reader(&end, Some(target.connector.descriptor().name))
    }

    /// For a source that is a database, and a target of the connector that `destination` names.
    pub fn source_catalog(&self, destination: &'static str) -> DatabaseCatalog {
        DatabaseCatalog::new(&self.settings, &self.options.tables, self.recipe.clone(), destination)
    }

    /// Checks the rules and script against a database's tables, changing nothing there.
    pub fn bind_rules(&mut self) -> Result<()> {
        if self.has_rules() && self.endpoint(&SOURCE)?.capabilities.is_database {
            self.target_tables()?;
        }
        Ok(())
    }

    /// The source's tables as the target gets them.
    pub fn target_tables(&mut self) -> Result<Vec<Arc<Table>>> {
        let source = self.endpoint(&SOURCE)?;
        let tables = source.connector.tables(&source, &self.options.tables)?;
        if let Some(recipe) =
            self.recipe.as_ref().filter(|it| it.check_rules_match(&tables).is_err())
        {
            recipe.check_rules_match(
                &source.connector.tables(&source, &TableSelection::default())?,
            )?;
        }
        let Some(recipe) = self.recipe.as_mut().and_then(Arc::get_mut) else { return Ok(tables) };
        let Survey { selected, tables, needs_whole_rows } =
            recipe.survey(&tables, self.options.tables.is_everything())?;
        if let Some(selected) = selected {
            self.options.tables = TableSelection::new(selected.iter().map(ToString::to_string));
        }
        self.needs_whole_rows = needs_whole_rows;
        Ok(tables)
    }
}

impl Endpoints for Job {
    fn source(&self) -> Result<Box<dyn Source>> {
        self.endpoint(&SOURCE).and_then(|source| source.connector.source(&source))
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        let at = self.endpoint(&TARGET)?;
        let (config, mut target) = (self.row_store()?, at.connector.target(&at)?);
        let has_catalog = self.endpoint(&SOURCE).is_ok_and(|it| it.capabilities.is_database);
        if let Some(target) = target.schema_target().filter(|_| has_catalog) {
            target.attach(Box::new(self.source_catalog(at.connector.descriptor().name)));
        }
        Ok(match config {
            Some(config) => Box::new(RowStoreTarget::new(target, config)),
            None => target,
        })
    }

    fn transform(
        &self,
        state: Option<&str>,
        options: &Options,
    ) -> Result<Option<Box<dyn Transform>>> {
        let Options { reload, accept_gap, .. } = options;
        self.recipe.as_ref().map(|it| it.start(state, reload.as_ref(), *accept_gap)).transpose()
    }

    fn has_memory(&self) -> bool {
        self.recipe.as_ref().is_some_and(|recipe| recipe.has_memory())
    }

    fn needs_total_order(&self) -> bool {
        self.has_memory() || self.modes().any(|(mode, _)| mode.keeps_every_change())
    }

    fn needs_whole_rows(&self) -> Option<&'static str> {
        self.needs_whole_rows
    }

    fn mailbox(&self) -> Result<Option<OpenMailbox>> {
        let [source, target] = self.endpoints()?;
        if source.capabilities.is_database { target.connector.mailbox(&target) } else { Ok(None) }
    }

    fn carried_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<TableName>> {
        let tables = self.reader(&SOURCE)?.replicated_tables(checkpoint)?;
        Ok(tables.into_iter().map(|(name, _)| name).collect())
    }
}

/// A SOURCE that is missing or wrong is reported when it is needed.
fn reads_feed(settings: &Settings) -> bool {
    let address = settings.text(&SOURCE);
    let capabilities = connectors::find(address).and_then(|it| it.capabilities(address));
    capabilities.is_ok_and(|it| it.framing.is_some())
}

/// Whether a record's child rows can be deleted by their parent's key, and would otherwise be left to
/// its before image, which may not be what the target has.
fn can_replace_arrays(settings: &Settings, script: Option<&Script>) -> bool {
    let address = settings.text(&TARGET);
    let target = connectors::find(address).and_then(|it| it.capabilities(address));
    let has_store = settings.choice::<PartialRows>(&PARTIAL_ROWS) == PartialRows::Complete
        && !settings.text(&STORE).is_empty();
    match script {
        Some(script) if script.keeps_a_history() => false,
        // The store gives such a script the old record that the target has.
        Some(script) if script.reads_whole_records() && has_store => false,
        _ => has_store || target.is_ok_and(|it| it.is_database),
    }
}

fn script(settings: &mut Settings) -> Result<Script> {
    let name = settings.text(&SCRIPT).to_owned();
    let content = std::fs::read(&name)
        .map_err(|error| Error::usage(format!("cannot read --script {name}: {error}")))?;
    let folder = Path::new(&name).parent().unwrap_or(Path::new(""));
    let mut target = settings.is_given(&TARGET).then(|| settings.text(&TARGET).to_owned());
    let script = Script::load(&name, &content, settings, &mut target, &ScriptFolder(folder))?;
    target.iter().try_for_each(|target| settings.add(TARGET.key, target))?;
    Ok(script)
}
