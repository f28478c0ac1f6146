//! Operations that are ignored, or sent as another.

use afterimage_model::{Change, Operation, Row, Table};

use super::{Image, Side};

#[derive(Clone, Default)]
pub struct Operations {
    pub ignored: Vec<Operation>,
    pub replaced: Vec<(Operation, Operation)>,
}

impl Operations {
    /// The clear that starts a load again is ours, and no truncate of the source's.
    pub fn ignores(&self, operation: Operation, is_bulk: bool) -> bool {
        self.ignored.contains(&operation) && !(is_bulk && operation == Operation::Clear)
    }

    pub(super) fn replace(&self, change: &mut Change, table: &Table) {
        let Some(&(_, new)) = self.replaced.iter().find(|(old, _)| *old == change.operation) else {
            return;
        };
        if new == Operation::Insert {
            change.after = Image::new(change, table, Side::New).to_row();
            change.before = Row::default();
        }
        change.operation = new;
    }
}
