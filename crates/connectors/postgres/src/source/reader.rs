//! Reads tables as they stand, with no slot.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_engine::{Checkpoint, RowVisitor, TableReader, ValueFilter, Watermark};
use afterimage_model::{Result, Table, TableName, TableSelection, Type};

use super::state::{POSITION, TableStates};
use super::{PostgresSource, catalog, scan, slot};
use crate::wire::{identifier, literal};

struct PostgresReader {
    source: PostgresSource,

    /// For each table that was described, SQL for its own rows.
    relations: HashMap<TableName, String>,
}

impl PostgresSource {
    pub fn into_reader(self, gives_detail: bool) -> Box<dyn TableReader> {
        Box::new(PostgresReader {
            source: Self { gives_detail, ..self },
            relations: HashMap::new(),
        })
    }
}

impl PostgresReader {
    fn describe(&mut self, names: Vec<(u32, TableName)>) -> Result<Vec<Arc<Table>>> {
        let tables = self.source.describe_all(names)?.into_iter();
        tables
            .map(|table| {
                self.relations.insert(table.name.clone(), table.relation());
                self.source.declared_definition(&table.record()).map(Arc::new)
            })
            .collect()
    }
}

impl TableReader for PostgresReader {
    fn tables(&mut self, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        let selected = self.source.select(selection, true)?;
        catalog::check_selection(selection, selected.iter().map(|(_, name)| name))?;
        self.describe(selected)
    }

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        let listed = catalog::list(&mut self.source.sql)?.into_iter();
        let named = listed.filter(|(_, it, _)| it == name).map(|(oid, name, _)| (oid, name));
        self.describe(named.collect())?.pop().ok_or_else(|| catalog::changed_meanwhile(name))
    }

    fn scan(
        &mut self,
        table: &Table,
        filter: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let relation = self.relations.get(&table.name);
        let relation = relation.ok_or_else(|| catalog::changed_meanwhile(&table.name))?;
        let from =
            format!("{relation}{}", filter.map(|it| where_clause(table, it)).unwrap_or_default());
        let copied = scan::copy(&mut self.source.sql, table, &from, visit);
        copied.map(drop).map_err(|error| error.at(&table.name))
    }

    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        Ok(TableStates::read(checkpoint)?.carried())
    }

    fn watermark(&mut self) -> Result<Watermark> {
        let marker = slot::marker(&mut self.source.sql)?;
        Ok(Box::new(move |checkpoint| {
            Ok(checkpoint.read(&POSITION)?.is_some_and(|it| it.lsn >= marker))
        }))
    }
}

/// A value that the column cannot hold would be an error, so it is left out.
fn where_clause(table: &Table, ValueFilter { column, values }: &ValueFilter) -> String {
    let column = &table.columns[*column];
    let fitting = values.iter().filter(|it| !it.contains('\0') && column.ty.canonical(it).is_ok());
    let list: String = fitting.map(|value| literal(value) + ", ").collect();
    // An enum passes for text.
    let cast = if let Type::Text(_) = column.ty { "::text" } else { "" };
    format!(" WHERE {}{cast} IN ({list}NULL)", identifier(&column.name))
}
