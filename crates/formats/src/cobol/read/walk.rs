//! Walks one record's layout, and spells each field into the draft of its row.
//!
//! All of a record's text goes into one buffer, which is checked for UTF-8 once. The rows are cut
//! from it afterwards, when the key that child rows inherit is known and each row's size is too.

use afterimage_model::Error;

use crate::cobol::field::{Codec, Fidelity, Invalid};
use crate::cobol::invalid::{Outcome, Padding};
use crate::cobol::layout::{Cursor, Fault, FieldLayout, Layouts, Part, Repeat};
use crate::cobol::settings::{RECORDS, Records};
use crate::cobol::tally::{Note, Tally};
use crate::json::push_string;
use crate::nested::{Array, push_json_value};

/// The rows of one record. Its buffers serve the next record too.
#[derive(Default)]
pub struct Drafts {
    /// Each comes after its parent.
    pub rows: Vec<Draft>,
    /// The columns of each row in turn, as ranges of `text`.
    pub cells: Vec<Span>,
    pub text: Vec<u8>,
    json: String,
}

pub struct Draft {
    /// A position among the plan's tables.
    pub table: usize,
    pub first_cell: usize,
    /// For an occurrence, the position of its parent's draft, and its index from 1.
    pub parent: Option<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub const NULL: Self = Self { start: usize::MAX, end: usize::MAX };
}

pub struct Walk<'a> {
    pub layouts: &'a Layouts,
    pub record: &'a [u8],
    pub cursor: &'a mut Cursor,
    pub drafts: &'a mut Drafts,
    pub tally: &'a mut Tally,
    /// The first invalid field. The walk goes on, to find the record's key and its end.
    pub fault: Option<Fault>,
    /// Whether a field lies wholly past the record's end.
    pub is_short: bool,
}

/// Where the values at hand go.
#[derive(Clone, Copy)]
struct Destination {
    draft: usize,
    /// What is added to a field's column, to give its position in [`Drafts::cells`].
    base: usize,
    is_json: bool,
}

