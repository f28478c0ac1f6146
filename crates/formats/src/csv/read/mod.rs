//! Reads a CSV file as an extract.
//!
//! The file is read three times. Its first rows show the delimiter and the `header`. A `survey` of
//! its `body` then settles how its values are spelled, and only the last pass makes `rows`. Under
//! them all, `text` converts the bytes, and `records` cuts them into fields.

mod body;
mod columns;
mod file;
mod header;
mod oddity;
mod parked;
mod record;
mod records;
mod rows;
mod survey;
mod table;
mod text;
mod totals;
mod value;

use std::sync::Arc;

use afterimage_model::extract::{ExtractFile, ExtractReader, Reading};
use afterimage_model::message::{self, Message};
use afterimage_model::{Change, Result, Table};
use afterimage_settings::Settings;

use crate::Schemas;
use body::Body;
use file::CsvFile;
use header::Header;
use parked::Context;
pub use parked::{ParkedRowDecoder, is_parked_row};
use rows::RowMaker;
use table::FileTable;
pub use table::TargetTables;
use value::Conventions;

pub struct CsvReader {
    file_name: String,
    body: Body,
    rows: RowMaker,
    conventions: Vec<Conventions>,
    parking_headers: [message::Header; 1],
}

impl CsvReader {
    pub fn new(settings: &Settings, schemas: &Schemas, file: Arc<dyn ExtractFile>) -> Result<Self> {
        let file = CsvFile::new(file, settings)?;
        let table = FileTable::of_file(file.stem(), settings, schemas)?;
        Self::of_table(settings, &file, table).map_err(|error| error.at(file.name()))
    }

    fn of_table(settings: &Settings, file: &CsvFile, table: FileTable) -> Result<Self> {
        let header = Header::find(file, &table, settings)?;
        let rows = RowMaker::new(settings, &table, &header.names, header.dialect.delimiter)?;
        rows.check_key()?;
        table.warn_of_absent(file.name(), &header.names);
        let conventions = survey::survey(file.name(), Body::open(file, &header, settings)?, &rows)?;
        let body = Body::open(file, &header, settings)?;
        let Header { dialect, names, .. } = header;
        let context = Context { table: table.name, dialect, names, conventions };
        Ok(Self {
            file_name: file.name().to_owned(),
            body,
            rows,
            parking_headers: [context.to_header()],
            conventions: context.conventions,
        })
    }
}

impl ExtractReader for CsvReader {
    fn tables(&self) -> Vec<Arc<Table>> {
        vec![self.rows.table().clone()]
    }

    fn read(&mut self, rows: &mut Vec<Change>) -> Result<Reading> {
        let file = &self.file_name;
        let Some(record) = self.body.advance().map_err(|error| error.at(file))? else {
            return Ok(Reading::End);
        };
        let insert = self.rows.insert(record, &self.conventions);
        rows.push(insert.map_err(|it| it.at(format_args!("{file}: line {}", record.line)))?);
        Ok(Reading::Record)
    }

    fn place(&self) -> (&'static str, u64) {
        ("line", self.body.current().line)
    }

    fn message(&mut self) -> Message<'_> {
        Message { headers: &self.parking_headers, ..self.body.current().source.as_slice().into() }
    }
}
