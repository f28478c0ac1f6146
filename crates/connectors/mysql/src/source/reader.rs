//! Reads tables as they stand.

use std::sync::Arc;

use afterimage_engine::{Checkpoint, RowVisitor, TableReader, ValueFilter, Watermark};
use afterimage_model::{Error, Result, Table, TableName, TableSelection};
use afterimage_settings::Settings;

use super::position::{POSITION_KEY, Position};
use super::state::{TableState, TableStates};
use super::{MysqlSource, catalog, load};
use crate::connection::Connection;
use crate::quote::{identifier, literal};

struct MysqlReader {
    source: MysqlSource,
    /// Apart from the source's own, which may be asked about a character set meanwhile.
    rows: Connection,
    described: TableStates,
}

pub fn reader(url: &str, settings: &Settings) -> Result<Box<dyn TableReader>> {
    let source = MysqlSource::connect(url, "", settings)?;
    let rows = Connection::open(&source.address)?;
    Ok(Box::new(MysqlReader { source, rows, described: TableStates::new() }))
}

impl TableReader for MysqlReader {
    fn tables(&mut self, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        let scope = self.source.scope(selection);
        let names = catalog::list(&mut self.source.sql, &scope)?;
        scope.check_patterns(names.iter())?;
        names.iter().map(|name| self.table(name)).collect()
    }

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        let state = catalog::describe(&mut self.source.sql, name, &self.source.keys)?;
        let table = state.definition();
        self.described.insert(name.clone(), state);
        Ok(table)
    }

    fn scan(
        &mut self,
        table: &Table,
        among: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let state = self.described.get(&table.name);
        let state = state.ok_or_else(|| Error::new(format!("{} is unknown", table.name)))?;
        let test = among.and_then(|among| test(state, among)).unwrap_or_default();
        let scanned = load::select(&mut self.source, &mut self.rows, state, &test, visit);
        scanned.map(drop).map_err(|error| error.at(&table.name))
    }

    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        let states = TableState::read_all(checkpoint)?.into_iter();
        Ok(states.map(|(name, state)| (name, !state.needs_load())).collect())
    }

    fn watermark(&mut self) -> Result<Watermark> {
        let end = Position::end_of_log(&mut self.source.sql)?;
        Ok(Box::new(move |checkpoint| {
            Ok(checkpoint.parse::<Position>(POSITION_KEY)?.is_some_and(|it| it.has_reached(&end)))
        }))
    }
}

/// `None` where a value might be an error in the column's character set.
fn test(state: &TableState, ValueFilter { column, values }: &ValueFilter) -> Option<String> {
    let field = &state.fields[*column];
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