impl Walk<'_> {
    /// An error says that the rest of the record cannot be found.
    pub fn record(&mut self, record: usize) -> Result<(), Fault> {
        let layout = &self.layouts.records[record];
        self.drafts.rows.clear();
        self.drafts.cells.clear();
        self.drafts.text.clear();
        self.cursor.start(self.layouts, Some(layout));
        let destination = self.add_row(self.layouts.plan.records[record].table, None);
        self.part(&layout.root, destination)
    }

    fn add_row(&mut self, table: usize, parent: Option<(usize, usize)>) -> Destination {
        let Drafts { rows, cells, .. } = &mut self.drafts;
        let base = cells.len();
        cells.resize(base + self.layouts.plan.tables[table].table.columns.len(), Span::NULL);
        rows.push(Draft { table, first_cell: base, parent });
        Destination { draft: rows.len() - 1, base, is_json: false }
    }

    fn members(&mut self, members: &[Part], to: Destination) -> Result<(), Fault> {
        for part in members {
            match &part.field {
                // Nearly every item is such a field, so it takes the shortest way.
                Some(field @ FieldLayout { column: Some(column), .. })
                    if part.repeat.is_none() && part.guard.is_always() =>
                {
                    self.drafts.cells[to.base + column] = self.field(part, field);
                    self.cursor.leave(part);
                }
                _ => self.part(part, to)?,
            }
        }
        Ok(())
    }

    fn part(&mut self, part: &Part, to: Destination) -> Result<(), Fault> {
        if !part.guard.holds(&mut |input| self.cursor.input(input, self.record, self.layouts))? {
            return Ok(());
        }
        let name = part.name.as_deref().filter(|_| to.is_json);
        if let Some(name) = name {
            self.separate();
            push_string(&mut self.drafts.json, name);
            self.drafts.json.push(':');
        }
        match &part.repeat {
            Some(repeat) => self.array(part, repeat, to)?,
            // A filler's members count as its group's.
            None if to.is_json && name.is_none() => self.members(&part.members, to)?,
            None => self.occurrence(part, to)?,
        }
        self.cursor.leave(part);
        Ok(())
    }

    fn array(&mut self, part: &Part, repeat: &Repeat, to: Destination) -> Result<(), Fault> {
        let count = self.cursor.count(repeat, self.record, self.layouts)?;
        let is_json = matches!(repeat.array, Some(Array::Json { .. } | Array::WithinJson));
        if let Some(Array::Json { .. }) = repeat.array {
            self.drafts.json.clear();
        }
        self.drafts.json.extend(is_json.then_some('['));
        for index in 0..count {
            self.cursor.enter(repeat, index);
            let offset = self.cursor.offset(part.place);
            if offset >= self.record.len() {
                if repeat.counter.is_some() {
                    return Err(missing(repeat, index, count, offset));
                }
                self.is_short |= repeat.array.is_some();
                self.cursor.skip_occurrence(repeat);
                continue;
            }
            let to = match repeat.array {
                Some(Array::Table(table)) => self.add_row(table, Some((to.draft, index + 1))),
                Some(Array::Columns { stride }) => {
                    Destination { base: to.base + index * stride, ..to }
                }
                _ => Destination { is_json, ..to },
            };
            if is_json {
                self.separate();
            }
            self.occurrence(part, to)?;
        }
        self.cursor.leave_array(repeat, count);
        let Drafts { cells, text, json, .. } = &mut self.drafts;
        json.extend(is_json.then_some(']'));
        if let Some(Array::Json { column }) = repeat.array {
            cells[to.base + column] = Span { start: text.len(), end: text.len() + json.len() };
            text.extend(json.as_bytes());
        }
        Ok(())
    }

    fn occurrence(&mut self, part: &Part, to: Destination) -> Result<(), Fault> {
        let Some(field) = &part.field else {
            self.drafts.json.extend(to.is_json.then_some('{'));
            self.members(&part.members, to)?;
            self.drafts.json.extend(to.is_json.then_some('}'));
            return Ok(());
        };
        let span = self.field(part, field);
        let Drafts { cells, text, json, .. } = &mut self.drafts;
        if let Some(column) = field.column {
            cells[to.base + column] = span;
        } else {
            let value = text.get(span.start..span.end).and_then(|it| str::from_utf8(it).ok());
            push_json_value(json, field.ty, value);
        }
        Ok(())
    }

    /// Puts a comma before all but the first member of an object or an array.
    fn separate(&mut self) {
        if !self.drafts.json.ends_with(['[', '{']) {
            self.drafts.json.push(',');
        }
    }

    #[inline(always)]
    fn field(&mut self, part: &Part, field: &FieldLayout) -> Span {
        let (offset, start) = (self.cursor.offset(part.place), self.drafts.text.len());
        if let Some(bytes) = self.record.get(offset..offset + part.length)
            && !field.handling.checks_text
            && let Ok(Fidelity::Exact) =
                field.codec.read(bytes, &self.layouts.platform, &mut self.drafts.text)
        {
            return Span { start, end: self.drafts.text.len() };
        }
        self.drafts.text.truncate(start);
        self.irregular_field(offset, part.length, field)
    }

    /// A field that is cut short, invalid or rounded, or whose text is to be checked.
    #[inline(never)]
    fn irregular_field(&mut self, offset: usize, length: usize, field: &FieldLayout) -> Span {
        let (platform, text) = (&self.layouts.platform, &mut self.drafts.text);
        let start = text.len();
        let bytes = self.record.get(offset..self.record.len().min(offset + length));
        if self.layouts.kind == Records::Lines
            && !field.codec.is_display()
            && bytes.is_some_and(|bytes| bytes.len() < length)
        {
            self.fault = Some(cut_line(field, offset));
            return Span::NULL;
        }
        let Some(bytes) = bytes.filter(|bytes| !bytes.is_empty()) else {
            self.is_short = true;
            return Span::NULL;
        };
        let unit = if matches!(field.codec, Codec::National { .. }) { 2 } else { 1 };
        let is_figurative =
            |unit: &[u8]| [0, 0xFF].iter().any(|it| unit.iter().all(|byte| byte == it));
        let read = if bytes.len() < length && !field.codec.is_text() {
            Err(Invalid::CUT)
        } else if field.handling.checks_text && bytes.chunks(unit).any(is_figurative) {
            Err(Invalid("it holds a low-value or a high-value"))
        } else {
            field.codec.read(bytes, platform, text)
        };
        if read.is_err() {
            text.truncate(start);
            let padding: &[u8] = match field.handling.padding {
                Padding::Nothing => &[],
                Padding::LowValues => &[0],
                Padding::LowValuesOrSpaces => &[0, platform.code_page.space()],
            };
            if bytes.len() == length
                && field.codec.read_left_aligned(bytes, padding, platform, text).is_some()
            {
                self.tally.add(Note::LeftAligned(field.number));
                return Span { start, end: text.len() };
            }
        }
        if read == Err(Invalid::UNNORMALISED) && field.handling.outcome != Outcome::Stop {
            self.tally.add(Note::Unnormalised(field.number));
        }
        match (read, &field.handling.outcome) {
            (Ok(Fidelity::Exact), _) => {}
            (Ok(Fidelity::Rounded), _) => self.tally.add(Note::Rounded(field.number)),
            (Err(_), Outcome::Value(value)) => {
                self.tally.add(Note::Replaced(field.number));
                text.extend(value.as_bytes());
            }
            (Err(_), Outcome::Null) => {
                self.tally.add(Note::ReadAsNull(field.number));
                return Span::NULL;
            }
            (Err(_), Outcome::NullIfBlank) if platform.code_page.is_blank(bytes) => {
                return Span::NULL;
            }
            (Err(reason), _) => {
                self.fault.get_or_insert_with(|| field.fault(offset, bytes, reason, self.layouts));
                return Span::NULL;
            }
        }
        Span { start, end: text.len() }
    }
}

/// It is fatal, since the rest of the record would be read as the next one.
fn cut_line(field: &FieldLayout, offset: usize) -> Fault {
    let error = Error::new(format!(
        "the line ends within {}, one of whose bytes may have passed for a line end",
        field.description
    ));
    let fix = format!("transfer the file in binary, and set {} to fixed or variable", RECORDS.key);
    Fault { offset, error: error.fix(fix) }
}

fn missing(repeat: &Repeat, present: usize, count: usize, offset: usize) -> Fault {
    let name = &repeat.name;
    let error =
        Error::rejected(format!("it ends after {present} of the {count} occurrences of {name}"));
    Fault { offset, error: error.fix("check the copybook, and that the record is whole") }
}
