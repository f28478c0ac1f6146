//! Reads the files of rules, script and output schema, and checks them against the source.

use std::io;
use std::path::Path;
use std::sync::Arc;

use afterimage_engine::Options;
use afterimage_model::{Error, Result, Table, TableSelection, Topic};
use afterimage_script::settings::{OUTPUT_SCHEMA, SCRIPT};
use afterimage_script::{Recipe, Rules, Script, Survey};
use afterimage_settings::Settings;
use clap::ArgMatches;

use crate::definitions;
use crate::endpoint::Endpoint;
use crate::settings::{self, SOURCE, TARGET};

/// What a command line asks for, once its script has had its say.
pub struct Job {
    pub settings: Settings,
    pub options: Options,
    pub reshaping: Reshaping,
}

#[derive(Default)]
pub struct Reshaping {
    pub recipe: Option<Arc<Recipe>>,
    /// A script's topics, each with the table that goes there, or with none for every table.
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    pub topics: Vec<(Option<String>, Topic)>,
    pub needs_whole_rows: Option<&'static str>,
}

impl Job {
    /// It connects to nothing.
    pub fn read(matches: &ArgMatches) -> Result<Self> {
        Self::new(matches, settings::gather(matches)?)
    }

    /// For a command that only prints, so that a script's datastores need no address.
    pub fn read_without_target(matches: &ArgMatches) -> Result<Self> {
        let mut settings = settings::gather(matches)?;
        settings.add_unless_given(TARGET.key, "-")?;
        Self::new(matches, settings)
    }

    /// For `check`, which goes on when the rules or the script cannot be read.
    pub fn read_without_rules(matches: &ArgMatches) -> Result<Self> {
        let settings = settings::gather(matches)?;
        Ok(Self { options: Options::new(&settings)?, settings, reshaping: Reshaping::default() })
    }

    fn new(matches: &ArgMatches, mut settings: Settings) -> Result<Self> {
        let mut rules = Rules::default();
        for (path, text) in settings::config_files(matches)? {
            rules.add_toml(path, &text, &|name| std::env::var(name).ok())?;
        }
        let script = settings.is_given(&SCRIPT).then(|| script(&mut settings)).transpose()?;
        let topics = script.as_ref().map(Script::topics).unwrap_or_default();
        let output_schema = definitions::in_files(&settings, &OUTPUT_SCHEMA)?;
        let recipe = Recipe::new(&settings, rules, script, &output_schema)?.map(Arc::new);
        let mut options = Options::new(&settings)?;
        // A raw message would keep what the rules hide, and be replayed without them.
        options.parks_messages &= recipe.is_none();
        Ok(Self {
            settings,
            options,
            reshaping: Reshaping { recipe, topics, needs_whole_rows: None },
        })
    }

    /// Checks the rules and script against a database's tables, changing nothing there.
    pub fn survey_if_reshaped(&mut self) -> Result<()> {
        if self.reshaping.recipe.is_some()
            && Endpoint::from_setting(&self.settings, &SOURCE)?.is_database()
        {
            self.survey()?;
        }
        Ok(())
    }

    /// Returns the tables as the target gets them.
    pub fn survey(&mut self) -> Result<Vec<Arc<Table>>> {
        let Self { settings, options, reshaping } = self;
        let tables = definitions::at_source(settings, options)?;
        let Some(recipe) = reshaping.recipe.as_mut().and_then(Arc::get_mut) else {
            return Ok(tables);
        };
        if recipe.check_rules_match(&tables).is_err() {
            let everything = Options { tables: TableSelection::default(), ..options.clone() };
            recipe.check_rules_match(&definitions::at_source(settings, &everything)?)?;
        }
        let Survey { selected, tables, needs_whole_rows } =
            recipe.survey(&tables, options.tables.is_everything())?;
        if let Some(selected) = selected {
            options.tables = TableSelection::new(selected.iter().map(ToString::to_string));
        }
        reshaping.needs_whole_rows = needs_whole_rows;
        Ok(tables)
    }
}

fn script(settings: &mut Settings) -> Result<Script> {
    let name = settings.text(&SCRIPT).to_owned();
    let content = std::fs::read(&name)
        .map_err(|error| Error::usage(format!("cannot read --script {name}: {error}")))?;
    let folder = Path::new(&name).parent().unwrap_or(Path::new(""));
    let mut target = settings.is_given(&TARGET).then(|| settings.text(&TARGET).to_owned());
    let script = Script::load(&name, &content, settings, &mut target, &|path| read(folder, path))?;
    target.iter().try_for_each(|target| settings.add(TARGET.key, target))?;
    Ok(script)
}

/// A script that comes from another machine names files by the paths that they had there.
fn read(folder: &Path, path: &str) -> io::Result<Vec<u8>> {
    let file_name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let places = [folder.join(path), path.into(), folder.join(file_name)];
    std::fs::read(places.iter().find(|place| place.exists()).unwrap_or(&places[0]))
}
