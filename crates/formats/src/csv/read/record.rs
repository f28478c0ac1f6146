//! One row of a file, cut into fields.

use afterimage_model::{Error, Result};

#[derive(Clone, Default)]
pub struct Record {
    /// The line that it starts on, from 1.
    pub line: u64,
    /// As the file has it, with its line ending.
    pub source: Vec<u8>,
    /// The fields run together, without their quoting.
    pub(super) text: String,
    pub(super) fields: Vec<FieldEnd>,
    /// The first field whose quoting is broken, if any.
    pub(super) flaw: Option<(usize, QuotingFlaw)>,
}

#[derive(Clone, Copy)]
pub(super) struct FieldEnd {
    pub offset: usize,
    pub is_quoted: bool,
}

#[derive(Clone, Copy)]
pub(super) enum QuotingFlaw {
    NeverClosed,
    TextAfterClosing,
}

impl Record {
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// `None` for NULL, which is an empty field with no quotes, and past the last field.
    #[inline]
    pub fn cell(&self, field: usize) -> Option<&str> {
        let end = self.fields.get(field)?;
        let start = field.checked_sub(1).map_or(0, |previous| self.fields[previous].offset);
        (end.is_quoted || start < end.offset).then(|| &self.text[start..end.offset])
    }

    /// Each field without the white space around it.
    pub fn trimmed(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.width()).map(|field| self.cell(field).unwrap_or_default().trim())
    }

    /// The fields that hold more than white space.
    pub fn filled(&self) -> impl Iterator<Item = &str> + Clone {
        self.trimmed().filter(|text| !text.is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    /// Whether it has nothing but delimiters.
    pub fn is_all_null(&self) -> bool {
        self.text.is_empty() && self.fields.iter().all(|field| !field.is_quoted)
    }

    /// Only the last row of a file can lack one.
    pub fn has_line_ending(&self) -> bool {
        matches!(self.source.last(), Some(b'\r' | b'\n'))
    }

    pub fn ends_in_quote(&self) -> bool {
        self.fields.last().is_some_and(|field| field.is_quoted)
    }

    pub fn source_text(&self) -> String {
        String::from_utf8_lossy(self.source.trim_ascii_end()).into_owned()
    }

    pub fn check_quoting(&self) -> Result<()> {
        let Some((field, flaw)) = self.flaw else { return Ok(()) };
        let (problem, fix) = match flaw {
            QuotingFlaw::NeverClosed => {
                ("is never closed", "close it, or export the file again if it is cut short")
            }
            QuotingFlaw::TextAfterClosing => (
                "is not closed where the field ends",
                "close it, and write each quote inside the field as \"\"",
            ),
        };
        Err(Error::new(format!("the quote that opens field {} {problem}", field + 1)).fix(fix))
    }
}
