//! Prepares the pipeline that carries the target's changes back to the source.
//!
//! It is an ordinary pipeline that was begun with `--load skip`. From then on the target keeps its
//! changes for it, whenever it is started.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use afterimage_engine::inspection::shell_line;
use afterimage_engine::schema::{SourceCatalog, reverse_name};
use afterimage_engine::{Endpoints, Load, Options, Pipeline, Report, Stop, to_json};
use afterimage_model::{Error, Lineage, Result, Table, TableName, TableSelection};
use clap::ArgMatches;
use tracing::warn;

use crate::commands::replicate;
use crate::inspectors;
use crate::job::Job;
use crate::settings::{self, SOURCE, TARGET};

/// The settings that the way back needs as much as the way there.
const KEPT_SETTINGS: [&str; 5] =
    ["postgres.replica_identity", "mysql.zero_dates", "text.nul", "timeout.seconds", "key"];

pub struct WayBack<'a> {
    job: &'a Job,
    /// Whether the source and the target were typed, so that printing them shows no secret.
    are_typed: [bool; 2],
}

/// A table at the target, and its names at the source.
struct Origin {
    table: TableName,
    source: TableName,
    /// Each column that has another name, with that name.
    renames: Vec<(String, String)>,
    /// Whether a change would find the source's table with no rule.
    is_found: bool,
}

impl<'a> WayBack<'a> {
    /// Fails if the rules lose something that the source needs.
    pub fn new(job: &'a Job, matches: &ArgMatches) -> Result<Self> {
        let are_typed = [&*SOURCE, &*TARGET].map(|it| matches.contains_id(it.key));
        let (own, checkpoint) = (reverse_name(&job.options.name), job.target()?.read_checkpoint()?);
        let mut catalog = job.source_catalog(job.endpoint(&TARGET)?.connector.descriptor().name);
        if let Some(other) =
            catalog.opposed_pipelines(&checkpoint)?.into_iter().find(|it| *it != own)
        {
            return Err(Error::usage(format!("the pipeline {other} is a way back already"))
                .fix("leave --reverse out and use that one, or remove it first"));
        }
        let way_back = Self { job, are_typed };
        way_back.lineages().map(|_| way_back)
    }

    fn lineages(&self) -> Result<Vec<(Arc<Table>, Lineage)>> {
        let (job, mut all) = (self.job, Vec::new());
        let checkpoint = job.target()?.read_checkpoint()?;
        let mut rules = job.transform(checkpoint.transform_state()?.as_deref(), &job.options)?;
        for source in job.reader(&SOURCE)?.tables(&job.options.tables)? {
            let Some(rules) = &mut rules else {
                all.push((source.clone(), afterimage_verify::unchanged(source)));
                continue;
            };
            let is_exact = |it: &Lineage| {
                let is_copied = |at| it.copies.contains(&Some(at));
                it.table.storage.is_plain()
                    && !it.is_historical
                    && it.copies.len() == source.columns.len()
                    && (0..source.columns.len()).all(is_copied)
            };
            let is_filtered = !rules.inputs(&source)?.of_filters.is_empty();
            match <[Lineage; 1]>::try_from(rules.lineage(&source)?) {
                Ok([only]) if is_exact(&only) && !is_filtered => all.push((source, only)),
                _ => {
                    return Err(Error::usage(format!(
                        "there is no way back for {}, as the rules do more than rename",
                        source.name
                    ))
                    .fix(
                        "leave --reverse out, and start a pipeline of your own with --load skip",
                    ));
                }
            }
        }
        Ok(all)
    }

    /// Returns the command that runs it.
    pub fn prepare(&self) -> Result<String> {
        let (job, name) = (self.job, reverse_name(&self.job.options.name));
        let mut options = vec!["--name".to_owned(), name.clone()];
        let all = job.reader(&TARGET)?.tables(&TableSelection::default())?;
        let origins = self.origins(&Vec::from_iter(all.iter().map(|it| &it.name)))?;
        if origins.len() < all.len() {
            let names = Vec::from_iter(origins.iter().map(|it| it.table.to_string()));
            options.extend(["--tables".to_owned(), names.join(",")]);
        }
        if let Some(rules) = rules(&origins) {
            let path = std::path::absolute(format!("{name}.toml"))
                .and_then(|path| fs::write(&path, rules).map(|()| path));
            let path = path.map_err(|error| {
                Error::new(format!("cannot write its rules to {name}.toml: {error}"))
                    .fix("run this in a folder that can be written")
            })?;
            options.extend(["--config".to_owned(), path.display().to_string()]);
        }
        for setting in settings::all()
            .iter()
            .filter(|it| KEPT_SETTINGS.contains(&it.key) && job.settings.is_given(it))
        {
            let values = job.settings.list(setting);
            options.extend(
                values
                    .iter()
                    .flat_map(|value| ["--set".to_owned(), format!("{}={value}", setting.key)]),
            );
        }

        let [source, target] = job.endpoints()?.map(|end| end.address.to_owned());
        begin(
            &[vec!["replicate".to_owned(), target.clone(), source.clone()], options.clone()]
                .concat(),
        )?;
        job.target()?.schema_target().map_or(Ok(()), |it| it.record_way_back())?;
        self.warn_of_triggers()?;
        let source = if self.are_typed[0] { source } else { job.source()?.describe().address };
        let target = if self.are_typed[1] { target } else { job.target()?.describe().address };
        let words = ["afterimage", "replicate", &target, &source]
            .into_iter()
            .chain(options.iter().map(String::as_str));
        Ok(shell_line(&Vec::from_iter(words)))
    }

