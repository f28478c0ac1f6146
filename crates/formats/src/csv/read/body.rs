//! The rows of data in a file: those below its header, less empty rows, totals and a footer.

use std::collections::VecDeque;

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use super::file::CsvFile;
use super::header::Header;
use super::record::Record;
use super::records::Records;
use super::totals::{TotalsFinder, hints_at_totals};
use crate::csv::settings::{EMPTY_ROWS, EmptyRows, FOOTER_ROWS, TOTALS, Totals};
use crate::names::excerpt;

pub struct Body {
    records: Records,
    width: usize,
    empty_rows: EmptyRows,
    totals: Totals,
    footer_rows: usize,
    finder: TotalsFinder,
    /// The rows after the current one, as far as is needed to tell the last row and the footer.
    ahead: VecDeque<Record>,
    current: Record,
    /// Buffers for the next record that is read.
    spare: Record,
    pub skipped: Skipped,
    /// Whether the last row was given as data, and may be totals all the same.
    pub may_end_in_totals: bool,
}

#[derive(Default)]
pub struct Skipped {
    /// Empty rows that are as wide as the header, and so could be rows of NULLs.
    pub null_rows: u64,
    pub totals: u64,
}

impl Body {
    pub fn open(file: &CsvFile, header: &Header, settings: &Settings) -> Result<Self> {
        let mut records = file.records(header.dialect, header.line)?;
        let header_row = if header.is_in_file { records.read(Record::default())? } else { None };
        Ok(Self {
            records,
            width: header.names.len(),
            empty_rows: settings.choice(&EMPTY_ROWS),
            totals: settings.choice(&TOTALS),
            footer_rows: settings.text(&FOOTER_ROWS).parse().unwrap_or(0),
            finder: TotalsFinder::new(header_row),
            ahead: VecDeque::new(),
            current: Record::default(),
            spare: Record::default(),
            skipped: Skipped::default(),
            may_end_in_totals: false,
        })
    }

    /// The row that [`Body::advance`] gave last.
    pub fn current(&self) -> &Record {
        &self.current
    }

    pub fn advance(&mut self) -> Result<Option<&Record>> {
        loop {
            self.read_ahead()?;
            let is_footer = self.ahead.len() <= self.footer_rows;
            let Some(row) = (if is_footer { None } else { self.ahead.pop_front() }) else {
                return Ok(None);
            };
            self.spare = std::mem::replace(&mut self.current, row);
            let is_last = self.ahead.len() == self.footer_rows;
            let is_data = self.is_data(is_last);
            if is_data.map_err(|error| error.at(format_args!("line {}", self.current.line)))? {
                return Ok(Some(&self.current));
            }
            self.skipped.totals += 1;
        }
    }

    /// Judges the current row, while `spare` still holds the one before it.
    fn is_data(&mut self, is_last: bool) -> Result<bool> {
        if self.totals == Totals::Keep {
            return Ok(true);
        }
        match self.finder.examine(&self.current, &self.spare, is_last)? {
            None => {
                self.may_end_in_totals = is_last && hints_at_totals(&self.current);
                Ok(true)
            }
            Some(_) if self.totals == Totals::Skip => Ok(false),
            Some(verdict) => {
                let (row, key) = (excerpt(&self.current.source_text()), TOTALS.key);
                Err(Error::new(format!("the row {verdict}: {row}"))
                    .fix(format!("set {key}=skip to leave it out, or {key}=keep if it is data")))
            }
        }
    }

    /// After the last row, one of the footer's that is as full as rows of data are. A file that is
    /// cut short has lost its footer, and would lose those rows in its place.
    pub fn data_in_footer(&self) -> Option<&Record> {
        let is_full = |row: &Record| row.filled().count() * 2 > self.width.max(2);
        self.ahead.iter().find(|it| it.width() >= self.width && is_full(it) && !hints_at_totals(it))
    }

    /// A broken quote is an error even in the footer, where it could have swallowed rows of data.
    fn read_ahead(&mut self) -> Result<()> {
        while self.ahead.len() < self.footer_rows.saturating_add(2) {
            let Some(row) = self.records.read(std::mem::take(&mut self.spare))? else { break };
            row.check_quoting().map_err(|error| error.at(format_args!("line {}", row.line)))?;
            let is_whole = row.width() == self.width;
            if row.is_blank() && !is_whole {
                self.spare = row;
            } else if row.is_all_null() && self.empty_rows == EmptyRows::Skip {
                self.skipped.null_rows += 1;
                self.spare = row;
            } else {
                self.ahead.push_back(row);
            }
        }
        Ok(())
    }
}
