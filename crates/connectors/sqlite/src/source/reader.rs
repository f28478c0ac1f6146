//! Reads tables as they stand, with no triggers.

use std::path::Path;
use std::sync::Arc;

use afterimage_engine::{Checkpoint, RowVisitor, TableReader, ValueFilter, Watermark};
use afterimage_model::{Affinity, Error, Result, Row, Table, TableName, TableSelection};
use afterimage_settings::{Settings, UserKeys};
use afterimage_sql::{Dialect, Parameter};
use rusqlite::Connection;

use super::capture::Capture;
use super::cells::{Typing, as_stored};
use super::log::Log;
use super::shape::{self, Shape, table_name};
use super::state::{POSITION_KEY, Phase, Position, TableState, TableStates};
use super::{join, no_such_table, open};
use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::mixed;

struct SqliteReader {
    connection: Connection,
    capture: Capture,
    keys: UserKeys,
    typing: Typing,
    described: TableStates,
}

/// With `keeps_classes` it spells values as for a SQLite target, and otherwise as for any other.
pub fn reader(
    path: &Path,
    pipeline_name: &str,
    settings: &Settings,
    keeps_classes: bool,
) -> Result<Box<dyn TableReader>> {
    Ok(Box::new(SqliteReader {
        connection: open(path)?.2,
        capture: Capture { name: pipeline_name.to_lowercase() },
        keys: UserKeys::new(settings)?,
        typing: if keeps_classes { Typing::ForSqlite } else { Typing::ForOthers },
        described: TableStates::new(),
    }))
}

impl SqliteReader {
    fn describe(&mut self, shape: Shape) -> Result<Arc<Table>> {
        let (fields, key) = (self.typing.fields(&self.connection, &shape)?, shape.key(&self.keys)?);
        let state = TableState::new(&shape.name, Phase::Waiting, fields, key, shape.layout);
        let table = state.definition();
        self.described.insert(shape.name, state);
        Ok(table)
    }
}

impl TableReader for SqliteReader {
    fn tables(&mut self, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        let (shapes, _) = shape::select(&self.connection, selection)?;
        let names: Vec<_> = shapes.iter().map(|shape| table_name(&shape.name)).collect();
        if let Some(pattern) = selection.unmatched(names.iter()) {
            return Err(no_such_table(pattern));
        }
        shapes.into_iter().map(|shape| self.describe(shape)).collect()
    }

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        let (shapes, _) = shape::select(&self.connection, &TableSelection::new([&name.table]))?;
        let shape = shapes.into_iter().find(|shape| shape.name == name.table);
        self.describe(shape.ok_or_else(|| no_such_table(&name.table))?)
    }

    fn scan(
        &mut self,
        table: &Table,
        among: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let name = &table.name.table;
        let state = self.described.get(name).ok_or_else(|| no_such_table(name))?;
        let failed = |error| explain(error).at(name);
        let columns = join(table.columns.iter().map(|it| Sqlite::quote(&it.name)), ", ");
        let test = among.and_then(|among| test(table, among)).unwrap_or_default();
        let sql = format!("SELECT {columns} FROM main.{}{test}", Sqlite::quote(name));
        let mut query = self.connection.prepare(&sql).map_err(failed)?;
        let mut rows = query.raw_query();
        while let Some(stored) = rows.next().map_err(failed)? {
            let mut row = Row::with_capacity(state.fields.len(), 16 * state.fields.len());
            for (at, field) in state.fields.iter().enumerate() {
                let value = as_stored(field.affinity, stored.get_ref(at).map_err(failed)?);
                field.push(value, &mut row).map_err(|what| state.misfit(field, what).at(name))?;
            }
            if visit(row)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        let states = TableState::read_all(checkpoint)?.into_iter();
        Ok(states.map(|(name, state)| (table_name(&name), !state.needs_load())).collect())
    }

    fn watermark(&mut self) -> Result<Watermark> {
        let head = Log { connection: &self.connection, capture: &self.capture }.head()?;
        let (last, _) = head.ok_or_else(|| {
            Error::new("the source keeps no log for this pipeline").fix("check --name")
        })?;
        Ok(Box::new(move |checkpoint| {
            Ok(checkpoint
                .parse::<Position>(POSITION_KEY)?
                .is_some_and(|it| it.entry.seq >= last.seq))
        }))
    }
}

/// A value may stand for its own text, or be the mixed spelling of something else.
fn test(table: &Table, ValueFilter { column, values }: &ValueFilter) -> Option<String> {
    let text = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let forms = |value: &&str| {
        let other = match mixed::read(Affinity::Blob, value) {
            _ if value.contains('\0') => return None,
            Parameter::Integer(whole) => whole.to_string(),
            Parameter::Hex(hex) => format!("X'{hex}'"),
            Parameter::Text(unquoted) => text(&unquoted),
            Parameter::Real(_) | Parameter::Null => return None,
        };
        Some(format!("{}, {other}", text(value)))
    };
    let list = values.iter().map(forms).collect::<Option<Vec<_>>>()?.join(", ");
    Some(format!(" WHERE {} IN ({list})", Sqlite::quote(&table.columns[*column].name)))
}
