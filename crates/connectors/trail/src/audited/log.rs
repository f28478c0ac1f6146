//! Moves the transaction's temporary log into the trail.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use afterimage_model::{
    Alteration, Cell, Change, Error, Event, Occupancy, Operation, Result, Row, Table, Transaction,
};
use jiff::Timestamp;

use super::triggers::Triggers;
use super::values::{inherit, mixed, typed_row};
use crate::Trail;
use crate::error::sql_error;
use crate::format::{Bytes, take_row};
use crate::write::WriteBatch;

pub(super) fn drain(
    trail: &Trail,
    triggers: &Triggers,
    transaction: &Transaction,
    batch: &mut WriteBatch,
) -> Result<()> {
    let sql = "SELECT * FROM temp.afterimage_trail_log ORDER BY rowid";
    let mut query = trail.index.connection.prepare_cached(sql).map_err(sql_error)?;
    let (mut entries, mut tables) = (query.raw_query(), HashMap::new());
    while let Some(entry) = entries.next().map_err(sql_error)? {
        if tables.is_empty() {
            batch.push(trail, &Event::Begin(transaction.clone()))?;
        }
        let table = match tables.entry(entry.get(0).map_err(sql_error)?) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                // An earlier transaction, perhaps another process's, may have mixed a column.
                let mut table = Table::clone(&*triggers.definition(*new.key())?);
                if let Some(recorded) = trail.index.table(&table.name)?.definition {
                    inherit(&mut table, &recorded);
                }
                new.insert(Arc::new(table))
            }
        };
        batch.push(trail, &event(entry, table, triggers)?)?;
    }
    if !tables.is_empty() {
        trail.index.run("DELETE FROM temp.afterimage_trail_log", [])?;
    }
    Ok(())
}

fn event(entry: &rusqlite::Row, table: &mut Arc<Table>, triggers: &Triggers) -> Result<Event> {
    let [before, after] = [2, 3].map(|column| {
        let Some(bytes) = entry.get_ref(column).ok().and_then(|it| it.as_blob().ok()) else {
            return Ok(Row::default());
        };
        take_row(&mut Bytes(bytes), table.columns.len())
            .ok_or_else(|| Error::new("the log of the transaction is damaged"))
    });
    let (before, after) = (before?, after?);
    let (before, after) = loop {
        match typed_row(&before, table).and_then(|old| Ok((old, typed_row(&after, table)?))) {
            Ok(images) => break images,
            Err(stray) => {
                let table = Arc::make_mut(table);
                table.columns[stray].ty = mixed(table.columns[stray].ty);
                table.defined_at = Timestamp::now();
            }
        }
    };
    let table = table.clone();
    let operation = match entry.get::<_, String>(1).map_err(sql_error)?.as_str() {
        "create" => return Ok(Event::Create(table, Occupancy::Any)),
        "drop" => return Ok(Event::Drop(table)),
        "alter" => {
            let mut old = Table::clone(&*triggers.definition(entry.get(2).map_err(sql_error)?)?);
            inherit(&mut old, &table);
            let filling = table.columns.iter().enumerate().map(|(at, column)| {
                if old.column(&column.name).is_some() { Cell::Absent } else { after.get(at) }
            });
            let alteration = Alteration { filling: filling.collect(), old: old.into(), new: table };
            return Ok(Event::Alter(alteration.into()));
        }
        "insert" => Operation::Insert,
        "update" => Operation::Update,
        "delete" => Operation::Delete,
        _ => Operation::Clear,
    };
    let whole_row = matches!(operation, Operation::Insert | Operation::Update);
    Ok(Event::Change(Change::new(table, operation, before, after, whole_row)))
}
