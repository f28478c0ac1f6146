//! A pipeline's rules, script and spelling, together.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_formats::sqdata::settings::REPLACE_ARRAYS;
use afterimage_model::{
    Cleaning, Column, Error, Mode, Result, Table, TableName, TableSelection, Transform,
};
use afterimage_settings::Settings;

use crate::cleaning::{CleanRules, FeedCleaning};
use crate::expression::{Environment, Pattern, hmac_hex};
use crate::names::{fitness, suggestion};
use crate::script::Header;
use crate::settings::{CENTURY_PIVOT, CHAR_PADDING, NAMES_CASE};
use crate::shape::OutputShape;
use crate::transform::{Outputs, Plan, Transformer};
use crate::usage::{Part, Usage};
use crate::{Rules, Script};

pub struct Recipe {
    pub(crate) cleaning: Arc<CleanRules>,
    pub(crate) rules: Rules,
    pub(crate) script: Option<Script>,
    pub(crate) shape: OutputShape,
    pub(crate) header: Header,
    pub(crate) environment: Environment,
    pub(crate) usage: Arc<Usage>,
    /// A hash of all the above as it is written. The checkpoint keeps it, to notice an edit.
    pub(crate) fingerprint: String,
    /// Whether the source is a feed, whose decoder does the cleaning.
    pub(crate) is_of_feed: bool,
    /// Whether the target may have other occurrences of an array than a change implies.
    pub(crate) replaces_arrays: bool,
    /// Whether its names were checked against the source's tables as they are now.
    pub(crate) is_surveyed: bool,
    /// The names of those tables.
    pub(crate) surveyed: BTreeSet<TableName>,
}

/// What a recipe makes of a source.
#[derive(Default)]
pub struct Survey {
    /// The tables that a script's descriptions select, if it has any.
    pub selected: Option<Vec<TableName>>,
    /// As the target gets them.
    pub tables: Vec<Arc<Table>>,
    pub needs_whole_rows: Option<&'static str>,
}

impl Recipe {
    /// `None` if it would change nothing.
    pub fn new(
        settings: &Settings,
        mut rules: Rules,
        script: Option<Script>,
        output_schema: &Schemas,
    ) -> Result<Option<Self>> {
        let script = script.filter(|script| !script.is_idle());
        let usage = Arc::<Usage>::default();
        let shape = OutputShape::new(settings, output_schema, usage.clone());
        let environment = Environment::new(settings)?;
        let mut wording = [settings.text(&NAMES_CASE), settings.text(&CHAR_PADDING)].concat();
        wording.extend(
            rules.tables.iter().map(|it| &*it.wording).chain(script.iter().map(|it| &*it.wording)),
        );
        let reads_years = Pattern(&wording).has_short_year();
        wording.extend(output_schema.tables().map(|table| fingerprint_of_columns(&table)));
        wording.extend(rules.cleaning.iter().map(|it| format!("[[clean]]{}", it.wording)));
        let cleaning =
            CleanRules::new(std::mem::take(&mut rules.cleaning), environment.pivot, usage.clone());
        match settings.is_given(&CENTURY_PIVOT) {
            true if reads_years || cleaning.needs_pivot() => {
                wording += &format!("{}={}", CENTURY_PIVOT.key, environment.pivot.0);
            }
            true => tracing::warn!(
                "{} has no effect, since no rule or script needs it to read a year with %y",
                CENTURY_PIVOT.key
            ),
            false => {}
        }
        if cleaning.is_empty() && rules.tables.is_empty() && script.is_none() && shape.is_idle() {
            return Ok(None);
        }
        let fingerprint = hmac_hex(&environment.hash_key, &wording)[..16].to_owned();
        let header = Header::new(settings)?;
        Ok(Some(Self {
            cleaning: cleaning.into(),
            rules,
            script,
            shape,
            header,
            environment,
            usage,
            fingerprint,
            is_of_feed: false,
            replaces_arrays: settings.switch(&REPLACE_ARRAYS),
            is_surveyed: false,
            surveyed: BTreeSet::new(),
        }))
    }

    /// Says that the source is a feed, and returns the cleaning that its decoders must then do.
    pub fn for_feed(&mut self, tables: &TableSelection) -> Option<Arc<dyn Cleaning>> {
        self.is_of_feed = true;
        (!self.cleaning.is_empty()).then(|| {
            Arc::new(FeedCleaning { rules: self.cleaning.clone(), tables: tables.clone() }) as _
        })
    }

    /// Whether it keeps from the target any value that the source's own messages would show.
    pub fn hides_values(&self) -> bool {
        self.rules.tables.iter().any(|rule| rule.hides_values())
            || self.script.as_ref().is_some_and(Script::hides_values)
            || self.shape.has_schema()
    }

    /// Whether the target may get this table under another name, or with other columns.
    pub fn reshapes(&self, table: &TableName) -> bool {
        self.rules.tables.iter().any(|rule| rule.reshapes() && rule.matches(table))
            || self.script.is_some()
            || self.shape.has_schema()
    }

    pub(crate) fn only_renames(&self) -> bool {
        self.rules.tables.iter().all(|rule| rule.only_renames())
            && self.cleaning.is_empty()
            && self.script.is_none()
            && self.shape.is_idle()
    }

    /// The mode of each rule that has one, with where it is written.
    pub fn modes(&self) -> impl Iterator<Item = (Mode, String)> {
        let rules = self.rules.tables.iter();
        rules.filter_map(|rule| rule.mode.map(|(mode, span)| (mode, rule.file.place(span))))
    }

