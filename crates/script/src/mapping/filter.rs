//! Keeps a target equal to a `WHERE` on its source.
//!
//! The target holds a row exactly if its last version passed. So a change is judged twice: its old
//! row says whether the target has it, and its new row whether the target should.

use afterimage_model::{Change, Operation, Row, Table, Transaction};

use super::{Formula, Image, Side, Verdict, unsent};
use crate::diagnostic::Checked;

pub struct Filter(pub Formula);

impl Filter {
    /// An update that moves a row into or out of the filter becomes an insert, merge or delete.
    pub(super) fn apply(
        &self,
        change: &mut Change,
        table: &Table,
        transaction: &Transaction,
    ) -> Checked<Verdict> {
        let Formula { expr, span, .. } = &self.0;
        let image = |side| Image::new(change, table, side).within(transaction);
        let passes = |side| Ok(expr.evaluate(&image(side))?.holds());
        let is_in = || passes(Side::New)?.ok_or_else(|| unsent(*span));
        let was_in = match change.operation {
            Operation::Clear => return Ok(Verdict::Keep),
            Operation::Insert => return is_in().map(Verdict::keep_if),
            // Deleting a row that may not be there does no harm.
            Operation::Delete => return Ok(Verdict::keep_if(passes(Side::Old)? != Some(false))),
            Operation::Update | Operation::Merge => passes(Side::Before)?,
        };
        let whole_row = || image(Side::New).to_whole_row(*span);
        let (operation, before, after) = match (was_in, is_in()?) {
            (Some(true), true) => return Ok(Verdict::Keep),
            (Some(false), false) => return Ok(Verdict::Discard),
            (_, false) => (Operation::Delete, image(Side::Before).to_row(), Row::default()),
            (Some(false), true) => (Operation::Insert, Row::default(), whole_row()?),
            (None, true) => (Operation::Merge, change.before.clone(), whole_row()?),
        };
        change.whole_row = operation != Operation::Delete;
        (change.operation, change.before, change.after) = (operation, before, after);
        Ok(Verdict::Keep)
    }
}