    /// `listed` has the target's tables as a pipeline that reads them names them.
    fn origins(&self, listed: &[&TableName]) -> Result<Vec<Origin>> {
        let old = self.job.endpoint(&SOURCE)?;
        let (mut old, mut new) = (old.connector.target(&old)?, self.job.target()?);
        let no_database = || Error::usage("both ends must be databases");
        let (old, new) =
            (old.repairer().ok_or_else(no_database)?, new.repairer().ok_or_else(no_database)?);
        // A database that has no schemas may be named in their place.
        let is = |a: &TableName, b: &TableName| {
            a.table == b.table && (a.schema.is_empty() || a.schema == b.schema)
        };
        let mut origins = Vec::new();
        for (source, Lineage { table, copies, .. }) in self.lineages()? {
            let missing = || Error::new(format!("the target has no table for {}", source.name));
            let stored = new.target_table(&table)?.ok_or_else(missing)?;
            let table =
                (*listed.iter().find(|it| is(&stored.name, it)).ok_or_else(missing)?).clone();
            let names = stored.columns.into_iter().zip(copies);
            let names =
                names.filter_map(|(own, at)| Some((own?, source.columns[at?].name.clone())));
            let renames =
                Vec::from_iter(names.filter(|(own, original)| !own.eq_ignore_ascii_case(original)));
            let is_found = old.existing_table(&table)?.is_some_and(|it| is(&it.name, &source.name));
            origins.push(Origin { table, source: source.name.clone(), renames, is_found });
        }
        Ok(origins)
    }

    fn warn_of_triggers(&self) -> Result<()> {
        let [source, target] = self.job.endpoints()?;
        let reader =
            source.connector.schema_reader(&source, Some(target.connector.descriptor().name));
        let schema = reader?.read(&self.job.options.tables)?;
        if let triggers @ [_, ..] = &*schema.triggers_on_replicas {
            warn!(
                "the source's triggers will fire for the rows that come back, and may make them differ: {}; \
                 drop those whose work the target does too",
                triggers.join(", ")
            );
        }
        Ok(())
    }
}

/// Rules that give the tables and columns their old names, if any has another.
fn rules(origins: &[Origin]) -> Option<String> {
    let needy = Vec::from_iter(origins.iter().filter(|it| !it.is_found || !it.renames.is_empty()));
    let schemas = BTreeSet::from_iter(origins.iter().map(|it| &it.source.schema));
    let is_only_moved = |it: &&Origin| it.renames.is_empty() && it.table.table == it.source.table;
    let to_schema = |name: &TableName| match &*name.schema {
        "" => String::new(),
        schema => format!("to_schema = {}\n", to_json(&schema)),
    };
    // One rule for all of them also serves the tables that are made later.
    if schemas.len() == 1 && needy.iter().all(is_only_moved) {
        return Some(format!("[[rules]]\ntable = \"*\"\n{}", to_schema(&needy.first()?.source)));
    }
    let rule = |Origin { table, source, renames, .. }: &&Origin| {
        let renames = Vec::from_iter(
            renames.iter().map(|(from, to)| format!("{} = {}", to_json(from), to_json(to))),
        );
        let (pattern, name) = (to_json(&table.to_string()), to_json(&source.table));
        let rename = if renames.is_empty() {
            String::new()
        } else {
            format!("rename = {{ {} }}\n", renames.join(", "))
        };
        format!("[[rules]]\ntable = {pattern}\n{}to_table = {name}\n{rename}", to_schema(source))
    };
    (!needy.is_empty()).then(|| Vec::from_iter(needy.iter().map(rule)).join("\n"))
}

/// Gives the pipeline of this command line its place in the log, unless it has one. The two databases
/// are equal, so one that lacks a table which was made since can begin again.
fn begin(arguments: &[String]) -> Result<()> {
    let matches = replicate::definition().try_get_matches_from(arguments);
    let mut job = Job::read(&matches.map_err(|error| Error::usage(error.kind().to_string()))?)?;
    job.bind_rules()?;
    let options = &Options { once: true, load: Load::Skip, ..job.options.clone() };
    let (report, stop) = (&Report::default(), &Stop::default());
    let pipeline = Pipeline { endpoints: &job, options, report, stop };
    if inspectors::status(&job)?.position.is_some() {
        let carried = job.carried_tables(&job.target()?.read_checkpoint()?)?;
        if job
            .reader(&SOURCE)?
            .tables(&options.tables)?
            .iter()
            .all(|table| carried.contains(&table.name))
        {
            return Ok(());
        }
        pipeline.remove()?;
    }
    pipeline.replicate()
}
