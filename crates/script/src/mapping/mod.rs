//! Turns the changes of one table into those of another: a rule, a description or a spelling,
//! bound to one version of its input.

mod filter;
mod image;
mod operations;

use std::collections::HashSet;
use std::sync::Arc;

use afterimage_model::declaration::{Declared, TableDeclaration};
use afterimage_model::{
    Cell, Change, Cleaner, Column, ErrorKind, Operation, Result, Row, Table, TableName, Transaction,
};

pub use self::filter::Filter;
pub use self::image::{Image, Side, unsent};
pub use self::operations::Operations;
use crate::diagnostic::{Checked, File, Span};
use crate::expression::{Expr, Fit, Input};

/// The table that a mapping is to make.
pub struct Draft {
    pub name: TableName,
    pub fields: Vec<OutputColumn>,
    pub key: Vec<usize>,
}

pub struct OutputColumn {
    pub column: Column,
    pub derivation: Derivation,
}

pub enum Derivation {
    Copy(usize, Option<Fit>),
    Cleaned { from: usize, is_key: bool, cleaner: Arc<dyn Cleaner> },
    Computed(Formula),
    Absent,
}

pub struct Formula {
    pub expr: Expr,
    /// The columns that it reads.
    pub inputs: Vec<usize>,
    reads_metadata: bool,
    pub span: Span,
}

pub struct Mapping {
    pub file: Arc<File>,
    span: Span,
    pub input: Arc<Table>,
    pub output: Arc<Table>,
    derivations: Vec<Derivation>,
    /// If every column stays where it is, those whose values may be respelled.
    in_place: Option<Vec<(usize, Fit)>>,
    has_absent: bool,
    pub filter: Option<Filter>,
    pub operations: Operations,
    /// The output columns that a rule's `key` names, even if the table turns out to have no key.
    pub named_key: Vec<usize>,
}

/// Whether a change goes on to the target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    Discard,
}

impl Verdict {
    fn keep_if(condition: bool) -> Self {
        if condition { Self::Keep } else { Self::Discard }
    }
}

impl Formula {
    fn reads_change(&self) -> bool {
        self.expr.reads(|input| matches!(input, Input::Change(_)))
    }
}

impl Draft {
    /// The table as it is.
    pub fn of(table: &Table) -> Self {
        let copy = |(position, column): (usize, &Column)| OutputColumn {
            column: column.clone(),
            derivation: Derivation::Copy(position, None),
        };
        let fields = table.columns.iter().enumerate().map(copy).collect();
        Self { name: table.name.clone(), fields, key: table.key.clone() }
    }

    /// Without the other columns, which must not be in its key.
    pub fn keeping(self, is_kept: impl Fn(usize) -> bool) -> Self {
        let key =
            self.key.iter().map(|&column| (0..column).filter(|&it| is_kept(it)).count()).collect();
        let fields = self.fields.into_iter().enumerate().filter(|(column, _)| is_kept(*column));
        Self { name: self.name, fields: fields.map(|(_, field)| field).collect(), key }
    }

    /// An error that has no more exact place is reported at `span`.
    pub fn finish(self, input: &Arc<Table>, file: &Arc<File>, span: Span) -> Checked<Mapping> {
        let Self { name, fields, key } = self;
        let (columns, derivations): (Vec<_>, Vec<_>) =
            fields.into_iter().map(|field| (field.column, field.derivation)).unzip();
        let mut seen = HashSet::new();
        if let Some(duplicate) = columns.iter().find(|column| !seen.insert(&column.name)) {
            let message = format!("{name} would have two columns named {}", duplicate.name);
            return Err(span.error(message, "rename or drop one of them"));
        }
        let mut in_place = (derivations.len() == input.columns.len()).then(Vec::new);
        for (position, derivation) in derivations.iter().enumerate() {
            match (derivation, &mut in_place) {
                (Derivation::Copy(from, fit), Some(fits)) if *from == position => {
                    fits.extend(fit.map(|fit| (position, fit)));
                }
                _ => in_place = None,
            }
        }
        let mut output = Table::new(name, columns, key, input.defined_at);
        if let Some(declared) = input.declaration.get() {
            // A key that a rule gives comes before any of the source's.
            let keeps_key = output.key_names().eq(input.key_names());
            let key = if keeps_key { declared.key.clone() } else { Vec::new() };
            output.declaration = Declared::new(TableDeclaration { key, ..declared.clone() });
        }
        Ok(Mapping {
            file: file.clone(),
            span,
            input: input.clone(),
            output: output.into(),
            has_absent: derivations
                .iter()
                .any(|derivation| matches!(derivation, Derivation::Absent)),
            derivations,
            in_place,
            filter: None,
            operations: Operations::default(),
            named_key: Vec::new(),
        })
    }
}

