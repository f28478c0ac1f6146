//! Turns the changes of one table into those of another: a rule, a description or a spelling,
//! bound to one version of its input.

mod filter;
mod image;
mod operations;

use std::collections::HashSet;
use std::sync::Arc;

use afterimage_model::{Cell, Change, Column, Operation, Result, Row, Table, TableName};

pub use self::filter::Filter;
pub use self::image::{Image, Side, unsent};
pub use self::operations::Operations;
use crate::expression::{Expr, Fit};
use crate::fault::{Checked, File, Span};

/// The table that a mapping is to make.
pub struct Draft {
    pub name: TableName,
    pub fields: Vec<Field>,
    pub key: Vec<usize>,
}

pub struct Field {
    pub column: Column,
    pub origin: Origin,
}

pub enum Origin {
    Copy(usize, Option<Fit>),
    Computed(Formula),
    Absent,
}

pub struct Formula {
    pub expr: Expr,
    /// The columns that it reads.
    pub inputs: Vec<usize>,
    pub span: Span,
}

pub struct Mapping {
    pub file: Arc<File>,
    span: Span,
    pub input: Arc<Table>,
    pub output: Arc<Table>,
    origins: Vec<Origin>,
    /// If every column stays where it is, those whose values may be respelled.
    in_place: Option<Vec<(usize, Fit)>>,
    has_absent: bool,
    pub filter: Option<Filter>,
    pub operations: Operations,
}

impl Draft {
    /// The table as it is.
    pub fn of(table: &Table) -> Self {
        let copy = |(position, column): (usize, &Column)| Field {
            column: column.clone(),
            origin: Origin::Copy(position, None),
        };
        let fields = table.columns.iter().enumerate().map(copy).collect();
        Self { name: table.name.clone(), fields, key: table.key.clone() }
    }

    /// `span` is blamed for whatever has no better place.
    pub fn finish(self, input: &Arc<Table>, file: &Arc<File>, span: Span) -> Checked<Mapping> {
        let Self { name, fields, key } = self;
        let (columns, origins): (Vec<_>, Vec<_>) =
            fields.into_iter().map(|field| (field.column, field.origin)).unzip();
        let mut seen = HashSet::new();
        if let Some(twin) = columns.iter().find(|column| !seen.insert(&column.name)) {
            let message = format!("{name} would have two columns named {}", twin.name);
            return Err(span.fault(message, "rename or drop one of them"));
        }
        let mut in_place = (origins.len() == input.columns.len()).then(Vec::new);
        for (position, origin) in origins.iter().enumerate() {
            match (origin, &mut in_place) {
                (Origin::Copy(from, fit), Some(fits)) if *from == position => {
                    fits.extend(fit.map(|fit| (position, fit)));
                }
                _ => in_place = None,
            }
        }
        Ok(Mapping {
            file: file.clone(),
            span,
            input: input.clone(),
            output: Table { name, columns, key, defined_at: input.defined_at }.into(),
            has_absent: origins.iter().any(|origin| matches!(origin, Origin::Absent)),
            origins,
            in_place,
            filter: None,
            operations: Operations::default(),
        })
    }
}

impl Mapping {
    /// Says whether the change goes on. Its `table` is left for the caller to set.
    pub fn apply(&self, change: &mut Change, is_bulk: bool) -> Checked<bool> {
        if self.operations.ignores(change.operation, is_bulk) {
            return Ok(false);
        }
        if let Some(filter) = &self.filter
            && (!filter.admit(change, &self.input)?
                || self.operations.ignores(change.operation, is_bulk))
        {
            return Ok(false);
        }
        self.operations.replace(change, &self.input, self.span)?;
        if change.operation != Operation::Clear && !self.leaves_alone(change) {
            let old = if change.operation == Operation::Delete { Side::Old } else { Side::Before };
            let before = self.row(&change.before, Image::new(change, &self.input, old))?;
            change.after = self.row(&change.after, Image::new(change, &self.input, Side::New))?;
            change.before = before;
            change.whole_row &= !self.has_absent;
        }
        Ok(true)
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
        let mut row = Row::with_capacity(self.origins.len(), sent.text().len() + 32);
        for (origin, column) in self.origins.iter().zip(&self.output.columns) {
            match origin {
                Origin::Copy(from, None) => row.push(sent.get(*from)),
                Origin::Copy(from, Some(fit)) => match sent.get(*from).value() {
                    None => row.push(sent.get(*from)),
                    Some(text) => {
                        let fitted = fit.apply(text).map_err(|why| {
                            let fix = "widen the column's definition, or cut or round it in a rule";
                            self.span.fault(format!("column {}: {why}", column.name), fix)
                        })?;
                        row.push_with(|buffer| buffer.push_str(&fitted));
                    }
                },
                Origin::Computed(formula) => row.push(formula.value(&image)?.cell()),
                Origin::Absent => row.push(Cell::Absent),
            }
        }
        Ok(row)
    }

    /// What the rows already delivered come to hold in the columns that an alteration adds.
    pub fn fill(&self, filling: Row) -> Result<Row> {
        let change = Change::insert(self.input.clone(), filling);
        let added = |column: usize| !change.after.get(column).is_absent();
        let mixes = |it: &&Formula| {
            it.inputs.iter().any(|&at| added(at)) && !it.inputs.iter().all(|&at| added(at))
        };
        let name = &self.input.name;
        let filled = match self.formulas().find(mixes) {
            Some(formula) => Err(formula.span.fault(
                "a column that this reads was added, and the rows already sent lack the result",
                format!("load them again with --reload {name}"),
            )),
            None => self.row(&change.after, Image::new(&change, &self.input, Side::Filling)),
        };
        filled.map_err(|fault| self.file.failure(fault, name))
    }

    /// The input's column that one of the output's is, untouched.
    pub fn copy_of(&self, column: usize) -> Option<usize> {
        if let Origin::Copy(from, None) = self.origins.get(column)? { Some(*from) } else { None }
    }

    fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.origins.iter().filter_map(|origin| match origin {
            Origin::Computed(formula) => Some(formula),
            _ => None,
        })
    }

    /// Whether the key and the changed columns of a row are too little.
    pub fn needs_whole_rows(&self) -> bool {
        let beyond_key = |inputs: &[usize]| inputs.iter().any(|at| !self.input.key.contains(at));
        let has_another_key = self.output.key.iter().any(|&at| match &self.origins[at] {
            Origin::Copy(from, _) => beyond_key(&[*from]),
            Origin::Computed(formula) => beyond_key(&formula.inputs),
            Origin::Absent => false,
        });
        has_another_key
            || self.operations.makes_inserts()
            || self.filter.as_ref().is_some_and(|filter| beyond_key(&filter.0.inputs))
            || self.formulas().any(|it| it.inputs.len() > 1 && beyond_key(&it.inputs))
    }
}
