//! A pipeline's rules, script and spelling, together.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{Column, Error, Result, Table, TableName, TableSelection, Transform};
use afterimage_settings::Settings;

use crate::expression::hmac_hex;
use crate::names::{fitness, suggestion};
use crate::script::Header;
use crate::settings::{CHAR_PADDING, HASH_KEY, NAMES_CASE};
use crate::shape::OutputShape;
use crate::transform::{Outputs, Plan, Transformer};
use crate::{Rules, Script};

pub struct Recipe {
    pub(crate) rules: Rules,
    pub(crate) script: Option<Script>,
    pub(crate) shape: OutputShape,
    pub(crate) header: Header,
    pub(crate) hash_key: String,
    /// A hash of all the above as it is written. The checkpoint keeps it, to notice an edit.
    pub(crate) fingerprint: String,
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
        rules: Rules,
        script: Option<Script>,
        output_schema: &Schemas,
    ) -> Result<Option<Self>> {
        let script = script.filter(|script| !script.is_idle());
        let shape = OutputShape::new(settings, output_schema);
        if rules.0.is_empty() && script.is_none() && shape.is_idle() {
            return Ok(None);
        }
        let hash_key = settings.text(&HASH_KEY).to_owned();
        let mut wording = [settings.text(&NAMES_CASE), settings.text(&CHAR_PADDING)].concat();
        wording.extend(
            rules.0.iter().map(|it| &*it.wording).chain(script.iter().map(|it| &*it.wording)),
        );
        wording.extend(output_schema.tables().map(|table| fingerprint_of_columns(&table)));
        let fingerprint = hmac_hex(&hash_key, &wording)[..16].to_owned();
        let header = Header::new(settings)?;
        Ok(Some(Self {
            rules,
            script,
            shape,
            header,
            hash_key,
            fingerprint,
            is_surveyed: false,
            surveyed: BTreeSet::new(),
        }))
    }

    /// A rule for a misspelled table would let through all that it is meant to hide.
    pub fn check_rules_match(&self, tables: &[Arc<Table>]) -> Result<()> {
        let mut rules = self.rules.0.iter();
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
