//! Statements that are sent together, each with the number of rows that it must match.
//!
//! A database is several times faster on one statement for many rows than on many statements, so
//! a batch brings like steps together. It moves a step past another only where the two commute:
//! neither table has [effects](crate::Effects), and either the tables differ or each step names one
//! row by an enforced key and the keys differ. A new order can still trip a further unique key.
//! That is an error, not a wrong outcome, and after any error the changes are redone one by one in
//! the source's order.

use std::ops::Range;
use std::sync::Arc;

use afterimage_model::Result;
use foldhash::HashMap;

use crate::{BulkForm, Parameter, Statement};

#[derive(Default)]
pub struct Batch<'a> {
    steps: Vec<Step>,
    parameters: Vec<Parameter<'a>>,
    /// It is raised before and after each step that no other may be moved past.
    stage: usize,
    tables: HashMap<usize, Waves>,
}

/// What a step may read or write.
#[derive(Clone, Copy)]
pub(crate) enum Footprint {
    /// A table, and a hash of the row's key. A collision only keeps two steps in order.
    Row(usize, u64),
    Table(usize),
    Anything,
}

struct Step {
    slot: Slot,
    statement: Arc<Statement>,
    parameters: Range<usize>,
    expected: Option<u64>,
}

/// Where a step is sorted to. Steps that share a slot are on different rows of one table, and may
/// run in any order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    stage: usize,
    table: usize,
    wave: usize,
}

/// Puts each step on a table in the first wave after all the steps that it must follow.
#[derive(Default)]
struct Waves {
    /// The last wave that could touch any row.
    floor: usize,
    top: usize,
    last_for_row: HashMap<u64, usize>,
}

/// Neighbouring steps with one statement, which its [`BulkForm`] form may run at once.
pub struct StatementRun<'b> {
    pub statement: &'b Arc<Statement>,
    steps: &'b [Step],
    parameters: &'b [Parameter<'b>],
}

impl<'a> Batch<'a> {
    pub(crate) fn reserve(&mut self, steps: usize, parameters_each: usize) {
        self.steps.reserve(steps);
        self.parameters.reserve(steps * parameters_each);
    }

    pub(crate) fn push(
        &mut self,
        statement: Arc<Statement>,
        parameters: impl IntoIterator<Item = Result<Parameter<'a>>>,
        expected: u64,
        footprint: impl FnOnce(&[Parameter]) -> Footprint,
    ) -> Result<()> {
        let bind = |bound: &mut Vec<_>| {
            parameters.into_iter().try_for_each(|parameter| parameter.map(|it| bound.push(it)))
        };
        self.push_with(statement, bind, Some(expected), footprint)
    }

    /// `bind` appends the step's parameters.
    pub(crate) fn push_with(
        &mut self,
        statement: Arc<Statement>,
        bind: impl FnOnce(&mut Vec<Parameter<'a>>) -> Result<()>,
        expected: Option<u64>,
        footprint: impl FnOnce(&[Parameter]) -> Footprint,
    ) -> Result<()> {
        let start = self.parameters.len();
        bind(&mut self.parameters)?;
        let slot = self.slot(footprint(&self.parameters[start..]));
        self.steps.push(Step {
            slot,
            statement,
            parameters: start..self.parameters.len(),
            expected,
        });
        Ok(())
    }

    fn slot(&mut self, footprint: Footprint) -> Slot {
        let (table, wave) = match footprint {
            Footprint::Row(table, row) => {
                (table, self.tables.entry(table).or_default().for_row(row))
            }
            Footprint::Table(table) => (table, self.tables.entry(table).or_default().for_table()),
            Footprint::Anything => {
                self.stage += 2;
                return Slot { stage: self.stage - 1, table: 0, wave: 0 };
            }
        };
        Slot { stage: self.stage, table, wave }
    }

    /// Sorts the steps, so that those with the same statement are together where order allows.
    pub(crate) fn regroup(&mut self) {
        self.steps.sort_by_key(|step| (step.slot, step.statement.id));
    }

    pub fn runs(&self) -> impl Iterator<Item = StatementRun<'_>> {
        let together = |a: &Step, b: &Step| {
            a.statement.id == b.statement.id
                && (a.slot == b.slot || matches!(a.statement.bulk_form, Some(BulkForm::Copy(_))))
        };
        let runs = self.steps.chunk_by(together);
        runs.map(|steps| StatementRun {
            statement: &steps[0].statement,
            steps,
            parameters: &self.parameters,
        })
    }
}

impl Waves {
    fn for_row(&mut self, row: u64) -> usize {
        let last = self.last_for_row.entry(row).or_default();
        *last = self.floor.max(*last) + 1;
        self.top = self.top.max(*last);
        *last
    }

    fn for_table(&mut self) -> usize {
        self.top += 1;
        self.floor = self.top;
        self.top
    }
}

impl<'b> StatementRun<'b> {
    /// Each step's parameters, and the rows that it must match. `None` is any number.
    pub fn steps(
        &self,
    ) -> impl ExactSizeIterator<Item = (&'b [Parameter<'b>], Option<u64>)> + Clone {
        self.steps.iter().map(|step| (&self.parameters[step.parameters.clone()], step.expected))
    }
}

/// Compares the rows that statements matched with those that they had to. `None` is any number.
pub fn counts_are_as_expected(expected: &[Option<u64>], counts: &[u64]) -> bool {
    let agrees = |(expected, count): (&Option<u64>, &u64)| expected.is_none_or(|it| it == *count);
    expected.len() == counts.len() && expected.iter().zip(counts).all(agrees)
}
