//! A script as it runs for one table: names are positions, and other tables' branches are gone.

use std::ops::Range;

use super::ArrayReader;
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
    /// The arrays that it goes through with `STOPINIT`.
    pub(super) stopping: Vec<usize>,
    /// For a record that is read whole.
    pub reader: ArrayReader,
}

/// Where a `REPLICATE` or an `APPLY` sends a record, and in which shape.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SendTarget {
    pub destination: usize,
    /// `None` for the record's own.
    pub description: Option<usize>,
    /// Where the mapped fields are. With none, the record's are taken by name.
    pub slots: Option<Range<usize>>,
    /// Whether it is sent for each occurrence of an array.
    pub is_repeated: bool,
}

pub(super) enum Step {
    Branch(Vec<(Expr, Span, Vec<Step>)>, Vec<Step>),
    Set(Register, Expr, Span),
    /// Gives a slot a value, unless an assignment has.
    Fill(usize, Expr, Span),
    Clear(Range<usize>),
    Norm(Norm),
    Rewrite(usize, Formula),
    ReadBefore(bool),
    Log(Vec<Expr>),
    Send(usize, Span),
    Fail(Diagnostic),
}

pub(super) struct Norm {
    pub array: usize,
    /// For an array inside another, how many `NORM`s are around the one for that array.
    pub parent_depth: Option<usize>,
    pub stops_at_blank: bool,
    pub steps: Vec<Step>,
    /// The slots that its steps change. Each occurrence finds them as the `NORM` did.
    pub slots: Vec<usize>,
    pub span: Span,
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

impl Program {
    pub fn maps_fields(&self) -> bool {
        self.sends.iter().any(|send| send.slots.is_some())
    }

    /// Whether it sends every record as it stands, to places that do not depend on the record. It
    /// can then treat the rows of the record's child tables in the same way, one by one.
    pub fn only_replicates(&self, is_like_own: impl Fn(usize) -> bool) -> bool {
        self.steps.iter().all(|step| match step {
            Step::Send(send, _) => {
                let SendTarget { description, slots, .. } = &self.sends[*send];
                slots.is_none() && description.is_none_or(&is_like_own)
            }
            Step::Set(Register::Url(_), Expr::Constant(_), _) => true,
            _ => false,
        })
    }
}

impl Step {
    /// The error that running it would give for any row, if there is one.
    pub fn certain_error(&self) -> Option<&Diagnostic> {
        match self {
            Step::Fail(diagnostic) => Some(diagnostic),
            Step::Branch(arms, _) => arms.first()?.0.certain_error(),
            Step::Set(_, expr, _) | Step::Rewrite(_, Formula { expr, .. }) => expr.certain_error(),
            Step::Log(parts) => parts.iter().find_map(Expr::certain_error),
            Step::Norm(norm) => norm.steps.iter().find_map(Step::certain_error),
            Step::Fill(..) | Step::Clear(_) | Step::ReadBefore(_) | Step::Send(..) => None,
        }
    }
}
