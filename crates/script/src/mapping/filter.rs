//! Keeps a target equal to a `WHERE` on its source.
//!
//! The target holds a row exactly if its last version passed. So a change is judged twice: its old
//! row says whether the target has it, and its new row whether the target should.

use afterimage_model::{Change, Operation, Row, Table};

use super::{Formula, Image, Side, unsent};
use crate::fault::Checked;

pub struct Filter(pub Formula);

impl Filter {
    /// Says whether the change goes on, perhaps as another operation.
    pub(super) fn admit(&self, change: &mut Change, table: &Table) -> Checked<bool> {
        let Formula { expr, span, .. } = &self.0;
        let image = |side| Image::new(change, table, side);
        let passes = |side| Ok(expr.evaluate(&image(side))?.holds());
        let is_in = || passes(Side::New)?.ok_or_else(|| unsent(*span));
        let was_in = match change.operation {
            Operation::Clear => return Ok(true),
            Operation::Insert => return is_in(),
            // Deleting a row that may not be there does no harm.
            Operation::Delete => return Ok(passes(Side::Old)? != Some(false)),
            Operation::Update | Operation::Merge => passes(Side::Before)?,
        };
        let (operation, before, after) = match (was_in, is_in()?) {
            (Some(true), true) => return Ok(true),
            (Some(false), false) => return Ok(false),
            (_, false) => (Operation::Delete, image(Side::Before).to_row(), Row::default()),
            (was_in, true) => {
                let row = image(Side::New).to_row();
                if !change.whole_row && row.cells().any(|cell| cell.is_absent()) {
                    return Err(span.fault(
                        "the row may be new to the target, and the source did not send all of it",
                        "have the source send whole rows",
                    ));
                }
                match was_in {
                    Some(_) => (Operation::Insert, Row::default(), row),
                    None => (Operation::Merge, change.before.clone(), row),
                }
            }
        };
        change.whole_row = operation != Operation::Delete;
        (change.operation, change.before, change.after) = (operation, before, after);
        Ok(true)
    }
}
