//! The rows of a record's images, and the typed changes that lead from one image to the other.

use std::sync::Arc;

use afterimage_model::{Cell, Change, Operation, Result, Row, Table};

use super::{RecordChange, Side};
use crate::catalog::{Catalog, Image};
use crate::input::limits::check_record_bytes;
use crate::nested::row_changes::{ArrayChange, replacing_row_changes, row_changes};

/// The rows of one image. Their values are not yet cleaned or checked.
#[derive(Default)]
pub struct ImageRows {
    pub record: Row,
    arrays: Vec<ArrayRows>,
    bytes: usize,
}

#[derive(Clone, Default)]
struct ArrayRows {
    rows: Vec<Row>,
    is_unknown: bool,
    /// Whether, wherever it was met, it had every occurrence that there can be.
    is_full: Option<bool>,
}

/// The tables that a change of one record may touch.
pub struct RecordTables {
    pub record: Arc<Table>,
    /// Each with the position of the array that it lies in, which is an earlier one.
    pub arrays: Vec<(Arc<Table>, Option<usize>)>,
    pub descendants: Vec<Arc<Table>>,
}

impl ImageRows {
    pub fn new(arrays: usize) -> Self {
        Self { arrays: vec![ArrayRows::default(); arrays], ..Self::default() }
    }

    pub fn push(&mut self, array: usize, row: Row) -> Result<()> {
        self.bytes += size_of::<Change>() + row.heap_bytes();
        self.arrays[array].rows.push(row);
        check_record_bytes(self.bytes)
    }

    /// The image does not say which rows the array has.
    pub fn mark_unknown(&mut self, array: usize) {
        self.arrays[array].is_unknown = true;
    }

    pub fn mark_length(&mut self, array: usize, is_full: bool) {
        *self.arrays[array].is_full.get_or_insert(true) &= is_full;
    }

    /// What holds for an array holds for those within it. An array that no message has shown is in none
    /// of an after image's occurrences.
    fn settle(&mut self, tables: &RecordTables, side: Side) {
        for (array, (_, outer)) in tables.arrays.iter().enumerate() {
            if array == self.arrays.len() {
                let is_unknown = outer.is_none() || side == Side::Before;
                self.arrays.push(ArrayRows { is_unknown, ..ArrayRows::default() });
            }
            if let Some(&ArrayRows { is_unknown, is_full, .. }) = outer.map(|it| &self.arrays[it]) {
                self.arrays[array].is_unknown |= is_unknown;
                self.arrays[array].is_full =
                    self.arrays[array].is_full.filter(|_| is_full == Some(true));
            }
        }
    }

    /// The memory that its rows will take once they have the record's key and all their columns.
    fn completed_bytes(&self, tables: &RecordTables) -> usize {
        let key = tables.record.key.iter().filter_map(|&column| self.record.get(column).value());
        let key_bytes: usize = key.map(str::len).sum();
        let added = self.arrays.iter().zip(&tables.arrays).map(|(array, (table, _))| {
            array.rows.len() * (key_bytes + table.columns.len() * size_of::<u64>())
        });
        self.bytes + added.sum::<usize>()
    }
}

/// The changes of the rows, cleaned and checked as any feed's are.
pub fn typed_changes(
    message: &RecordChange,
    operation: Operation,
    tables: &RecordTables,
    images: [Option<ImageRows>; 2],
    catalog: &mut Catalog,
) -> Result<Vec<Change>> {
    let [mut before, mut after] = images.map(Option::unwrap_or_default);
    for (image, side) in [(&mut before, Side::Before), (&mut after, Side::After)] {
        image.settle(tables, side);
        check_record_bytes(image.completed_bytes(tables))?;
    }
    let sides = before.arrays.into_iter().zip(after.arrays);
    let arrays = tables.arrays.iter().zip(sides).map(|((table, _), (before, after))| ArrayChange {
        table: table.clone(),
        before: (!before.is_unknown).then_some(before.rows),
        is_full: after.is_full == Some(true),
        after: (!after.is_unknown).then_some(after.rows),
    });
    let is_whole = (0..tables.record.columns.len()).all(|it| !after.record.get(it).is_absent());
    let record =
        Change::new(tables.record.clone(), operation, before.record, after.record, is_whole);
    let split = if message.replaces_arrays { replacing_row_changes } else { row_changes };
    let changes = split(record, arrays.collect(), &tables.descendants)?;
    let typed = |raw: Change| {
        let table = catalog.table(&raw.table.name.schema, &raw.table.name.table)?;
        let images = [&raw.before, &raw.after].map(image);
        let change = table.change(raw.operation, images, &[], || message.time)?;
        Ok(Change { whole_row: raw.whole_row, envelope: raw.envelope, ..change })
    };
    changes.into_iter().map(typed).collect()
}

fn image(row: &Row) -> Image<'_> {
    let mut image = Image::default();
    for (column, cell) in row.cells().enumerate().filter(|(_, cell)| *cell != Cell::Absent) {
        image.put(column, cell.value().map(Into::into));
    }
    image
}
