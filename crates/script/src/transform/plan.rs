//! All that is done to the changes of one version of a source's table.

use std::sync::Arc;

use afterimage_model::{Address, Column, Error, Lineage, Mode, Result, Storage, Table};

use super::{Outputs, storage};
use crate::diagnostic::{Checked, Span};
use crate::mapping::{Draft, Mapping, Operations};
use crate::names::{MissingColumn, MissingNames};
use crate::script::{Array, ArrayReader, Description, Program, SendTarget, Subject};
use crate::shape::conform;
use crate::usage::Part;
use crate::{Recipe, Script};

pub(crate) struct Plan {
    pub source: Arc<Table>,
    /// Whether the source is a child table of one of the script's records.
    pub is_of_array: bool,
    /// Whether it has had a change that is no part of a load.
    pub has_met_feed: bool,
    /// The cleaning, the rules, and then the script's description. Rules that make several tables are
    /// in the paths instead.
    pub steps: Vec<Mapping>,
    pub program: Option<Program>,
    /// One for each of the program's sends, or for each table that the rules make, or none if the table
    /// is passed over.
    pub paths: Vec<OutputPath>,
    /// Those of the paths that lead to child tables. They come after the sends' own.
    pub child_paths: Vec<ChildPath>,
    /// For each exit, if there is a program.
    pub addresses: Vec<Arc<Address>>,
    pub missing: Vec<MissingColumn>,
    /// Why nothing of it may be sent, if that would show what a rule is meant to hide.
    pub exposure: Option<Error>,
    rule_count: usize,
}

/// The path that an array's rows take when a record that was read whole is sent.
pub(crate) struct ChildPath {
    pub send: usize,
    pub array: usize,
    pub path: usize,
}

/// The way from a record to one of the target's tables.
pub(crate) struct OutputPath {
    pub steps: Vec<Mapping>,
    /// How many of the steps are rules.
    rule_count: usize,
    pub table: Arc<Table>,
    /// For a `FOR INSERT` datastore, where each change becomes an insert of a whole row of this
    /// table.
    pub inserts: Option<Arc<Table>>,
    /// Whether the table has rows that a load would not bring back, so that a reload must not delete
    /// any.
    pub keeps_history: bool,
    /// Whether other tables may feed it too.
    pub is_shared: bool,
    /// Whether [`Outputs`] has recorded that it holds rows of this plan's source.
    pub is_fed: bool,
}

impl OutputPath {
    pub fn takes_merges(&self) -> bool {
        self.inserts.is_none() && !self.table.key.is_empty()
    }
}

impl Plan {
    pub fn new(recipe: &Recipe, source: &Arc<Table>, outputs: &mut Outputs) -> Result<Self> {
        let (steps, paths, addresses, missing) = Default::default();
        let (program, exposure, rule_count) = (None, None, 0);
        let mut plan = Self {
            source: source.clone(),
            is_of_array: false,
            has_met_feed: false,
            steps,
            program,
            paths,
            child_paths: Vec::new(),
            addresses,
            missing,
            exposure,
            rule_count,
        };
        if !recipe.is_of_feed {
            plan.steps.extend(recipe.cleaning.bind(source)?);
        }
        let storages = plan.add_rules_and_paths(recipe)?;
        let by_script = recipe.script.as_ref().is_some_and(Script::depends_on_history);
        for (position, stored) in storages.into_iter().enumerate() {
            let (table, path) =
                (storage::apply(recipe, &plan, position, stored)?, &plan.paths[position]);
            let keeps_rows = plan.steps_to(path).any(|step| step.operations.keeps_rows());
            let path = &mut plan.paths[position];
            path.keeps_history = by_script || keeps_rows || path.inserts.is_some();
            path.table = outputs.register(&table, &source.name, path.is_shared)?;
        }
        Ok(plan)
    }

    /// Returns the mode of each path.
    fn add_rules_and_paths(&mut self, recipe: &Recipe) -> Result<Vec<Storage>> {
        let (cleaned, mut storages) = (self.record().clone(), Vec::new());
        let chains = recipe.rules.chains(&cleaned.name);
        if let [chain] = &chains[..] {
            let (steps, storage) = bind_rules(recipe, &cleaned, chain, &mut self.missing)?;
            self.steps.extend(steps);
            self.rule_count = self.steps.len();
            match &recipe.script {
                Some(script) => self.add_script(recipe, script)?,
                None => self.add_path(recipe, self.record().clone(), Vec::new())?,
            }
            return Ok(vec![storage; self.paths.len()]);
        }
        self.rule_count = self.steps.len();
        for chain in &chains {
            let (steps, storage) = bind_rules(recipe, &cleaned, chain, &mut self.missing)?;
            self.add_path(recipe, cleaned.clone(), steps)?;
            self.paths[storages.len()].rule_count = chain.len();
            storages.push(storage);
            storage::check_latest_output(recipe, self, chain)?;
        }
        Ok(storages)
    }

