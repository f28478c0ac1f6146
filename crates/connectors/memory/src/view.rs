//! A snapshot of the database, read by ranges.

use std::ops::ControlFlow;

use afterimage_capture::{KeySet, RangeReader, RowKey, Survey, key_of};
use afterimage_engine::RowVisitor;
use afterimage_model::{Result, Row, Table, TableName};

use crate::database::{Database, Tables};
use crate::server::{Call, Server};
use crate::source::MemoryTable;

/// Ranges are short, so that even a small table takes several.
const MOST_RANGE_ROWS: u64 = 7;

#[derive(Clone)]
pub struct View {
    server: Server<Database>,
    tables: Tables,
}

/// Integers sort as numbers, and all else as text.
fn place<'a>(table: &Table, key: &'a RowKey) -> Vec<(Option<i64>, &'a str)> {
    let values = table.key.iter().map(|&column| table.columns[column].ty).zip(key);
    values.map(|(ty, value)| (value.parse().ok().filter(|_| ty.is_integer()), &**value)).collect()
}

pub fn is_at_most(table: &Table, key: &RowKey, bound: &RowKey) -> bool {
    place(table, key) <= place(table, bound)
}

impl View {
    pub fn new(server: &Server<Database>, tables: Tables) -> Self {
        Self { server: server.clone(), tables }
    }

    pub fn survey(&self, name: &TableName) -> Survey {
        Survey { rows_expected: Some(self.tables.rows(name).count() as u64), order: String::new() }
    }

    fn select(&self, table: &Table, keys: KeySet) -> Vec<(RowKey, &Row)> {
        let rows = self.tables.rows(&table.name).map(|row| (key_of(table, |at| row.get(at)), row));
        let mut rows = Vec::from_iter(rows.filter(|(key, _)| match keys {
            KeySet::Keys(keys) => keys.contains(key),
            KeySet::Range { after, through } => {
                after.is_none_or(|after| !is_at_most(table, key, after))
                    && through.is_none_or(|through| is_at_most(table, key, through))
            }
        }));
        rows.sort_by(|(a, _), (b, _)| place(table, a).cmp(&place(table, b)));
        rows
    }
}

impl RangeReader<MemoryTable> for View {
    fn nth_key(
        &mut self,
        _: &MemoryTable,
        table: &Table,
        after: Option<&RowKey>,
        rows: u64,
    ) -> Result<Option<RowKey>> {
        let rest = self.select(table, KeySet::Range { after, through: None });
        Ok(rest.into_iter().nth(rows.min(MOST_RANGE_ROWS) as usize - 1).map(|(key, _)| key))
    }

    fn read(
        &mut self,
        _: &MemoryTable,
        table: &Table,
        keys: KeySet,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>> {
        for (_, row) in self.select(table, keys) {
            if visit(self.server.call(Call::Scan, |_| Ok(row.clone()))?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
