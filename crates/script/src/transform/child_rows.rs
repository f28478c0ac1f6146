//! Splits a record that was read whole into its own row and those of its child tables.

use afterimage_formats::nested::{ArrayChange, row_changes};
use afterimage_model::{Change, Operation, Result, Row};

use crate::mapping::{Image, Side};
use crate::script::{ArrayReader, Occurrence};

/// The changes that a record stands for, in the order in which they are to be applied. Each comes
/// with the array whose table it is of, unless it is the record's own.
pub(super) fn split(reader: &ArrayReader, record: Change) -> Result<Vec<(Option<usize>, Change)>> {
    let changes = if record.deletes_by_part_of_key() {
        let key = Row::from_iter(record.table.key.iter().map(|&it| record.before.get(it)));
        let of_child = |table| Change { table, before: key.clone(), ..record.clone() };
        let children = reader.arrays.iter().rev().map(|array| of_child(array.table.clone()));
        children.chain([record.clone()]).collect()
    } else {
        let old_side = if record.operation == Operation::Delete { Side::Old } else { Side::Before };
        let rows = |side| rows(reader, Image::new(&record, &record.table, side));
        let after = match record.after.is_empty() {
            true => vec![None; reader.arrays.len()],
            false => rows(Side::New)?,
        };
        let sides = reader.arrays.iter().zip(rows(old_side)?.into_iter().zip(after));
        let arrays = sides.map(|(array, (before, after))| ArrayChange {
            table: array.table.clone(),
            before,
            after,
            is_full: false,
        });
        row_changes(record.clone(), arrays.collect(), &[])?
    };
    let array_of =
        |change: &Change| reader.arrays.iter().position(|it| it.table.name == change.table.name);
    Ok(changes.into_iter().map(|change| (array_of(&change), change)).collect())
}

/// The rows of one child table, or `None` if the source did not send its array.
type Rows = Option<Vec<Row>>;

/// The rows of each child table in one image. The record's key is absent from them.
fn rows(reader: &ArrayReader, image: Image) -> Result<Vec<Rows>> {
    let mut all = vec![Some(Vec::new()); reader.arrays.len()];
    for (position, array) in reader.arrays.iter().enumerate() {
        if let Some(column) = array.column {
            match reader.read(position, image.cell(column))? {
                Some(occurrences) => {
                    gather(reader, position, occurrences, &Row::default(), &mut all)
                }
                None => all[position] = None,
            }
        } else if array.parent.is_some_and(|parent| all[parent].is_none()) {
            all[position] = None;
        }
    }
    Ok(all)
}

/// `outer` is the row of the occurrence that these are inside.
fn gather(
    reader: &ArrayReader,
    array: usize,
    occurrences: Vec<Occurrence>,
    outer: &Row,
    all: &mut [Rows],
) {
    let index = reader.arrays[array].index;
    for Occurrence { row, inner } in occurrences {
        let row = Row::from_iter((0..index).map(|it| outer.get(it)).chain(row.cells().skip(index)));
        for (inner_array, occurrences) in inner {
            gather(reader, inner_array, occurrences, &row, all);
        }
        all[array].get_or_insert_default().push(row);
    }
}
