//! Looks for the key of a table whose messages name none.
//!
//! A wrong key makes rows overwrite each other, so distinct values are not enough. The producer
//! must itself find rows by those columns, and by no others, in every update and delete.

use std::collections::HashSet;

use afterimage_model::{Cell, Change, Operation, Row};

#[derive(Default)]
pub struct KeyEvidence {
    /// The table's first rows, from before any was changed.
    sample: Vec<Row>,
    is_sample_closed: bool,
    sought_by: SoughtBy,
}

#[derive(Default, PartialEq)]
enum SoughtBy {
    #[default]
    Unknown,
    Columns(Vec<usize>),
    Various,
}

impl KeyEvidence {
    /// `positions` places the change's columns among the draft's. `room` is the memory that is left
    /// for the samples of all tables.
    pub fn add(&mut self, change: &Change, positions: &[usize], room: &mut usize) {
        let values = |row| Row::cells(row).zip(positions).filter(|it| it.0.value().is_some());
        if change.operation != Operation::Insert {
            self.is_sample_closed |= !self.sample.is_empty();
        } else if !self.is_sample_closed {
            let mut row = Row::default();
            values(&change.after).for_each(|(cell, &position)| row.set(position, cell));
            match room.checked_sub(size_of::<Row>() + row.heap_bytes()) {
                Some(left) => {
                    *room = left;
                    self.sample.push(row);
                }
                None => self.is_sample_closed = true,
            }
        }
        if matches!(change.operation, Operation::Insert | Operation::Clear) {
            return;
        }
        let mut columns = Vec::from_iter(values(&change.before).map(|(_, &position)| position));
        columns.sort_unstable();
        self.sought_by = match std::mem::take(&mut self.sought_by) {
            known if columns.is_empty() => known,
            SoughtBy::Unknown => SoughtBy::Columns(columns),
            SoughtBy::Columns(known) if known == columns => SoughtBy::Columns(known),
            _ => SoughtBy::Various,
        };
    }

    /// The columns that rows are found by, if they are unique and the rows have others too.
    pub fn key(&self) -> Option<&[usize]> {
        let SoughtBy::Columns(key) = &self.sought_by else { return None };
        let has_more = |row: &Row| row.cells().filter_map(Cell::value).count() > key.len();
        (self.sample.iter().all(has_more) && self.is_unique(key)).then_some(key)
    }

    /// The first column that could be the key, with the number of rows that show it.
    pub fn candidate(&self, width: usize) -> Option<(usize, usize)> {
        let column = (0..width).find(|&column| self.is_unique(&[column]));
        column.zip(Some(self.sample.len()).filter(|rows| *rows > 1))
    }

    fn is_unique(&self, columns: &[usize]) -> bool {
        let mut seen = HashSet::new();
        !self.sample.is_empty()
            && self.sample.iter().all(|row| {
                let key: Option<Vec<_>> = columns.iter().map(|&at| row.get(at).value()).collect();
                key.is_some_and(|key| seen.insert(key))
            })
    }
}