    /// Warns of each rule and setting that has found nothing to act on.
    pub(crate) fn warn_of_unmatched(&self) {
        let so_far = if self.is_surveyed { "" } else { " so far" };
        let warn = |warning| self.usage.warn_once(warning);
        // A database's tables are known, so there such a rule has been refused already.
        for (number, rule) in self.rules.tables.iter().enumerate().filter(|_| !self.is_surveyed) {
            if !self.usage.has_matched(Part::TableRule(number)) {
                let (place, pattern) = (rule.file.place(rule.table.span), &rule.table.text);
                warn(format!("{place}: {pattern:?} matches no table so far"));
            }
        }
        for (place, what) in self.cleaning.unmatched() {
            warn(format!("{place}: {what} matches no column{so_far}"));
        }
        if self.shape.trims_nothing() {
            warn(format!(
                "{}=trim matches no column{so_far}, since it trims only CHAR columns; a [[clean]] \
                 rule with trim = \"right\" trims any text",
                CHAR_PADDING.key
            ));
        }
    }

    /// A rule for a misspelled table would let through all that it is meant to hide.
    pub fn check_rules_match(&self, tables: &[Arc<Table>]) -> Result<()> {
        let mut rules = self.rules.tables.iter();
        let Some(rule) = rules.find(|rule| !tables.iter().any(|it| rule.matches(&it.name))) else {
            return Ok(());
        };
        let names = tables.iter().map(|table| table.name.table.as_str());
        Err(rule.file.usage_error(rule.table.unknown(names, "the source has no table like")))
    }

    /// Checks every name against the source's selected `tables`. `are_all` says that the source has
    /// no others.
    pub fn survey(&mut self, tables: &[Arc<Table>], are_all: bool) -> Result<Survey> {
        let mut outputs = Outputs::default();
        let mut survey = Survey::default();
        if let Some(script) = self.script.as_ref().filter(|script| script.selects_tables()) {
            survey.selected = Some(self.select(script, tables, are_all)?);
        }
        for table in tables {
            if survey.selected.as_ref().is_some_and(|it| !it.contains(&table.name)) {
                continue;
            }
            let plan = Plan::new(self, table, &mut outputs)?;
            plan.check_complete()?;
            survey.needs_whole_rows = survey.needs_whole_rows.or(plan.needs_whole_rows());
            for table in plan.tables() {
                if !survey.tables.iter().any(|known| Arc::ptr_eq(known, table)) {
                    survey.tables.push(table.clone());
                }
            }
        }
        self.is_surveyed = true;
        self.warn_of_unmatched();
        self.surveyed = tables.iter().map(|table| table.name.clone()).collect();
        Ok(survey)
    }

    /// The tables that the script describes. A description that names a schema matches a table in
    /// `public` only if its own schema has no such table.
    fn select(
        &self,
        script: &Script,
        tables: &[Arc<Table>],
        are_all: bool,
    ) -> Result<Vec<TableName>> {
        let renamed: Vec<_> = tables.iter().map(|it| self.rules.rename(&it.name)).collect();
        let mut selected = Vec::new();
        for (position, description) in script.sources() {
            let defined = &description.table.name;
            let fit = |name: &TableName| {
                fitness(defined, name).filter(|_| script.description_of(name) == Some(position))
            };
            let Some(best) = renamed.iter().filter_map(fit).max() else {
                if !are_all {
                    continue;
                }
                let names: Vec<_> = renamed.iter().map(TableName::to_string).collect();
                let fix = suggestion(&defined.to_string(), names.iter().map(String::as_str));
                let diagnostic =
                    description.alias.span.error(format!("the source has no table {defined}"), fix);
                return Err(script.file.usage_error(diagnostic));
            };
            let chosen = tables.iter().zip(&renamed).filter(|(_, name)| fit(name) == Some(best));
            selected.extend(chosen.map(|(table, _)| table.name.clone()));
        }
        let children =
            tables.iter().zip(&renamed).filter(|(_, name)| script.array_of(name).is_some());
        selected.extend(children.map(|(table, _)| table.name.clone()));
        if selected.is_empty() {
            return Err(Error::usage("the script describes no table that --tables selects")
                .fix("leave out --tables"));
        }
        Ok(selected)
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Whether what becomes of a change can depend on the changes before it.
    pub fn has_memory(&self) -> bool {
        self.script.as_ref().is_some_and(Script::has_variables)
    }

    /// `state` is what the transform last had committed, and `reload` the tables to load again.
    pub fn start(
        self: &Arc<Self>,
        state: Option<&str>,
        reload: Option<&TableSelection>,
        accept_gap: bool,
    ) -> Result<Box<dyn Transform>> {
        Ok(Box::new(Transformer::new(self.clone(), state, reload, accept_gap)?))
    }
}

/// A table's columns as they enter the fingerprint. Checkpoints hold fingerprints, so any change to
/// this text would make an unchanged script look edited.
pub(crate) fn fingerprint_of_columns(table: &Table) -> String {
    let column = |column @ Column { name, ty, nullable, .. }: &Column| {
        let native = column.native_type.as_ref().map(|native| &native.name);
        format!(
            "Column {{ name: {name:?}, ty: {ty:?}, nullable: {nullable}, postgres_type: {native:?} }}"
        )
    };
    format!("[{}]", Vec::from_iter(table.columns.iter().map(column)).join(", "))
}
