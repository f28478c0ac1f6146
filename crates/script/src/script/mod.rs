//! A script: its declarations, and the program that it is for each table.

mod calls;
mod compile;
mod description;
mod destination;
mod load;
mod memory;
mod place;
mod producer;
mod program;
mod record;
mod run;
mod scope;
mod sending;

use std::sync::Arc;

use afterimage_model::{Result, Table, TableName, Topic};
use afterimage_settings::Settings;

use self::description::Description;
use self::destination::Destination;
pub(crate) use self::memory::{Memory, Saved};
pub(crate) use self::program::Program;
pub(crate) use self::record::{Header, Record};
pub(crate) use self::run::{Content, Machine};
use crate::fault::File;
use crate::names::{Name, fitness};
use crate::syntax::tree::{Block, Procedure, Variable};

pub struct Script {
    pub(crate) file: Arc<File>,
    /// With its parameters filled in, and its descriptions.
    pub(crate) wording: String,
    pub(crate) job_name: String,
    pub(crate) report_every: Option<u64>,
    variables: Vec<Variable>,
    /// The name of the datastore that SOURCE stands in for.
    source: Option<Name>,
    pub(crate) descriptions: Vec<Description>,
    /// There is at least one.
    pub(crate) destinations: Vec<Destination>,
    procedures: Vec<Procedure>,
    /// With none, each record goes to every destination.
    body: Option<Block>,
    hash_key: String,
    /// What `CDCOP` gives for an update, if that is not the vendor's own letter.
    update_letter: Option<String>,
    has_own_subjects: bool,
    topics: Vec<(Option<String>, Topic)>,
}

impl Script {
    /// Parses and checks a script, and adds what it says to those `settings` that are not given.
    ///
    /// `target` is the TARGET that was given, if any, and comes back as the one to use. `read`
    /// gives the content of a description's file.
    pub fn load(
        file_name: &str,
        content: &[u8],
        settings: &mut Settings,
        target: &mut Option<String>,
        read: &dyn Fn(&str) -> std::io::Result<Vec<u8>>,
    ) -> Result<Self> {
        load::load(file_name, content, settings, target, read)
    }

    /// Each topic, with the table that may go there, or with none if any may.
    pub fn topics(&self) -> Vec<(Option<String>, Topic)> {
        self.topics.clone()
    }

    /// A script of options alone has done all that it does once it is loaded.
    pub(crate) fn is_idle(&self) -> bool {
        let has_destination = self.destinations.iter().any(|it| !it.name.text.is_empty());
        self.body.is_none()
            && !self.selects_tables()
            && !has_destination
            && self.report_every.is_none()
    }

    pub(crate) fn has_variables(&self) -> bool {
        !self.variables.is_empty()
    }

    /// It remembers earlier records, or may treat a change by its kind.
    pub(crate) fn depends_on_history(&self) -> bool {
        self.has_variables() || self.wording.to_uppercase().contains("CDCOP")
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = (usize, &Description)> {
        self.descriptions.iter().enumerate().filter(|(_, description)| description.is_source)
    }

    pub(crate) fn selects_tables(&self) -> bool {
        self.sources().next().is_some()
    }

    pub(crate) fn description_of(&self, table: &TableName) -> Option<usize> {
        let fitting =
            self.sources().filter_map(|(at, it)| Some((fitness(&it.table.name, table)?, at)));
        fitting.max().map(|(_, position)| position)
    }
}

/// The record that a program is compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub table: &'a Table,
    pub description: Option<usize>,
    /// Not so when a description is checked before its table is seen.
    pub has_its_schema: bool,
}
