//! Reads tables as they stand.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_engine::{Checkpoint, RowVisitor, TableReader, ValueFilter, Watermark};
use afterimage_model::{Error, Result, Table, TableName, TableSelection};
use afterimage_settings::Settings;

use super::position::Position;
use super::state::{MysqlTable, POSITION, TableStates};
use super::{MysqlSource, catalog, scan};
use crate::connection::Connection;
use crate::quote::{identifier, literal};

struct MysqlReader {
    source: MysqlSource,
    /// Apart from the source's own, which may be asked about a character set meanwhile.
    rows: Connection,
    described: HashMap<TableName, MysqlTable>,
}

pub fn reader(url: &str, settings: &Settings, gives_detail: bool) -> Result<Box<dyn TableReader>> {
    let source = MysqlSource { gives_detail, ..MysqlSource::connect(url, "", settings)? };
    let rows = Connection::open(&source.address)?;
    Ok(Box::new(MysqlReader { source, rows, described: HashMap::new() }))
}

impl TableReader for MysqlReader {
    fn tables(&mut self, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        let scope = self.source.scope(selection);
        let names = catalog::list(&mut self.source.sql, &scope)?;
        if let Some(pattern) = selection.unmatched(names.iter()) {
            return Err(scope.no_such_table(pattern));
        }
        names.iter().map(|name| self.table(name)).collect()
    }

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        let state = catalog::describe(&mut self.source.sql, name, &self.source.keys)?;
        let table = self.source.definition(&state)?;
        self.described.insert(name.clone(), state);
        Ok(table)
    }

    fn scan(
        &mut self,
        table: &Table,
        filter: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let state = self.described.get(&table.name);
        let state = state.ok_or_else(|| Error::new(format!("{} is unknown", table.name)))?;
        let where_clause =
            filter.and_then(|filter| where_clause(state, filter)).unwrap_or_default();
        scan::select(&mut self.source, &mut self.rows, state, &where_clause, visit).map(drop)
    }

    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        Ok(TableStates::read(checkpoint)?.carried())
    }

    fn watermark(&mut self) -> Result<Watermark> {
        let end = Position::end_of_log(&mut self.source.sql)?;
        Ok(Box::new(move |checkpoint| {
            Ok(checkpoint.read(&POSITION)?.is_some_and(|it| it.has_reached(&end)))
        }))
    }
}

/// `None` where a value might be an error in the column's character set.
fn where_clause(
    state: &MysqlTable,
    ValueFilter { column, values }: &ValueFilter,
) -> Option<String> {
    let field = &state.columns[*column];
    let ty = field.kind.ty();
    if field.charset.as_ref().is_some_and(|charset| charset != "utf8mb4")
        && !values.iter().all(|value| value.is_ascii())
    {
        return None;
    }
    let spell = |value: &&str| {
        let value = ty.canonical(value).ok()?;
        Some(if ty.is_number() { value.into_owned() } else { literal(&value) })
    };
    let list = Vec::from_iter(values.iter().filter_map(spell)).join(", ");
    let list = if list.is_empty() { "NULL" } else { &list };
    Some(format!(" WHERE {} IN ({list})", identifier(&field.name)))
}
