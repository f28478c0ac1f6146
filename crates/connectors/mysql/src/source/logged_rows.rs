//! Turns the log's rows into changes. Columns are matched by name, so their order does not matter.

use std::sync::Arc;

use afterimage_model::{Cell, Change, Error, Operation, OutOfStep, Result, Row, Table};

use super::cells::{CellWriter, Server};
use super::state::{MysqlColumn, MysqlTable, is_same_column};
use crate::binlog::{LoggedColumn, RowsEvent, Storage, TableMap, Value};
use crate::kind::Kind;

/// One version of a table, paired with the log's description of it.
pub(super) struct RowDecoder {
    /// The event that it was made from.
    pub map: Vec<u8>,
    pub table: Arc<Table>,
    /// The columns that it was made for, as the table's state had them.
    fields: Vec<MysqlColumn>,
    columns: Vec<LoggedColumn>,
    /// For each of the table's columns, its position in the log's.
    writers: Vec<(usize, CellWriter)>,
    /// How many of `fields` had unusual values when that was last asked.
    pub unusual_fields: usize,
}

impl RowDecoder {
    pub fn new(source: &mut impl Server, state: &MysqlTable, map: &[u8]) -> Result<Self> {
        let mut columns = TableMap::parse(map, source.flavor())?.columns;
        let is_known = |name: &str| {
            state.position_of(name).is_some()
                || state.omitted.iter().any(|omitted| is_same_column(omitted, name))
                // MariaDB's long unique keys and MySQL's functional indexes have hidden columns.
                || name.starts_with("DB_ROW_HASH_")
                || name.starts_with("!hidden!")
        };
        if let Some(column) = columns.iter().find(|column| !is_known(&column.name)) {
            return Err(unlogged_change(state, &column.name));
        }
        let mut writers = Vec::new();
        for field in &state.columns {
            let is_field = |column: &LoggedColumn| {
                is_same_column(&column.name, &field.name) && stores(column.storage, &field.kind)
            };
            let position = columns.iter().position(is_field);
            let position = position.ok_or_else(|| unlogged_change(state, &field.name))?;
            let charset = columns[position].collation.map(|id| source.charset_name(id));
            let mut writer = CellWriter::new(source, state, field, charset.transpose()?.as_deref());
            writer.labels = std::mem::take(&mut columns[position].labels);
            writers.push((position, writer));
        }
        Ok(Self {
            map: map.to_vec(),
            table: state.definition(),
            fields: state.columns.clone(),
            columns,
            writers,
            unusual_fields: 0,
        })
    }

    /// Whether another column has shown unusual values, so that the table's state must be stored.
    pub fn has_new_unusual_values(&mut self) -> bool {
        let count = self.fields.iter().filter(|field| field.unusual_values.were_seen()).count();
        std::mem::replace(&mut self.unusual_fields, count) != count
    }

    pub fn is_for(&self, state: &MysqlTable) -> bool {
        self.fields == state.columns && self.table == state.definition()
    }

    pub fn decode(
        &self,
        source: &mut impl Server,
        event: &RowsEvent,
        mut emit: impl FnMut(Change),
    ) -> Result<()> {
        let name = &self.table.name;
        if !event.is_whole || event.width != self.columns.len() || event.width == 0 {
            return Err(Error::gap(format!("a change to {name} was logged with only a part of its row")).with_cause(OutOfStep::Certain(name.clone())).fix(format!(
                "keep binlog_row_image at FULL and binlog_row_value_options empty in every session, \
                 then --reload {name}"
            )));
        }
        let (mut images, mut values) = (event.images(), Vec::with_capacity(event.width));
        while !images.is_empty() {
            let mut image = |is_there: bool| match is_there {
                true => {
                    images.read(&self.columns, &mut values).and_then(|()| self.row(source, &values))
                }
                false => Ok(Row::default()),
            };
            let operation = event.operation;
            let before = image(operation != Operation::Insert).map_err(|error| error.at(name))?;
            let after = image(operation != Operation::Delete).map_err(|error| error.at(name))?;
            let whole_row = operation != Operation::Delete;
            emit(Change::new(self.table.clone(), operation, before, after, whole_row));
        }
        Ok(())
    }

    fn row(&self, source: &mut impl Server, values: &[Option<Value>]) -> Result<Row> {
        let length = |value: &Value| if let Value::Bytes(bytes) = value { bytes.len() } else { 12 };
        let mut row =
            Row::with_capacity(self.writers.len(), values.iter().flatten().map(length).sum());
        for (position, writer) in &self.writers {
            match &values[*position] {
                Some(value) => writer.push_logged(source, &mut row, value)?,
                None => row.push(Cell::Null),
            }
        }
        Ok(row)
    }
}

fn stores(storage: Storage, kind: &Kind) -> bool {
    match *kind {
        Kind::Signed { bits } | Kind::Unsigned { bits } => storage == Storage::Integer(bits / 8),
        Kind::Bit(bits) => storage == Storage::Bit(bits.div_ceil(8)),
        Kind::Year => storage == Storage::Year,
        Kind::Decimal { digits, .. } => storage == Storage::Decimal(digits),
        Kind::Float(_) => storage == Storage::Float,
        Kind::Double(_) => storage == Storage::Double,
        Kind::Date => storage == Storage::Date,
        Kind::Time(digits) => storage == Storage::Time(digits),
        Kind::Datetime(digits) => storage == Storage::Datetime(digits),
        Kind::Timestamp(digits) => storage == Storage::Timestamp(digits),
        Kind::Enum(_) => matches!(storage, Storage::Enum(_)),
        Kind::Set(_) => matches!(storage, Storage::Set(_)),
        Kind::Json => matches!(storage, Storage::Json(_)),
        _ => matches!(storage, Storage::Bytes(_) | Storage::Compressed(_) | Storage::Geometry(_)),
    }
}

fn unlogged_change(state: &MysqlTable, column: &str) -> Error {
    let name = &state.name;
    Error::gap(format!("the column {column} of {name} has changed, and the log does not say how"))
        .with_cause(OutOfStep::Certain(name.clone()))
        .fix(format!("keep sql_log_bin on while altering tables, and load this one again with --reload {name}"))
}
