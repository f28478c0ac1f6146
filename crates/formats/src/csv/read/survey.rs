//! The first pass over a file, which settles what no single row can.
//!
//! It learns how many fields a row has, and how each column spells its numbers and dates. It also
//! refuses a file that is damaged or ambiguous as a whole, before any of its rows is applied.

use std::collections::BTreeMap;

use afterimage_model::{Error, Result};
use tracing::{info, warn};

use super::body::Body;
use super::columns::header_fix;
use super::oddity::Oddity;
use super::record::Record;
use super::rows::{Field, RowMaker};
use super::value::{Clues, Conventions};
use crate::csv::settings::{DECIMAL_MARK, EMPTY_ROWS, FOOTER_ROWS, TOTALS};
use crate::names::excerpt;

struct Survey<'a> {
    file_name: &'a str,
    rows: &'a RowMaker,
    /// How many rows have each number of fields, among those that have all of the named ones and
    /// nothing beyond them.
    widths: BTreeMap<usize, u64>,
    clues: Vec<Clues>,
    oddities: BTreeMap<Oddity, OddValues>,
}

struct OddValues {
    first_line: u64,
    first_text: String,
    count: u64,
}

/// Reads all of `body`, and returns the conventions of each field that a row must have.
pub fn survey(file_name: &str, mut body: Body, rows: &RowMaker) -> Result<Vec<Conventions>> {
    let clues = rows.fields().iter().map(|_| Clues::default()).collect();
    let mut survey =
        Survey { file_name, rows, widths: BTreeMap::new(), clues, oddities: BTreeMap::new() };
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
                let fix = match field {
                    0 => {
                        "name the column, or export the file without its index or row names".into()
                    }
                    _ => format!("name the column, or {}", header_fix()),
                };
                let (field, value) = (field + 1, excerpt(value));
                return Err(Error::new(format!(
                    "field {field} holds {value}, and has no name in the header"
                ))
                .fix(fix));
            }
            None if row.width() >= named => *self.widths.entry(row.width()).or_default() += 1,
            // It is refused by itself, when it is read.
            _ => return Ok(()),
        }
        for (position, (field, clues)) in fields.iter().zip(&mut self.clues).enumerate() {
            let Some((field, text)) = field.as_ref().zip(row.cell(position)) else { continue };
            clues.observe(field.ty, text, row.line);
            if let Some(oddity) = Oddity::of(text).filter(|_| !field.ty.is_number())
                && !(oddity == Oddity::NullMarker && field.is_cleaned)
            {
                let first =
                    || OddValues { first_line: row.line, first_text: text.into(), count: 0 };
                self.oddities.entry(oddity).or_insert_with(first).count += 1;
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
        } else if self.rows.presumes_point(clues) && of_file.decimal_mark.is_none() {
            let (file, column) = (self.file_name, self.rows.column_name(field));
            warn!(
                "{file}: column {column} has only numbers such as 1.500, which are read as \
                 fractions; set {} to point to confirm that, or to comma for thousands",
                DECIMAL_MARK.key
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
        if body.may_end_in_totals {
            let (line, row) = (body.current().line, excerpt(&body.current().source_text()));
            warn!(
                "{file}: line {line} is read as data, and may be totals: {row}; {}=1 leaves it \
                 out, and {}=keep confirms it",
                FOOTER_ROWS.key, TOTALS.key
            );
        }
        if let Some(row) = body.data_in_footer() {
            let (line, row, key) = (row.line, excerpt(&row.source_text()), FOOTER_ROWS.key);
            warn!("{file}: line {line} is left out by {key}, and looks like data: {row}");
        }
        for (oddity, OddValues { first_line, first_text, count }) in &self.oddities {
            let (text, explanation) = (excerpt(first_text), oddity.explanation());
            let others = if *count > 1 { format!(", like {} more", count - 1) } else { "".into() };
            warn!("{file}: line {first_line}: {text} is read as it is{others}; {explanation}");
        }
    }
}
