//! Writes one table's rows as lines of CSV. It knows nothing of files, events or restarts.
//!
//! The `csv` crate's writer quotes all fields by one policy, so it cannot write NULL as an empty
//! cell and empty text as `""`.

use afterimage_model::{Cell, Result, Row, Table, Type};
use afterimage_settings::Settings;

use super::formula::{ESCAPE, is_formula};
use crate::csv::settings::{
    self, DELIMITER, FORMULAS, Formulas, OUTPUT_DELIMITER, USUAL_DELIMITERS,
};

/// Alone on a line, this ends the data for PostgreSQL's `COPY`.
const END_OF_DATA: &str = "\\.";

/// How the settings want rows to be written.
#[derive(Clone, Copy)]
pub struct Style {
    delimiter: u8,
    formulas: Formulas,
    /// The header of a single column has no delimiter, so a reader may take a value's for the file's.
    has_one_column: bool,
}

pub struct RowWriter {
    style: Style,
    treatments: Vec<Treatment>,
    escaped_formulas: u64,
}

/// What a column's values need, apart from quoting.
#[derive(Clone, Copy)]
enum Treatment {
    Verbatim,
    EscapeFormulas,
    /// `\x` goes before the hex, as PostgreSQL's `COPY` expects.
    MarkAsBytes,
}

impl Style {
    pub fn new(settings: &Settings) -> Result<Self> {
        let delimiter = settings::delimiter(settings, &OUTPUT_DELIMITER)?
            .or(settings::delimiter(settings, &DELIMITER)?)
            .unwrap_or(b',');
        Ok(Self { delimiter, formulas: settings.choice(&FORMULAS), has_one_column: false })
    }

    /// The header's line.
    pub fn header<'a>(self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let names: Row = names.map(Cell::Value).collect();
        let mut line = Vec::new();
        RowWriter::of_types(self, names.cells().map(|_| Type::Untyped)).write(&names, &mut line);
        line
    }

    /// Appends a field that comes before a row's own.
    pub fn write_leading_field(self, word: &str, line: &mut Vec<u8>) {
        line.extend_from_slice(word.as_bytes());
        line.push(self.delimiter);
    }

    /// It has no early exit, so that the compiler tests many bytes at once.
    #[inline]
    fn needs_quotes(self, text: &str) -> bool {
        text.bytes().fold(false, |found, byte| {
            found | (byte == self.delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
        }) || (self.has_one_column && text.bytes().any(|byte| USUAL_DELIMITERS.contains(&byte)))
    }
}

impl RowWriter {
    pub fn new(style: Style, table: &Table) -> Self {
        Self::of_types(style, table.columns.iter().map(|column| column.ty))
    }

    fn of_types(style: Style, types: impl Iterator<Item = Type>) -> Self {
        let treatment = |ty| match ty {
            Type::Binary => Treatment::MarkAsBytes,
            Type::Untyped
            | Type::Text(_)
            | Type::Char(_)
            | Type::Json
            | Type::Other
            | Type::Mixed(_)
                if style.formulas == Formulas::Escape =>
            {
                Treatment::EscapeFormulas
            }
            _ => Treatment::Verbatim,
        };
        let treatments = Vec::from_iter(types.map(treatment));
        let style = Style { has_one_column: treatments.len() == 1, ..style };
        Self { style, treatments, escaped_formulas: 0 }
    }

    /// Appends the row and its line feed. An absent cell is written as NULL is.
    pub fn write(&mut self, row: &Row, line: &mut Vec<u8>) {
        let may_need_quotes = self.style.needs_quotes(row.text()) || row.text() == END_OF_DATA;
        line.reserve(row.text().len() + self.treatments.len());
        for (position, treatment) in self.treatments.iter().enumerate() {
            if position > 0 {
                line.push(self.style.delimiter);
            }
            let Cell::Value(text) = row.get(position) else { continue };
            match treatment {
                Treatment::EscapeFormulas if is_formula(text) => {
                    self.escaped_formulas += 1;
                    write_field(self.style, &format!("{ESCAPE}{text}"), line);
                }
                Treatment::MarkAsBytes => write_field(self.style, &format!("\\x{text}"), line),
                _ if may_need_quotes || text.is_empty() => write_field(self.style, text, line),
                _ => line.extend_from_slice(text.as_bytes()),
            }
        }
        line.push(b'\n');
    }

    /// How many formulas it has escaped since the last call.
    pub fn take_escaped_formulas(&mut self) -> u64 {
        std::mem::take(&mut self.escaped_formulas)
    }
}

fn write_field(style: Style, text: &str, line: &mut Vec<u8>) {
    if !(text.is_empty() || text == END_OF_DATA || style.needs_quotes(text)) {
        return line.extend_from_slice(text.as_bytes());
    }
    for (index, piece) in text.split('"').enumerate() {
        line.extend_from_slice(if index == 0 { b"\"" } else { b"\"\"" });
        line.extend_from_slice(piece.as_bytes());
    }
    line.push(b'"');
}
