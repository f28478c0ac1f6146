//! The first pass over a file, which settles what no single row can.
//!
//! It learns how many fields a row has, and how each column spells its numbers and dates. It also
//! refuses a file that is damaged or ambiguous as a whole, before any of its rows is applied.

use std::collections::BTreeMap;

use afterimage_model::{Error, Result};
use tracing::{info, warn};

use super::body::Body;
use super::columns::header_fix;
use super::record::Record;
use super::rows::{Field, RowMaker};
use super::value::{Clues, Conventions, looks_shortened};
use crate::csv::settings::{EMPTY_ROWS, FOOTER_ROWS, FORMULAS, TOTALS};
use crate::csv::write::{ESCAPE, is_formula};
use crate::names::excerpt;

struct Survey<'a> {
    file_name: &'a str,
    rows: &'a RowMaker,
    /// How many rows have each number of fields, among those that have all of the named ones and
    /// nothing beyond them.
    widths: BTreeMap<usize, u64>,
    clues: Vec<Clues>,
    escaped_formulas: u64,
    /// The first line with text such as `1.23E+11` in a column of text, and that text.
    shortened_number: Option<(u64, String)>,
}

/// Reads all of `body`, and returns the conventions of each field that a row must have.
pub fn survey(file_name: &str, mut body: Body, rows: &RowMaker) -> Result<Vec<Conventions>> {
    let clues = rows.fields().iter().map(|_| Clues::default()).collect();
    let mut survey = Survey {
        file_name,
        rows,
        widths: BTreeMap::new(),
        clues,
        escaped_formulas: 0,
        shortened_number: None,
    };
    while let Some(row) = body.advance()? {
        survey.observe(row).map_err(|error| error.at(format_args!("line {}", row.line)))?;
    }
    let mut conventions = survey.conventions()?;
    conventions.resize(survey.usual_width(), Conventions::default());
    survey.report(&body);
    Ok(conventions)
}

impl Survey<'_> {
    fn observe(&mut self, row: &Record) -> Result<()> {
        let (fields, named) = (self.rows.fields(), self.rows.named_width());
        if !row.has_line_ending() {
            self.check_last_row(row)?;
        }
        match self.rows.stray_value(row) {
            Some((field, value))
                if row.width() == fields.len() && !self.has_rows_that_fit(field) =>
            {
                let (field, value) = (field + 1, excerpt(value));
                return Err(Error::new(format!(
                    "field {field} holds {value}, and has no name in the header"
                ))
                .fix(format!("name the column, or {}", header_fix())));
            }
            None if row.width() >= named => *self.widths.entry(row.width()).or_default() += 1,
            // It is refused by itself, when it is read.
            _ => return Ok(()),
        }
        for (position, (field, clues)) in fields.iter().zip(&mut self.clues).enumerate() {
            let Some((field, text)) = field.as_ref().zip(row.cell(position)) else { continue };
            clues.observe(field.ty, text, row.line);
            self.escaped_formulas += u64::from(text.strip_prefix(ESCAPE).is_some_and(is_formula));
            if !field.ty.is_number() && looks_shortened(text) {
                self.shortened_number.get_or_insert_with(|| (row.line, text.to_owned()));
            }
        }
        Ok(())
    }

    /// Whether earlier rows have shown this field to be no more than a trailing delimiter.
    fn has_rows_that_fit(&self, field: usize) -> bool {
        field >= self.rows.named_width() && !self.widths.is_empty()
    }

    /// A file that is cut short in its last field cannot be told from one that was saved with no
    /// final line ending, so that gets a warning.
    fn check_last_row(&self, row: &Record) -> Result<()> {
        let (width, named) = (row.width(), self.rows.named_width());
        if width < named {
            let footer = FOOTER_ROWS.key;
            return Err(Error::new(format!(
                "the file seems cut short: its last row ends after {width} of {named} fields"
            ))
            .fix(format!("copy or export it again; if that row is a footer, set {footer}=1")));
        }
        if width == named && !row.ends_in_quote() {
            warn!(
                "{}: line {} has no line ending; if the file is cut short, so is its last value",
                self.file_name, row.line
            );
        }
        Ok(())
    }

    /// Every row must have as many fields as most do. One that had more, all of them empty, could
    /// have been shifted by a delimiter in a value.
    fn usual_width(&self) -> usize {
        let header = self.rows.fields().len();
        let usual = self.widths.iter().max_by_key(|&(&width, &rows)| (rows, width == header));
        usual.map_or(header, |(&width, _)| width)
    }

    fn conventions(&self) -> Result<Vec<Conventions>> {
        let of_file = Clues::agreement(&self.clues);
        let of_field = |(field, clues): (&Option<Field>, &Clues)| match field {
            Some(field) => self.conventions_of(field, clues, of_file),
            None => Ok(Conventions::default()),
        };
        self.rows.fields().iter().zip(&self.clues).map(of_field).collect()
    }

    /// A file's columns may have come from different systems, so it is only likely that they agree.
    fn conventions_of(
        &self,
        field: &Field,
        clues: &Clues,
        of_file: Conventions,
    ) -> Result<Conventions> {
        let conventions = self.rows.settle(field, clues, of_file)?;
        if self.rows.settle(field, clues, Conventions::default()).ok() != Some(conventions) {
            let (file, column) = (self.file_name, self.rows.column_name(field));
            warn!(
                "{file}: column {column} is ambiguous by itself, and is read like the other \
                 columns; set {} to confirm that",
                conventions.assignment_for(field.ty).unwrap_or_default()
            );
        }
        Ok(conventions)
    }

    fn report(&self, body: &Body) {
        let (file, skipped) = (self.file_name, &body.skipped);
        if self.usual_width() > self.rows.fields().len() {
            warn!(
                "{file}: the rows end in more empty fields than the header does; if a value holds \
                 the delimiter, it needs quotes"
            );
        }
        if skipped.totals > 0 {
            info!("{file}: rows left out by {}=skip: {}", TOTALS.key, skipped.totals);
        }
        if skipped.null_rows > 0 && self.rows.table().key.is_empty() {
            let (count, key) = (skipped.null_rows, EMPTY_ROWS.key);
            warn!("{file}: empty rows left out: {count}; {key}=keep reads them as rows of NULLs");
        }
        if let Some((line, text)) = &self.shortened_number {
            warn!(
                "{file}: line {line}: {text} is read as text; if it was a long number, a \
                 spreadsheet has dropped its digits"
            );
        }
        if self.escaped_formulas > 0 {
            let (count, key) = (self.escaped_formulas, FORMULAS.key);
            warn!(
                "{file}: values with an apostrophe before a formula, which is read as a part of \
                 them: {count}; a file that is written with {key}=keep has none"
            );
        }
    }
}