impl Mapping {
    /// Rewrites the change's rows. Its `table` is left for the caller to set.
    pub fn apply(&self, change: &mut Change, transaction: &Transaction) -> Checked<Verdict> {
        let is_bulk = transaction.bulk;
        if self.operations.ignores(change.operation, is_bulk) {
            return Ok(Verdict::Discard);
        }
        if let Some(filter) = &self.filter
            && (filter.apply(change, &self.input, transaction)? == Verdict::Discard
                || self.operations.ignores(change.operation, is_bulk))
        {
            return Ok(Verdict::Discard);
        }
        self.operations.replace(change, &self.input, self.span)?;
        if change.operation != Operation::Clear && !self.leaves_alone(change) {
            let old = if change.operation == Operation::Delete { Side::Old } else { Side::Before };
            let image = |side| Image::new(change, &self.input, side).within(transaction);
            let before = self.row(&change.before, image(old))?;
            change.after = self.row(&change.after, image(Side::New))?;
            change.before = before;
            change.whole_row &= !self.has_absent;
        }
        Ok(Verdict::Keep)
    }

    fn leaves_alone(&self, change: &Change) -> bool {
        let fits = |row: &Row, &(column, fit): &(usize, Fit)| {
            row.get(column).value().is_none_or(|text| fit.apply(text).is_ok_and(|it| it == text))
        };
        let all_fit = |row| self.in_place.iter().flatten().all(|it| fits(row, it));
        self.in_place.is_some() && all_fit(&change.before) && all_fit(&change.after)
    }

    fn row(&self, sent: &Row, image: Image) -> Checked<Row> {
        if sent.is_empty() {
            return Ok(Row::default());
        }
        let mut row = Row::with_capacity(self.derivations.len(), sent.text().len() + 32);
        let columns = self.derivations.iter().zip(&self.output.columns);
        for (position, (derivation, column)) in columns.enumerate() {
            match derivation {
                Derivation::Copy(from, None) => row.push(sent.get(*from)),
                Derivation::Copy(from, Some(fit)) => match sent.get(*from).value() {
                    None => row.push(sent.get(*from)),
                    Some(text) => {
                        let fitted = fit.apply(text).map_err(|why| {
                            let fix = "widen the column's definition, or cut or round it in a rule";
                            self.span.rejection(format!("column {}: {why}", column.name), fix)
                        })?;
                        row.push_with(|buffer| buffer.push_str(&fitted));
                    }
                },
                Derivation::Cleaned { from, is_key, cleaner } => match sent.get(*from).value() {
                    None => row.push(sent.get(*from)),
                    Some(text) => {
                        let cleaned = cleaner.clean(text, *is_key, &|_| None).map_err(|error| {
                            self.span.locate(error.at(format_args!("column {}", column.name)))
                        })?;
                        row.push(cleaned.as_deref().map_or(Cell::Null, Cell::Value));
                    }
                },
                // The old row came in another message, of which nothing is known. A row with no key
                // is found by all of its old values, so there this one must not be tested.
                Derivation::Computed(formula)
                    if formula.reads_metadata && !self.output.key.contains(&position) =>
                {
                    match image.side {
                        Side::Before | Side::Old if self.output.key.is_empty() => {
                            row.push(Cell::Absent)
                        }
                        Side::Before => row.push(Cell::Null),
                        _ => row.push(formula.value(&image)?.cell()),
                    }
                }
                Derivation::Computed(formula) => row.push(formula.value(&image)?.cell()),
                Derivation::Absent => row.push(Cell::Absent),
            }
        }
        Ok(row)
    }

