//! A script as it runs for one table: names are positions, and other tables' branches are gone.

use std::ops::Range;

use crate::expression::Expr;
use crate::fault::{Fault, Span};
use crate::mapping::Formula;

#[derive(Default)]
pub(crate) struct Program {
    /// The record's own.
    pub description: Option<usize>,
    pub(super) steps: Vec<Step>,
    pub sends: Vec<Send>,
    /// The record's columns that it assigns to.
    pub rewritten: Vec<(usize, Span)>,
    pub needs_whole_rows: bool,
    pub(super) key_set_at: Option<Span>,
}

/// One way for a record to leave.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Send {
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
    Say(Vec<Expr>),
    Send(usize, Span),
    Fail(Fault),
}

#[derive(Clone, Copy)]
pub(super) enum Register {
    Variable(usize),
    Slot(usize),
    UserData,
    /// Of a destination.
    Url(usize),
    Key(usize),
}

impl Step {
    /// The fault that running it would meet whatever the row.
    pub fn certain_fault(&self) -> Option<&Fault> {
        match self {
            Step::Fail(fault) => Some(fault),
            Step::Branch(arms, _) => arms.first()?.0.certain_fault(),
            Step::Set(_, expr, _) | Step::Rewrite(_, Formula { expr, .. }) => expr.certain_fault(),
            Step::Say(parts) => parts.iter().find_map(Expr::certain_fault),
            Step::ReadBefore(_) | Step::Send(..) => None,
        }
    }
}
