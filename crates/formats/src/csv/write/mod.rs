//! Writes one table to a CSV file: its rows or, with an operation column, its changes.

mod formula;
mod log;
mod row;
mod tally;

use std::sync::Arc;

use afterimage_model::message::{Clearing, Encoder, Message, MessageSink, Route};
use afterimage_model::{Change, Error, Event, Operation, Result, Row, Table, TableName};
use afterimage_settings::Settings;
use serde::{Deserialize, Serialize};

use super::settings::{BYTE_ORDER_MARK, HEADER, OPERATION_COLUMN};
use crate::names::excerpt;
pub use formula::{ESCAPE, is_formula};
pub use log::CsvLog;
use row::{RowWriter, Style};
use tally::FormulaTally;

pub struct CsvEncoder {
    style: Style,
    has_byte_order_mark: bool,
    has_header: bool,
    operation_column: Option<String>,
    /// `None` until the file has its table.
    contents: Option<Contents>,
    prepared: Option<PreparedTable>,
    is_in_load: bool,
    /// Whether the file has rows that a load's merge may be meant to replace.
    has_earlier_rows: bool,
    has_warned_of_keys: bool,
    formulas: FormulaTally,
    line: Vec<u8>,
}

/// What the file holds so far.
#[derive(Clone, Serialize, Deserialize)]
struct Contents {
    table: TableName,
    /// Even if it is not written. It shows both the columns and the delimiter.
    header: String,
    has_rows: bool,
}

/// It is never empty, so that a checkpoint shows that its file is CSV.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Csv(Option<Contents>),
}

struct PreparedTable {
    version: Arc<Table>,
    writer: RowWriter,
    route: Route,
}

/// Whether a pipeline whose encoder left this state writes CSV.
pub fn is_encoder_state(state: &str) -> bool {
    serde_json::from_str::<State>(state).is_ok()
}

impl CsvEncoder {
    pub fn new(settings: &Settings) -> Result<Self> {
        let operation_column = settings.text(&OPERATION_COLUMN);
        Ok(Self {
            style: Style::new(settings)?,
            has_byte_order_mark: settings.switch(&BYTE_ORDER_MARK),
            has_header: settings.switch(&HEADER),
            operation_column: (!operation_column.is_empty()).then(|| operation_column.to_owned()),
            contents: None,
            prepared: None,
            is_in_load: false,
            has_earlier_rows: false,
            has_warned_of_keys: false,
            formulas: FormulaTally::default(),
            line: Vec::new(),
        })
    }

    /// Refuses a table that does not fit the file. The first one gets its header.
    fn admit(&mut self, table: &Arc<Table>, sink: &mut dyn MessageSink) -> Result<()> {
        if self.prepared.as_ref().is_some_and(|it| Arc::ptr_eq(&it.version, table)) {
            return Ok(());
        }
        let (header, route) = (self.header(table)?, sink.route(&table.name)?);
        match &self.contents {
            Some(contents) => contents.check_same(&table.name, &header)?,
            None => {
                if self.has_byte_order_mark {
                    send("\u{feff}".as_bytes(), route, sink)?;
                }
                if self.has_header {
                    send(header.as_bytes(), route, sink)?;
                }
                let table = table.name.clone();
                self.contents = Some(Contents { table, header, has_rows: false });
            }
        }
        self.count_formulas();
        let writer = RowWriter::new(self.style, table);
        self.prepared = Some(PreparedTable { version: table.clone(), writer, route });
        Ok(())
    }

    fn header(&self, table: &Table) -> Result<String> {
        let added = self.operation_column.as_deref();
        let names = table.columns.iter().map(|column| &*column.name);
        if let Some(name) = names.clone().find(|name| Some(*name) == added) {
            return Err(Error::usage(format!("{} has a column named {name} already", table.name))
                .fix(format!("set {} to another name", OPERATION_COLUMN.key)));
        }
        Ok(String::from_utf8_lossy(&self.style.header(added.into_iter().chain(names))).into())
    }

    fn write_change(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        self.admit(&change.table, sink)?;
        if self.operation_column.is_some() {
            return self.write_with_operation(change, sink);
        }
        let what = match change.operation {
            Operation::Insert => {
                self.has_earlier_rows = true;
                return self.write_row(None, change, &change.after, sink);
            }
            Operation::Merge if self.is_in_load && change.is_upsert() => {
                if self.has_earlier_rows {
                    self.warn_of_repeated_keys(&change.table);
                }
                return self.write_row(None, change, &change.after, sink);
            }
            Operation::Clear if !self.has_rows() => return Ok(()),
            Operation::Clear => "the removal of all rows",
            Operation::Update | Operation::Merge => "an update",
            Operation::Delete => "a delete",
        };
        Err(Error::new(format!("a CSV file of rows cannot hold {what}")).at(change.describe()).fix(
            format!(
                "write a new file with --set {}=op, which adds a column for each row's operation",
                OPERATION_COLUMN.key
            ),
        ))
    }