    /// Maps the values that an alteration gives to the existing rows in the columns that it adds.
    pub fn fill(&self, filling: Row) -> Result<Row> {
        let change = Change::insert(self.input.clone(), filling);
        let added = |column: usize| !change.after.get(column).is_absent();
        let mixes = |it: &&Formula| {
            it.inputs.iter().any(|&at| added(at)) && !it.inputs.iter().all(|&at| added(at))
        };
        let name = &self.input.name;
        let filled = match self.formulas().find(mixes) {
            Some(formula) => Err(formula.span.error(
                "a column that this reads was added, and the rows already sent lack the result",
                format!("load them again with --reload {name}"),
            )),
            None => self.row(&change.after, Image::new(&change, &self.input, Side::Filling)),
        };
        // An alteration cannot be set aside as a row can.
        filled.map_err(|it| self.file.row_error(it, name).with_kind(ErrorKind::Fatal))
    }

    /// Maps a row that has only the values which are the same in every row, to another such row.
    pub fn constants(&self, input: Row) -> Row {
        let change = Change::insert(self.input.clone(), input);
        let (image, mut row) = (Image::new(&change, &self.input, Side::Filling), Row::default());
        for derivation in &self.derivations {
            let value = match derivation {
                Derivation::Copy(from, fit) => image.cell(*from).value().and_then(|text| {
                    fit.map_or(Some(text.into()), |fit| fit.apply(text).ok().map(String::from))
                }),
                Derivation::Computed(formula) if !formula.reads_metadata => {
                    formula.value(&image).ok().and_then(|it| it.cell().value().map(String::from))
                }
                Derivation::Computed(_) | Derivation::Cleaned { .. } | Derivation::Absent => None,
            };
            row.push(value.as_deref().map_or(Cell::Absent, Cell::Value));
        }
        row
    }

    /// Whether an output column is computed from what is known of the change.
    pub fn reads_change(&self, column: usize) -> bool {
        matches!(&self.derivations[column], Derivation::Computed(it) if it.reads_change())
    }

    /// Whether the changes that it lets through can differ from what a load would give.
    pub fn depends_on_history(&self) -> bool {
        self.operations != Operations::default()
            || self.filter.as_ref().is_some_and(|filter| filter.0.reads_change())
    }

    /// The input column that an output column is an exact copy of, if there is one.
    pub fn copy_of(&self, column: usize) -> Option<usize> {
        if let Derivation::Copy(from, None) = self.derivations.get(column)? {
            Some(*from)
        } else {
            None
        }
    }

    /// The input column whose values an output column shows, as they are or cleaned.
    pub fn shown_in(&self, column: usize) -> Option<usize> {
        match self.derivations.get(column)? {
            Derivation::Cleaned { from, .. } => Some(*from),
            _ => self.copy_of(column),
        }
    }

    /// The input columns that an output column is made from.
    pub fn inputs_of(&self, column: usize) -> &[usize] {
        match &self.derivations[column] {
            Derivation::Copy(from, _) | Derivation::Cleaned { from, .. } => {
                std::slice::from_ref(from)
            }
            Derivation::Computed(formula) => &formula.inputs,
            Derivation::Absent => &[],
        }
    }

    fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.derivations.iter().filter_map(|derivation| match derivation {
            Derivation::Computed(formula) => Some(formula),
            _ => None,
        })
    }

    /// Whether it needs more of an updated row than its key and its changed columns.
    pub fn needs_whole_rows(&self) -> bool {
        let beyond_key = |inputs: &[usize]| inputs.iter().any(|at| !self.input.key.contains(at));
        let has_another_key = self.output.key.iter().any(|&at| match &self.derivations[at] {
            Derivation::Copy(from, _) | Derivation::Cleaned { from, .. } => beyond_key(&[*from]),
            Derivation::Computed(formula) => beyond_key(&formula.inputs),
            Derivation::Absent => false,
        });
        has_another_key
            || self.operations.makes_inserts()
            || self.filter.as_ref().is_some_and(|filter| beyond_key(&filter.0.inputs))
            || self.formulas().any(|it| it.inputs.len() > 1 && beyond_key(&it.inputs))
    }
}
