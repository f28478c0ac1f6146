//! One thing that a transaction did to a table.

use std::sync::Arc;

use afterimage_engine::to_json;
use afterimage_model::{
    Alteration, Cell, Change, ColumnId, Event, Occupancy, Operation, Row, Table,
};

use super::bytes::{Bytes, put_number, put_text};

#[derive(Clone, Debug)]
pub struct Action {
    /// From 1, across all the tables of its transaction.
    pub number: u64,
    /// Never a `Begin` or an `End`.
    pub event: Event,
    pub file: u64,
    /// Where its segment starts.
    pub offset: u64,
}

const ABSENT: u64 = 0;
const NULL: u64 = 1;
/// Added to a value's length.
const VALUE: u64 = 2;

#[inline]
pub(crate) fn put_action(buffer: &mut Vec<u8>, number: u64, event: &Event) {
    put_number(buffer, number);
    match event {
        Event::Change(change) => {
            let kind = match change.operation {
                Operation::Insert => b'i',
                Operation::Update => b'u',
                Operation::Merge => b'm',
                Operation::Delete => b'd',
                Operation::Clear => b't',
            };
            buffer.extend([kind, change.whole_row.into()]);
            put_row(buffer, &change.before);
            put_row(buffer, &change.after);
        }
        Event::Create(_, occupancy) => {
            buffer.extend([b'c', (*occupancy == Occupancy::MustBeEmpty).into()]);
        }
        Event::Alter(alteration) => {
            let renamed =
                Vec::from_iter(alteration.renamed().map(|(was, is)| (&was.name, &is.name)));
            buffer.extend([b'a', (!renamed.is_empty()).into()]);
            put_text(buffer, &to_json(&alteration.old));
            put_row(buffer, &alteration.filling);
            if !renamed.is_empty() {
                put_text(buffer, &to_json(&renamed));
            }
        }
        Event::Drop(_) => buffer.extend([b'x', 0]),
        Event::Begin(_) | Event::End | Event::Load(..) | Event::Cascade(_) => {
            unreachable!("these are not actions")
        }
    }
}

pub(super) fn take_action(bytes: &mut Bytes, table: &Arc<Table>) -> Option<(u64, Event)> {
    let (number, kind, flag) = (bytes.number()?, bytes.byte()?, bytes.byte()? != 0);
    let table = table.clone();
    let operation = match kind {
        b'i' => Operation::Insert,
        b'u' => Operation::Update,
        b'm' => Operation::Merge,
        b'd' => Operation::Delete,
        b't' => Operation::Clear,
        b'c' => {
            let occupancy = if flag { Occupancy::MustBeEmpty } else { Occupancy::Any };
            return Some((number, Event::Create(table, occupancy)));
        }
        b'a' => {
            let old = serde_json::from_str(bytes.text()?).ok().filter(is_sound)?;
            let mut alteration =
                Alteration { old, filling: take_counted_row(bytes, &table)?, new: table };
            if flag {
                pair_columns(&mut alteration, serde_json::from_str(bytes.text()?).ok()?)?;
            }
            return Some((number, Event::Alter(Arc::new(alteration))));
        }
        b'x' => return Some((number, Event::Drop(table))),
        _ => return None,
    };
    let (before, after) = (take_counted_row(bytes, &table)?, take_counted_row(bytes, &table)?);
    Some((number, Event::Change(Change::new(table, operation, before, after, flag))))
}

/// Gives the two names of each renamed column one id.
fn pair_columns(alteration: &mut Alteration, renamed: Vec<(String, String)>) -> Option<()> {
    for ((was, is), id) in renamed.iter().zip(0..) {
        for (table, name) in [(&mut alteration.old, was), (&mut alteration.new, is)] {
            let position = table.position_of(name)?;
            Arc::make_mut(table).columns[position].id = Some(ColumnId(id));
        }
    }
    Some(())
}

pub(super) fn is_sound(table: &Arc<Table>) -> bool {
    table.key.iter().all(|&column| column < table.columns.len())
}

#[inline]
fn put_row(buffer: &mut Vec<u8>, row: &Row) {
    put_number(buffer, row.cells().len() as u64);
    row.cells().for_each(|cell| put_cell(buffer, cell));
}

#[inline]
pub(crate) fn put_cell(buffer: &mut Vec<u8>, cell: Cell) {
    match cell {
        Cell::Absent => put_number(buffer, ABSENT),
        Cell::Null => put_number(buffer, NULL),
        Cell::Value(text) => {
            put_number(buffer, text.len() as u64 + VALUE);
            buffer.extend_from_slice(text.as_bytes());
        }
    }
}

fn take_counted_row(bytes: &mut Bytes, table: &Table) -> Option<Row> {
    let cells = usize::try_from(bytes.number()?).ok().filter(|&it| it <= table.columns.len())?;
    take_row(bytes, cells)
}

pub(crate) fn take_row(bytes: &mut Bytes, cells: usize) -> Option<Row> {
    const USUAL_CELL_BYTES: usize = 16;
    let most = bytes.0.len();
    let mut row = Row::with_capacity(cells.min(most), cells.min(most) * USUAL_CELL_BYTES);
    for _ in 0..cells {
        row.push(match bytes.number()? {
            ABSENT => Cell::Absent,
            NULL => Cell::Null,
            length => Cell::Value(bytes.text_of(length - VALUE)?),
        });
    }
    Some(row)
}

#[cfg(test)]
mod tests {
    use afterimage_model::{Column, TableName, Type};

    use super::*;

    #[test]
    fn a_row_wider_than_its_table_is_malformed() {
        let table = Arc::new(Table::new(
            TableName::new("", "part"),
            vec![Column::new("id", Type::Integer)],
            vec![0],
            jiff::Timestamp::UNIX_EPOCH,
        ));
        for (cells, is_sound) in [(1, true), (2, false)] {
            let row = Row::from_iter(vec![Cell::Value("7"); cells]);
            let insert = Change::insert(table.clone(), row.clone());
            let alteration = Alteration { old: table.clone(), new: table.clone(), filling: row };
            for event in [Event::Change(insert), Event::Alter(alteration.into())] {
                let mut bytes = Vec::new();
                put_action(&mut bytes, 1, &event);
                assert_eq!(take_action(&mut Bytes(&bytes), &table), is_sound.then_some((1, event)));
            }
        }
    }
}