    fn has_rows(&self) -> bool {
        self.contents.as_ref().is_some_and(|it| it.has_rows)
    }

    fn warn_of_repeated_keys(&mut self, table: &Table) {
        if !table.key.is_empty() && !std::mem::replace(&mut self.has_warned_of_keys, true) {
            tracing::warn!(
                "a load of {} follows rows that are in the file already, and cannot replace them; \
                 where a key comes twice, its later row is the current one",
                table.name
            );
        }
    }

    fn write_with_operation(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        let word = match change.operation {
            Operation::Insert => "insert",
            Operation::Update => "update",
            Operation::Merge => "merge",
            Operation::Delete => "delete",
            Operation::Clear => "truncate",
        };
        let columns = 0..change.table.columns.len();
        let latest: Row = columns.map(|column| change.new_cell(column)).collect();
        if !(change.is_update() && change.moves_row()) {
            return self.write_row(Some(word), change, &latest, sink);
        }
        self.write_row(Some("delete"), change, &change.before, sink)?;
        self.write_row(Some("insert"), change, &latest, sink)
    }

    /// The change's table has been admitted.
    fn write_row(
        &mut self,
        operation: Option<&str>,
        change: &Change,
        row: &Row,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let (prepared, contents) =
            self.prepared.as_mut().zip(self.contents.as_mut()).expect("the table is admitted");
        self.line.clear();
        if let Some(word) = operation {
            self.style.write_leading_field(word, &mut self.line);
        }
        prepared.writer.write(row, &mut self.line);
        send(&self.line, prepared.route, sink).map_err(|error| error.at(change.describe()))?;
        contents.has_rows = true;
        Ok(())
    }

    fn count_formulas(&mut self) {
        if let Some(prepared) = &mut self.prepared {
            self.formulas.add(prepared.writer.take_escaped_formulas());
        }
    }
}

impl Contents {
    fn check_same(&self, table: &TableName, header: &str) -> Result<()> {
        let first = &self.table;
        if first != table {
            let message = format!("a CSV file holds one table, and {table} comes after {first}");
            return Err(Error::new(message).fix(format!(
                "give each table a file of its own, as with --tables {first}; --nested columns \
                 keeps a record's arrays in its own table"
            )));
        }
        if self.header == header {
            return Ok(());
        }
        let shared = self.header.chars().zip(header.chars()).take_while(|(a, b)| a == b).count();
        let [was, is] = [&self.header, header].map(|header| {
            excerpt(&header.trim_end().chars().skip(shared.saturating_sub(30)).collect::<String>())
        });
        Err(Error::new(format!("the file's header has {was}, and {table} now needs {is}"))
            .fix("write to a new file; for a feed, name all of the table's columns in --schema"))
    }
}

/// The line has its own line feed, since a row of one NULL would otherwise be an empty message.
#[inline]
fn send(line: &[u8], route: Route, sink: &mut dyn MessageSink) -> Result<()> {
    if line.len() > route.size_limit {
        let message = format!("the row is longer than the limit of {} bytes", route.size_limit);
        return Err(Error::rejected(message).fix(route.size_fix));
    }
    sink.send(route, Message { is_binary: true, ..line.into() })
}

impl Encoder for CsvEncoder {
    fn needs_whole_rows(&self) -> Option<&'static str> {
        self.operation_column.as_ref().map(|_| OPERATION_COLUMN.key)
    }

    fn clearing(&self) -> Clearing {
        if self.operation_column.is_none() && self.has_rows() {
            Clearing::Refused("a CSV file with no csv.operation_column cannot take rows back")
        } else {
            Clearing::Sent
        }
    }

    fn resume(&mut self, _pipeline_id: &str, state: Option<&str>) -> Result<()> {
        let state = state.map(serde_json::from_str).transpose().map_err(|_| {
            Error::usage("the pipeline has written another format than CSV to this file")
                .fix("write to a new file, or pass the earlier --format")
        })?;
        (self.contents, self.prepared) = (state.and_then(|State::Csv(contents)| contents), None);
        self.has_earlier_rows = self.has_rows();
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            Event::Change(change) => self.write_change(change, sink),
            Event::Create(table, _) => {
                self.admit(table, sink)?;
                if self.has_rows() && self.operation_column.is_none() {
                    self.warn_of_repeated_keys(table);
                }
                Ok(())
            }
            Event::Alter(alteration) => self.admit(&alteration.new, sink),
            Event::Drop(table) => self.write_change(&Change::clear(table.clone()), sink),
            Event::Begin(transaction) => {
                self.is_in_load = transaction.bulk;
                Ok(())
            }
            Event::Load(..) | Event::Cascade(_) | Event::End => Ok(()),
        }
    }

    fn flush(&mut self, _sink: &mut dyn MessageSink) -> Result<()> {
        self.count_formulas();
        Ok(())
    }

    fn state(&self) -> String {
        serde_json::to_string(&State::Csv(self.contents.clone())).expect("it holds only text")
    }
}
