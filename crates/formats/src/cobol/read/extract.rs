//! Reads a file of records.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use afterimage_model::extract::{ExtractFile, ExtractReader, Reading};
use afterimage_model::message::{Header, Message};
use afterimage_model::{Change, Error, Result, Table};
use afterimage_settings::Settings;

use super::diagnosis::Diagnosis;
use super::record::{Context, RecordReader};
use crate::Schemas;
use crate::cobol::keys;
use crate::cobol::layout::Layouts;
use crate::cobol::records::{RecordFormat, RecordStream};
use crate::cobol::settings::{SKIP_END, SKIP_START, byte_count};

pub struct CobolExtract {
    file: Arc<dyn ExtractFile>,
    layouts: Arc<Layouts>,
    stream: RecordStream<Box<dyn Read + Send>>,
    reader: RecordReader,
    /// In the earlier parts of the extract.
    records_before: u64,
    headers: Vec<Header>,
}

/// The bytes of a file that hold its records.
pub struct Body<'a> {
    pub file: &'a dyn ExtractFile,
    pub range: Range<u64>,
}

impl CobolExtract {
    pub fn new(settings: &Settings, schemas: &Schemas, file: Arc<dyn ExtractFile>) -> Result<Self> {
        let layouts = Arc::new(Layouts::new(settings, schemas)?);
        let format = RecordFormat::new(settings, &layouts)?;
        let skipped = [byte_count(settings, &SKIP_START)?, byte_count(settings, &SKIP_END)?];
        let open = || {
            let body = Body::new(&*file, skipped)?;
            Diagnosis::new(&body, &layouts, format)?.check(settings)?;
            Ok(RecordStream::new(body.open()?, body.range, format))
        };
        let stream = open().map_err(|error: Error| error.at(file.name()))?;
        let cleaning = schemas.cleaning.as_deref();
        let reader = RecordReader::new(&layouts, format.length, cleaning, Some(file.name()))?;
        Ok(Self { file, layouts, stream, reader, records_before: 0, headers: Vec::new() })
    }
}

impl<'a> Body<'a> {
    fn new(file: &'a dyn ExtractFile, [header, trailer]: [u64; 2]) -> Result<Self> {
        let length = file.length();
        let end = length.checked_sub(trailer).filter(|&end| end >= header).ok_or_else(|| {
            Error::new(format!("it has {length} bytes, which is less than its header and trailer"))
                .fix(format!("transfer it again, or check {} and {}", SKIP_START.key, SKIP_END.key))
        })?;
        Ok(Self { file, range: header..end })
    }

    pub fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn open(&self) -> Result<Box<dyn Read + Send>> {
        let mut input = self.file.open()?;
        io::copy(&mut input.by_ref().take(self.range.start), &mut io::sink())
            .map_err(unreadable)?;
        Ok(input)
    }

    /// As many of its bytes from `offset` on as it has, up to `limit`.
    pub fn bytes(&self, offset: u64, limit: u64) -> Result<Vec<u8>> {
        let rest = Self { file: self.file, range: self.range.start + offset..self.range.end };
        let mut bytes = Vec::new();
        rest.open()?.take(limit.min(rest.length())).read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::new(format!("cannot read: {error}")).with_cause(error)
}

impl ExtractReader for CobolExtract {
    fn tables(&self) -> Vec<Arc<Table>> {
        let tables = self.layouts.possible.iter().flat_map(|&it| self.layouts.plan.tables_of(it));
        tables.map(|table| self.reader.table(table).clone()).collect()
    }

    fn number_after(&mut self, records: u64) {
        self.records_before = records;
    }

    fn read(&mut self, rows: &mut Vec<Change>) -> Result<Reading> {
        let context =
            Context { number: Some(self.records_before + self.stream.number + 1), keys: None };
        let reading = self.reader.read_next(&mut self.stream, context, rows);
        if reading == Ok(Reading::End) {
            self.reader.tally.report();
        }
        reading.map_err(|error| error.at(self.file.name()))
    }

    fn place(&self) -> (&'static str, u64) {
        ("record", self.stream.number)
    }

    fn message(&mut self) -> Message<'_> {
        let number = self.records_before + self.stream.number;
        self.headers = vec![(keys::RECORD_NUMBER.into(), number.to_string().into())];
        self.headers.extend(keys::header(&self.reader.leading_keys()));
        Message { headers: &self.headers, is_binary: true, ..self.stream.record().into() }
    }
}
