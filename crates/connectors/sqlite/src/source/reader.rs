//! Reads tables as they stand, with no triggers.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use afterimage_engine::{Checkpoint, RowVisitor, TableReader, ValueFilter, Watermark};
use afterimage_model::{Affinity, Column, Error, Result, Row, Table, TableName, TableSelection};
use afterimage_settings::{Settings, UserKeys};
use afterimage_sql::{Dialect, Parameter};
use rusqlite::Connection;

use super::cells::{Typing, as_stored};
use super::log::Log;
use super::objects::CaptureObjects;
use super::shape::{self, Shape, table_name};
use super::state::{POSITION, SqliteTable, TableStates};
use super::{join, no_such_table, open};
use crate::connection::explain;
use crate::dialect::Sqlite;
use crate::mixed;

struct SqliteReader {
    connection: Connection,
    objects: CaptureObjects,
    keys: UserKeys,
    typing: Typing,
    described: HashMap<String, SqliteTable>,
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
        objects: CaptureObjects { name: pipeline_name.to_lowercase() },
        keys: UserKeys::new(settings)?,
        typing: if keeps_classes { Typing::ForSqlite } else { Typing::ForOthers },
        described: HashMap::new(),
    }))
}

/// A table's columns as they are carried if each value is of its column's declared type.
pub(crate) struct DeclaredTable {
    pub name: String,
    pub columns: Vec<Column>,
    /// The column that is another name for the rowid.
    pub rowid: Option<String>,
}

/// `keeps_classes` is as for [`reader`]. It reads no rows.
pub(crate) fn declared_tables(
    connection: &Connection,
    selection: &TableSelection,
    keeps_classes: bool,
) -> Result<Vec<DeclaredTable>> {
    let typing = if keeps_classes { Typing::ForSqlite } else { Typing::ForOthers };
    let declared = |Shape { name, layout, omitted, .. }: Shape| {
        let columns =
            layout.columns.iter().chain(&omitted).map(|it| typing.carried(it, 0, false).column);
        let rowid = layout.columns.iter().find(|it| it.is_rowid).map(|it| it.name.clone());
        DeclaredTable { name, columns: columns.collect(), rowid }
    };
    Ok(shape::select(connection, selection)?.0.into_iter().map(declared).collect())
}

impl SqliteReader {
    fn describe(&mut self, shape: Shape) -> Result<Arc<Table>> {
        let state = SqliteTable::new(&self.connection, &shape, self.typing, &self.keys)?;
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
        filter: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let name = &table.name.table;
        let state = self.described.get(name).ok_or_else(|| no_such_table(name))?;
        let failed = |error| explain(error).at(name);
        let columns = join(table.columns.iter().map(|it| Sqlite::quote(&it.name)), ", ");
        let where_clause =
            filter.and_then(|filter| where_clause(table, filter)).unwrap_or_default();
        let sql = format!("SELECT {columns} FROM main.{}{where_clause}", Sqlite::quote(name));
        let mut query = self.connection.prepare(&sql).map_err(failed)?;
        let mut rows = query.raw_query();
        while let Some(stored) = rows.next().map_err(failed)? {
            let mut row = Row::with_capacity(state.columns.len(), 16 * state.columns.len());
            for (at, carried) in state.columns.iter().enumerate() {
                let value = as_stored(carried.affinity, stored.get_ref(at).map_err(failed)?);
                carried
                    .push(value, &mut row)
                    .map_err(|what| state.misfit(carried, what).at(name))?;
            }
            if visit(row)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn replicated_tables(&self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        Ok(TableStates::read(checkpoint)?.carried())
    }

    fn watermark(&mut self) -> Result<Watermark> {
        let head = Log { connection: &self.connection, objects: &self.objects }.head()?;
        let (last, _) = head.ok_or_else(|| {
            Error::new("the source keeps no log for this pipeline").fix("check --name")
        })?;
        Ok(Box::new(move |checkpoint| {
            Ok(checkpoint.read(&POSITION)?.is_some_and(|it| it.entry.seq >= last.seq))
        }))
    }
}

/// A value may stand for its own text, or be the mixed spelling of something else.
fn where_clause(table: &Table, ValueFilter { column, values }: &ValueFilter) -> Option<String> {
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
