//! Every column that a feed has shown of each table.
//!
//! A feed with no schema names only the columns that its decoder has met since it started. So each
//! change is restated in the union of all its table's definitions, which the checkpoint keeps. A
//! union only grows, so a column keeps its position.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_engine::{Checkpoint, KeyFamily, Updates, to_json};
use afterimage_model::{Cell, Change, Result, Row, Table, TableName};

use super::OWNER;

const UNIONS: KeyFamily<Arc<Table>> = KeyFamily::new(OWNER, "columns/");

pub struct Definitions {
    unions: HashMap<TableName, Union>,
    pub unwritten: Updates,
}

pub struct Union {
    pub table: Arc<Table>,
    /// The feed's latest definition, and the position there of each of the union's columns.
    latest: Arc<Table>,
    positions: Vec<Option<usize>>,
}

impl Union {
    fn of(table: &Arc<Table>) -> Self {
        let positions = (0..table.columns.len()).map(Some).collect();
        Self { table: table.clone(), latest: table.clone(), positions }
    }

    /// The latest definition has the last word on types and on the key.
    fn extend(&mut self, latest: &Arc<Table>) {
        let mut columns = self.table.columns.clone();
        let known: HashMap<_, _> = self.table.columns.iter().map(|it| &it.name).zip(0..).collect();
        self.positions = vec![None; columns.len()];
        columns.iter_mut().for_each(|column| column.nullable = true);
        let mut places = Vec::new();
        for (position, column) in latest.columns.iter().enumerate() {
            let place = known.get(&column.name).copied().unwrap_or(columns.len());
            if place == columns.len() {
                columns.push(column.clone());
                self.positions.push(Some(position));
            } else {
                (columns[place], self.positions[place]) = (column.clone(), Some(position));
            }
            places.push(place);
        }
        let key = match latest.key.is_empty() {
            true => self.table.key.clone(),
            false => latest.key.iter().map(|&position| places[position]).collect(),
        };
        key.iter().for_each(|&at| {
            columns[at].nullable &= self.table.columns.get(at).is_none_or(|it| it.nullable);
        });
        let table = Table::new(latest.name.clone(), columns, key, latest.defined_at);
        if !table.is_like(&self.table) {
            self.table = table.into();
        }
        self.latest = latest.clone();
    }

    /// A row of the latest definition, in the union's columns.
    pub fn restate(&self, row: &Row) -> Row {
        if row.is_empty() {
            return Row::default();
        }
        self.positions.iter().map(|at| at.map_or(Cell::Absent, |at| row.get(at))).collect()
    }
}

impl Definitions {
    pub fn resume(checkpoint: &Checkpoint) -> Result<Self> {
        let tables = checkpoint.read_all(&UNIONS)?.into_iter();
        let unions = tables.map(|(_, table)| (table.name.clone(), Union::of(&table))).collect();
        Ok(Self { unions, unwritten: Updates::new() })
    }

    pub fn adopt(&mut self, table: &Arc<Table>) -> &Union {
        let old = self.unions.get(&table.name).map(|union| union.table.clone());
        let union = self.unions.entry(table.name.clone()).or_insert_with(|| Union::of(table));
        if !Arc::ptr_eq(&union.latest, table) {
            union.extend(table);
        }
        if !old.is_some_and(|old| Arc::ptr_eq(&old, &union.table)) {
            self.unwritten.extend([UNIONS.set(&id_of(&table.name), &union.table)]);
        }
        union
    }

    pub fn restate(&mut self, change: &Change) -> Change {
        let union = self.adopt(&change.table);
        Change {
            table: union.table.clone(),
            operation: change.operation,
            before: union.restate(&change.before),
            after: union.restate(&change.after),
            whole_row: change.whole_row,
            envelope: change.envelope.clone(),
        }
    }

    /// Returns the definition that the target knows.
    pub fn remove(&mut self, table: &Arc<Table>) -> Arc<Table> {
        self.unwritten.extend([UNIONS.delete(&id_of(&table.name))]);
        self.unions.remove(&table.name).map_or_else(|| table.clone(), |union| union.table)
    }
}

pub fn id_of(name: &TableName) -> String {
    to_json(&(&name.schema, &name.table))
}
