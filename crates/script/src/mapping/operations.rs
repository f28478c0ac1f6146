//! Operations that are ignored, or sent as another.

use afterimage_model::{Change, Operation, Row, Table};

use super::{Image, Side};
use crate::diagnostic::{Checked, Span};

#[derive(Clone, Default, PartialEq)]
pub struct Operations {
    pub ignored: Vec<Operation>,
    pub replaced: Vec<(Operation, Operation)>,
}

impl Operations {
    /// The clear that starts a reload is not a truncate at the source, and is judged later.
    pub fn ignores(&self, operation: Operation, is_bulk: bool) -> bool {
        self.ignored.contains(&operation) && !(is_bulk && operation == Operation::Clear)
    }

    /// Whether the target may have rows that a load does not bring, and is meant to.
    pub fn keeps_rows(&self) -> bool {
        self.ignored.iter().any(|it| !matches!(it, Operation::Update | Operation::Merge))
    }

    /// An insert overwrites, so one made from part of a row would wipe out the rest.
    pub(super) fn makes_inserts(&self) -> bool {
        self.replaced.iter().any(|&(old, new)| new == Operation::Insert && old != new)
    }

    pub(super) fn replace(&self, change: &mut Change, table: &Table, span: Span) -> Checked<()> {
        let Some(&(_, new)) = self.replaced.iter().find(|(old, _)| *old == change.operation) else {
            return Ok(());
        };
        if new == Operation::Insert && change.operation != new {
            change.after = Image::new(change, table, Side::New).to_whole_row(span)?;
            (change.before, change.whole_row) = (Row::default(), true);
        }
        change.operation = new;
        Ok(())
    }
}