    /// All that is done to a row on its way to one of the target's tables, but for the script.
    pub fn steps_to<'a>(
        &'a self,
        path: &'a OutputPath,
    ) -> impl DoubleEndedIterator<Item = &'a Mapping> + Clone {
        self.steps.iter().chain(&path.steps)
    }

    /// The cleaning and the rules, once for each table that they make.
    pub fn rule_chains(&self) -> Vec<Vec<&Mapping>> {
        let shared = || self.steps[..self.rule_count].iter();
        let own = self.paths.iter().filter(|path| path.rule_count > 0);
        let own =
            Vec::from_iter(own.map(|it| shared().chain(&it.steps[..it.rule_count]).collect()));
        if own.is_empty() { vec![shared().collect()] } else { own }
    }

    /// The table as the steps so far leave it.
    pub fn record(&self) -> &Arc<Table> {
        self.steps.last().map_or(&self.source, |step| &step.output)
    }

    fn add_path(
        &mut self,
        recipe: &Recipe,
        input: Arc<Table>,
        mut steps: Vec<Mapping>,
    ) -> Result<()> {
        let made = steps.last().map_or(&input, |step| &step.output).clone();
        steps.extend(recipe.shape.bind(&made, &mut self.missing)?);
        let table = steps.last().map_or(input, |step| step.output.clone());
        self.paths.push(OutputPath {
            steps,
            rule_count: 0,
            table,
            inserts: None,
            keeps_history: false,
            is_shared: false,
            is_fed: false,
        });
        Ok(())
    }

    fn add_script(&mut self, recipe: &Recipe, script: &Script) -> Result<()> {
        let (file, mut missing) = (&script.file, MissingNames::default());
        let refuse = |diagnostic| file.usage_error(diagnostic);
        let name = &self.record().name;
        let (own, array) = match (script.description_of(name), script.array_of(name)) {
            (None, Some((own, array))) => (Some(own), Some(array)),
            (None, None) if script.selects_tables() => return Ok(()),
            (own, _) => (own, None),
        };
        self.is_of_array = array.is_some();
        let description = own.map(|at| &script.descriptions[at]);
        if let Some(it) = description {
            let stored = array.map_or(&it.stored, |array| &it.arrays[array].table);
            let step = conformed(script, self.record(), stored, it.alias.span, &mut missing);
            self.steps.push(step.map_err(refuse)?);
        }
        if let Some(it) = description.filter(|it| !it.conversions.is_empty()) {
            let draft = it.converted(self.record(), &recipe.environment);
            let step = draft.and_then(|draft| draft.finish(self.record(), file, it.alias.span));
            self.steps.push(step.map_err(refuse)?);
        }
        // A child table's rows come by themselves only to a program that reads no field, and they
        // go wherever their record does.
        let record = self.record().clone();
        let table = description.filter(|_| array.is_some()).map_or(&record, |it| &it.table);
        let subject = Subject { table, description: own, has_its_schema: true };
        let mut program = script.compile(Some(subject), &mut missing).map_err(refuse)?;
        for send in &program.sends {
            self.add_send(recipe, script, (send, own, array), &mut missing)?;
        }
        if let Some(own) = description.filter(|it| it.is_read_whole()) {
            program.reader = self.array_reader(recipe, script, own, &mut missing)?;
            for (position, send) in
                program.sends.iter().enumerate().filter(|it| it.1.slots.is_none())
            {
                self.add_child_paths(recipe, script, (position, send), own, &mut missing)?;
            }
        }
        self.program = Some(program);
        self.missing.extend(missing.named_in(file));
        Ok(())
    }

    /// `array` is that of the own description whose child table this plan is for, if it is for one.
    fn add_send(
        &mut self,
        recipe: &Recipe,
        script: &Script,
        (send, own, array): (&SendTarget, Option<usize>, Option<usize>),
        missing: &mut MissingNames,
    ) -> Result<()> {
        let (record, destination) = (self.record().clone(), &script.destinations[send.destination]);
        let description = send.description.or(own).map(|at| &script.descriptions[at]);
        let other = description.filter(|_| send.description.is_some());
        let (input, step) = match (other, &send.slots) {
            (Some(other), Some(_)) => (other.table.clone(), None),
            (Some(other), None) => {
                let wanted = array.map_or(&other.table, |array| &other.arrays[array].table);
                let step = conformed(script, &record, wanted, other.alias.span, missing);
                (record, Some(step))
            }
            (None, _) => {
                let is_sent = |column| description.is_none_or(|it| !it.holds_child_table(column));
                let mut draft = Draft::of(&record).keeping(is_sent);
                // A `FOR INSERT` table has many rows for each of the source's keys.
                draft.key.retain(|_| !destination.only_inserts);
                let is_needed =
                    destination.only_inserts || draft.fields.len() < record.columns.len();
                let step =
                    is_needed.then(|| draft.finish(&record, &script.file, destination.name.span));
                (record, step)
            }
        };
        let step = step.transpose().map_err(|it| script.file.usage_error(it))?;
        self.add_path(recipe, input.clone(), Vec::from_iter(step))?;
        if let Some(path) = self.paths.last_mut() {
            path.inserts = destination.only_inserts.then_some(input);
            path.is_shared = description.is_some_and(|it| it.is_shared);
        }
        let mut address = Address {
            source: Some(self.source.name.clone().into()),
            alias: description.map(|it| it.alias.text.as_str().into()),
            subject: description.and_then(|it| it.subject.as_deref()).map(Arc::from),
            ..Address::default()
        };
        if let Some(url) = &destination.url {
            script.direct(&mut address, url, description);
        }
        self.addresses.push(address.into());
        Ok(())
    }

    /// The rules for a child table apply to its array's occurrences, before the script sees them.
    fn array_reader(
        &mut self,
        recipe: &Recipe,
        script: &Script,
        own: &Description,
        missing: &mut MissingNames,
    ) -> Result<ArrayReader> {
        let mut reader = ArrayReader { arrays: own.arrays.clone(), rules: Vec::new() };
        for Array { table, .. } in &own.arrays {
            let mut steps = Vec::from_iter(recipe.cleaning.bind(table)?);
            let cleaned = steps.last().map_or(table, |step| &step.output).clone();
            for chain in recipe.rules.chains(&cleaned.name).iter().take(1) {
                steps.extend(bind_rules(recipe, &cleaned, chain, &mut self.missing)?.0);
            }
            if steps.iter().any(|step| step.operations != Operations::default()) {
                let message = format!("a rule ignores or replaces operations of {}", table.name);
                return Err(Error::usage(message + ", whose rows the script makes")
                    .fix("leave this table out of the rule"));
            }
            if let Some(last) = steps.last() {
                let step = conformed(script, &last.output, table, own.alias.span, missing);
                steps.push(step.map_err(|it| script.file.usage_error(it))?);
            }
            reader.rules.push(steps);
        }
        Ok(reader)
    }

    /// Adds a path for each child table of what a `REPLICATE` sends.
    fn add_child_paths(
        &mut self,
        recipe: &Recipe,
        script: &Script,
        (position, send): (usize, &SendTarget),
        own: &Description,
        missing: &mut MissingNames,
    ) -> Result<()> {
        let sent = send.description.map_or(own, |at| &script.descriptions[at]);
        let only_inserts = self.paths[position].inserts.is_some();
        for (number, wanted) in sent.child_tables().iter().enumerate() {
            let namesakes = own.arrays.iter().enumerate().filter(|(_, it)| it.name == wanted.name);
            let Some((array, Array { table, .. })) = namesakes.min_by_key(|(at, _)| *at != number)
            else {
                continue;
            };
            let span = sent.alias.span;
            let step = conform(table, &wanted.table, span, missing).and_then(|mut draft| {
                draft.name.schema.clone_from(&self.record().name.schema);
                draft.key.retain(|_| !only_inserts);
                draft.finish(table, &script.file, span)
            });
            self.child_paths.push(ChildPath { send: position, array, path: self.paths.len() });
            self.add_path(
                recipe,
                table.clone(),
                vec![step.map_err(|it| script.file.usage_error(it))?],
            )?;
            if let Some(path) = self.paths.last_mut() {
                (path.inserts, path.is_shared) =
                    (only_inserts.then(|| table.clone()), sent.is_shared);
            }
            self.addresses.push(self.addresses[position].clone());
        }
        Ok(())
    }

    pub fn check_complete(&self) -> Result<()> {
        self.missing.first().map_or(Ok(()), |column| Err(column.error.clone()))
    }

    pub fn check_exposure(&self) -> Result<()> {
        self.exposure.as_ref().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// The source's columns that the rules mask or drop, in any of the tables that they make.
    pub fn hidden_columns(&self) -> impl Iterator<Item = &Column> {
        let shown = Vec::from_iter(self.rule_chains().iter().map(|rules| self.shown_by(rules)));
        let columns = self.source.columns.iter().enumerate();
        let hidden = columns.filter(move |(at, _)| shown.iter().any(|it| !it.contains(at)));
        hidden.map(|(_, column)| column)
    }

    /// The positions of the source's columns whose values come through these rules.
    pub fn shown_by(&self, rules: &[&Mapping]) -> Vec<usize> {
        let width = rules.last().map_or(&self.source, |rule| &rule.output).columns.len();
        let origin = |column| rules.iter().rev().try_fold(column, |at, rule| rule.shown_in(at));
        (0..width).filter_map(origin).collect()
    }

    /// For each path, the name that a column of the source has at its end, if each sends an exact
    /// copy of it to a table that holds nothing but the source's present rows.
    pub fn names_of(&self, recipe: &Recipe, column: &str) -> Option<Vec<String>> {
        let position = self.source.position_of(column);
        let name = |(path, lineage): (&OutputPath, Lineage)| {
            let at = lineage.copies.iter().position(|copy| copy.is_some() && *copy == position)?;
            let is_log = path.table.storage.mode == Mode::Log;
            (!path.is_shared && !path.keeps_history && !is_log)
                .then(|| lineage.table.columns[at].name.clone())
        };
        self.distinct_paths().zip(self.lineage(recipe)).map(name).collect()
    }

    pub fn warn_of_own_key(&self) {
        let is_rekeyed = |step: &&Mapping| {
            let (input, output) = (&step.input, &step.output);
            !input.key.is_empty()
                && !output.key.is_empty()
                && step.needs_whole_rows()
                && !input
                    .key_names()
                    .all(|old| output.key_names().any(|new| new.eq_ignore_ascii_case(old)))
        };
        if let Some(step) = (self.steps.iter())
            .chain(self.paths.iter().flat_map(|it| &it.steps[..it.rule_count]))
            .find(is_rekeyed)
        {
            let (table, key) =
                (&self.source.name, Vec::from_iter(step.output.key_names()).join(","));
            tracing::warn!("{table} gets the key {key}; rows that share one overwrite each other");
        }
    }

    pub fn needs_whole_rows(&self) -> Option<&'static str> {
        let described = &self.steps[self.rule_count..];
        let mut later = described.iter().chain(self.paths.iter().flat_map(|path| &path.steps));
        let by_script = self.program.as_ref().is_some_and(|program| program.needs_whole_rows)
            || self.paths.iter().any(|path| path.inserts.is_some());
        if self.rule_chains().concat().into_iter().any(Mapping::needs_whole_rows) {
            Some("a table rule")
        } else if by_script {
            Some("the script")
        } else {
            later.any(Mapping::needs_whole_rows).then_some("a key other than its own")
        }
    }

    pub fn lineage(&self, recipe: &Recipe) -> Vec<Lineage> {
        let by_script = recipe.script.as_ref().is_some_and(Script::depends_on_history);
        let of_path = |path: &OutputPath| {
            let steps = || self.steps_to(path);
            let origin = |column| steps().rev().try_fold(column, |at, step| step.copy_of(at));
            let columns = 0..path.table.columns.len();
            Lineage {
                table: path.table.clone(),
                from_metadata: storage::from_metadata(self, path),
                copies: columns.map(|at| self.program.is_none().then(|| origin(at))?).collect(),
                is_historical: by_script
                    || path.inserts.is_some()
                    || path.table.storage.mode == Mode::Log
                    || steps().any(Mapping::depends_on_history),
            }
        };
        self.distinct_paths().map(of_path).collect()
    }

    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.paths.iter().map(|path| &path.table)
    }

    /// The first exit to each table.
    pub fn distinct_paths(&self) -> impl Iterator<Item = &OutputPath> {
        let is_first = |&(at, path): &(usize, &OutputPath)| {
            self.paths[..at].iter().all(|earlier| earlier.table.name != path.table.name)
        };
        self.paths.iter().enumerate().filter(is_first).map(|(_, path)| path)
    }
}

/// One of [`Rules::chains`](crate::Rules::chains), each rule bound to what the last one makes of `table`.
fn bind_rules(
    recipe: &Recipe,
    table: &Arc<Table>,
    chain: &[usize],
    missing: &mut Vec<MissingColumn>,
) -> Result<(Vec<Mapping>, Storage)> {
    let (mut steps, mut storage) = (Vec::<Mapping>::new(), Storage::default());
    for &number in chain {
        let rule = &recipe.rules.tables[number];
        recipe.usage.note([Part::TableRule(number)]);
        let (input, mut lacking) =
            (steps.last().map_or(table, |it| &it.output), MissingNames::default());
        if rule.mode.is_some() {
            storage = rule.storage(input);
        }
        let step = rule.bind(input, &recipe.environment, &mut lacking);
        steps.push(step.map_err(|diagnostic| rule.file.usage_error(diagnostic))?);
        missing.extend(lacking.named_in(&rule.file));
    }
    Ok((steps, storage))
}

fn conformed(
    script: &Script,
    table: &Arc<Table>,
    defined: &Table,
    span: Span,
    missing: &mut MissingNames,
) -> Checked<Mapping> {
    conform(table, defined, span, missing)?.finish(table, &script.file, span)
}
