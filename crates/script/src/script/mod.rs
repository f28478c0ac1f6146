//! A script: its declarations, and the program that it is for each table.

mod arrays;
mod compile;
mod copybooks;
mod definition;
mod description;
mod destination;
mod differences;
mod fields;
mod files;
mod interpreter;
mod load;
mod memory;
mod producer;
mod program;
mod record;
mod scope;
mod sending;

use std::ops::Range;
use std::sync::Arc;

use afterimage_model::{Table, TableName, Topic};

pub(crate) use self::arrays::{Array, ArrayReader, Occurrence};
pub use self::copybooks::ScriptSchemas;
pub(crate) use self::description::Description;
use self::destination::Destination;
pub use self::files::ScriptFiles;
pub(crate) use self::interpreter::{Content, Interpreter};
pub(crate) use self::memory::{Memory, SavedMemory};
pub(crate) use self::program::{Program, SendTarget};
pub(crate) use self::record::{Header, Record};
use crate::diagnostic::{Checked, File};
use crate::expression::Environment;
use crate::names::{Name, fitness};
use crate::syntax::tree::{Block, Expression, FieldRef, Procedure, Statement, Variable};

pub struct Script {
    pub(crate) file: Arc<File>,
    /// Its text with the parameters filled in, and its descriptions' columns, for the fingerprint.
    pub(crate) wording: String,
    pub(crate) job_name: String,
    pub(crate) report_every: Option<u64>,
    variables: Vec<Variable>,
    initial_values: Vec<(FieldRef, Expression)>,
    /// The name of the datastore that SOURCE stands in for.
    source: Option<Name>,
    pub(crate) descriptions: Vec<Description>,
    /// There is at least one.
    pub(crate) destinations: Vec<Destination>,
    procedures: Vec<Procedure>,
    /// The statements of `PROCESS`. With none, each record goes to every destination.
    body: Option<Block>,
    schemas: Option<ScriptSchemas>,
    environment: Environment,
    /// What `CDCOP` gives for an update, if that is not the vendor's own letter.
    update_letter: Option<String>,
    has_own_subjects: bool,
    topics: Vec<(Option<String>, Topic)>,
}

impl Script {
    /// Each topic, with the table that may go there, or with none if any may.
    pub fn topics(&self) -> Vec<(Option<String>, Topic)> {
        self.topics.clone()
    }

    /// What the formats must use in place of the `--schema` files, if it describes their records.
    pub fn schemas(&self) -> Option<&ScriptSchemas> {
        self.schemas.as_ref()
    }

    /// Whether it is given each record with its arrays, and makes the child rows itself.
    pub fn reads_whole_records(&self) -> bool {
        self.sources().any(|(_, description)| description.is_read_whole())
    }

    /// Whether it has a `FOR INSERT` target, where each change becomes a row.
    pub fn keeps_a_history(&self) -> bool {
        self.destinations.iter().any(|destination| destination.only_inserts)
    }

    /// Whether it has only options, which took effect when it was loaded.
    pub(crate) fn is_idle(&self) -> bool {
        let has_destination = self.destinations.iter().any(|it| !it.name.text.is_empty());
        self.body.is_none()
            && !self.selects_tables()
            && !has_destination
            && self.report_every.is_none()
    }

    /// False only where it plainly sends every record, with every value.
    pub(crate) fn hides_values(&self) -> bool {
        let sends_record = |statement: &Statement| matches!(statement, Statement::Call(name, arguments) if name.is("REPLICATE") && arguments.len() == 1);
        let mut blocks = self.body.iter().chain(self.procedures.iter().map(|it| &it.body));
        self.selects_tables()
            || self.body.as_ref().is_some_and(|body| !body.iter().any(sends_record))
            || blocks.any(|block| self.assigns_to_fields(block))
    }

    fn assigns_to_fields(&self, block: &Block) -> bool {
        block.iter().any(|statement| match statement {
            Statement::Assign(field, _) => {
                field.owner.is_some()
                    || !self.variables.iter().any(|it| it.name.is(&field.name.text))
            }
            Statement::Call(..) => false,
            Statement::Branch(arms, otherwise) => arms
                .iter()
                .map(|(_, block)| block)
                .chain([otherwise])
                .any(|it| self.assigns_to_fields(it)),
        })
    }

    pub(crate) fn has_variables(&self) -> bool {
        !self.variables.is_empty()
    }

    /// Whether it remembers earlier records, or may act on a change's operation.
    pub(crate) fn depends_on_history(&self) -> bool {
        self.has_variables() || self.wording.to_uppercase().contains("CDCOP")
    }

    /// Where a description's fields are kept while they are mapped.
    fn slots(&self, description: usize) -> Range<usize> {
        let widths = self.descriptions.iter().map(|it| it.table.columns.len());
        let start = widths.take(description).sum();
        start..start + self.descriptions[description].table.columns.len()
    }

    /// There is at least one.
    fn descriptions_named(&self, name: &Name) -> Checked<Vec<usize>> {
        let positions = 0..self.descriptions.len();
        let named = Vec::from_iter(positions.filter(|&it| self.descriptions[it].is_named(name)));
        if named.is_empty() {
            let aliases = self.descriptions.iter().map(|it| it.alias.text.as_str());
            return Err(name.unknown(aliases, "there is no DESCRIPTION named"));
        }
        Ok(named)
    }

    /// The descriptions that a destination is described by.
    fn targets_of(&self, destination: usize) -> impl Iterator<Item = usize> {
        let positions = 0..self.descriptions.len();
        positions.filter(move |&it| self.descriptions[it].targets.contains(&destination))
    }

    fn has_cobol(&self) -> bool {
        self.descriptions.iter().any(|it| it.record.is_some())
    }

    fn check_datastore(&self, name: &Name) -> Checked<()> {
        let names = self.source.iter().chain(self.destinations.iter().map(|it| &it.name));
        name.among(names.map(|it| it.text.as_str()), "there is no DATASTORE named").map(drop)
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

    /// The positions of the description and of the array that a table holds the occurrences of.
    pub(crate) fn array_of(&self, table: &TableName) -> Option<(usize, usize)> {
        self.sources().filter(|(_, it)| !it.is_read_whole()).find_map(|(at, description)| {
            let mut arrays = description.child_tables().iter();
            Some((at, arrays.position(|it| fitness(&it.table.name, table).is_some())?))
        })
    }
}

/// The record that a program is compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub table: &'a Table,
    pub description: Option<usize>,
    /// False while a description is checked before its table is seen, as the schema is not known.
    pub has_its_schema: bool,
}
