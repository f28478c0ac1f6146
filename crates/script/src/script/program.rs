//! A script as it runs for one table: names are positions, and other tables' branches are gone.

use std::ops::Range;

use crate::diagnostic::{Diagnostic, Span};
use crate::expression::Expr;
use crate::mapping::Formula;

#[derive(Default)]
pub(crate) struct Program {
    /// The description of the record's own table.
    pub description: Option<usize>,
    pub(super) steps: Vec<Step>,
    pub sends: Vec<SendTarget>,
    /// The record's columns that it assigns to.
    pub rewritten: Vec<(usize, Span)>,
    pub needs_whole_rows: bool,
    pub(super) key_set_at: Option<Span>,
}

/// Where a `REPLICATE` or an `APPLY` sends a record, and in which shape.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SendTarget {
    pub destination: usize,
    /// `None` for the record's own.
    pub description: Option<usize>,
    /// Where the mapped fields are. With none, the record's are taken by name.
    pub slots: Option<Range<usize>>,
}

pub(super) enum Step {
    Branch(Vec<(Expr, Span, Vec<Step>)>, Vec<Step>),
    Set(Register, Expr, Span),
    Rewrite(usize, Formula),
    ReadBefore(bool),
    Log(Vec<Expr>),
    Send(usize, Span),
    Fail(Diagnostic),
}

#[derive(Clone, Copy)]
pub(super) enum Register {
    Variable(usize),
    Slot(usize),
    UserData,
    /// The URL of the destination at this position.
    Url(usize),
    Key(usize),
}

impl Step {
    /// The error that running it would give for any row, if there is one.
    pub fn certain_error(&self) -> Option<&Diagnostic> {
        match self {
            Step::Fail(diagnostic) => Some(diagnostic),
            Step::Branch(arms, _) => arms.first()?.0.certain_error(),
            Step::Set(_, expr, _) | Step::Rewrite(_, Formula { expr, .. }) => expr.certain_error(),
            Step::Log(parts) => parts.iter().find_map(Expr::certain_error),
            Step::ReadBefore(_) | Step::Send(..) => None,
        }
    }
}
