//! The row of a change as it was or as it is, for an expression to read.

use afterimage_model::{Cell, Change, Row, Table, Transaction};

use super::Formula;
use crate::diagnostic::{Checked, Diagnostic, Span};
use crate::expression::{Expr, Input, Inputs, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    New,
    /// Before an update. A source may leave out a key that did not change.
    Before,
    /// A deleted row, in whichever image the source put it.
    Old,
    /// The added columns of an altered table.
    Filling,
}

#[derive(Clone, Copy)]
pub struct Image<'a> {
    change: &'a Change,
    table: &'a Table,
    pub(super) side: Side,
    transaction: Option<&'a Transaction>,
}

impl<'a> Image<'a> {
    pub fn new(change: &'a Change, table: &'a Table, side: Side) -> Self {
        Self { change, table, side, transaction: None }
    }

    /// For an expression that may ask about the change's transaction.
    pub fn within(self, transaction: &'a Transaction) -> Self {
        Self { transaction: Some(transaction), ..self }
    }

    pub fn cell(self, column: usize) -> Cell<'a> {
        match self.side {
            Side::New | Side::Filling => self.change.new_cell(column),
            Side::Before if !self.table.key.contains(&column) => self.change.before.get(column),
            Side::Before | Side::Old => self.change.old_cell(column),
        }
    }

    pub fn to_row(self) -> Row {
        (0..self.table.columns.len()).map(|column| self.cell(column)).collect()
    }

    /// The row, for a target that may have no earlier version to fill its gaps from.
    pub fn to_whole_row(self, span: Span) -> Checked<Row> {
        let row = self.to_row();
        if !self.change.whole_row && row.cells().any(Cell::is_absent) {
            return Err(span.error(
                "the row may be new to the target, and the source did not send all of it",
                "have the source send whole rows, or for a feed set partial_rows=complete and \
                 rows.store; then load the table again with --reload",
            ));
        }
        Ok(row)
    }

    /// Whether the change gives the column a value that may be new.
    fn sets(self, column: usize) -> bool {
        let Change { before, after, .. } = self.change;
        let is_same_key = self.table.key.contains(&column) && before.get(column).is_absent();
        !after.get(column).is_absent() && after.get(column) != before.get(column) && !is_same_key
    }
}

impl Inputs for Image<'_> {
    fn get(&self, input: Input) -> Value<'_> {
        match input {
            Input::Column(column) => self.cell(column).into(),
            Input::Broker(field) => field.of(self.change),
            Input::Change(field) => {
                self.transaction.map_or(Value::Absent, |it| field.of(self.change, it))
            }
            _ => Value::Absent,
        }
    }
}

impl Formula {
    pub fn new(expr: Expr, inputs: Vec<usize>, span: Span) -> Self {
        Self { reads_metadata: expr.reads_metadata(), expr, inputs, span }
    }

    /// An absent result leaves the target's column alone. That is right only if none of the
    /// formula's inputs changed, and is otherwise an error.
    pub fn value<'a>(&'a self, image: &'a Image) -> Checked<Value<'a>> {
        match self.expr.evaluate(image)? {
            Value::Absent if image.side == Side::New && self.has_new_input(*image) => {
                Err(unsent(self.span))
            }
            value => Ok(value),
        }
    }

    pub fn has_new_input(&self, image: Image) -> bool {
        self.inputs.iter().any(|&column| image.sets(column))
    }
}

pub fn unsent(span: Span) -> Diagnostic {
    span.error(
        "this needs a column that the source did not send",
        "have the source send whole rows, or for a feed set partial_rows=complete and \
         rows.store; then load the table again with --reload",
    )
}
