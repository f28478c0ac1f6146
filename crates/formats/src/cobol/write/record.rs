//! Turns the values of one record into its bytes.
//!
//! A condition may read a field that lies after the item it guards. So a record with conditions is
//! written twice: first with each layout that has a value, and then with those whose conditions hold
//! in the bytes of the first. A value that is left over would be lost, and is refused.

use std::ops::Range;
use std::sync::Arc;

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::Schemas;
use crate::cobol::field::{Codec, Unfit};
use crate::cobol::layout::{Cursor, FieldLayout, Layout, Layouts, Part, Repeat};
use crate::cobol::records::RecordFormat;
use crate::cobol::settings::{CODE_PAGE, NULL, Nulls, RECORD_LENGTH, Records};
use crate::cobol::tally::{Note, Tally};
use crate::nested::{APART_FIX, Array, Family, Value};

pub struct RecordWriter {
    layouts: Arc<Layouts>,
    format: RecordFormat,
    nulls: Nulls,
    /// Whether a record that was read short is written as short, and so with the same bytes.
    keeps_short: bool,
    bytes: Vec<u8>,
    pub tally: Tally,
}

/// One walk over a record's layout.
struct Pass<'a> {
    layouts: &'a Layouts,
    /// The bytes that conditions read, or `None` where the values choose the layouts.
    draft: Option<&'a [u8]>,
    keeps_short: bool,
    cursor: Cursor,
    bytes: Vec<u8>,
    /// Whether a value has been written to each byte.
    is_written: Vec<bool>,
    /// They are filled in last, since another layout may give their bytes.
    nulls: Vec<(&'a FieldLayout, Range<usize>)>,
    /// Where the last value ends, without the padding of a column's text.
    values_end: usize,
    /// Whether that is before the end of its field.
    is_cut: bool,
}

impl RecordWriter {
    pub fn new(
        layouts: &Arc<Layouts>,
        format: RecordFormat,
        settings: &Settings,
        schemas: &Schemas,
    ) -> Self {
        Self {
            layouts: layouts.clone(),
            format,
            nulls: settings.choice(&NULL),
            keeps_short: layouts.platform.is_copy
                && format.has_descriptors()
                && schemas.cleaning.is_none(),
            bytes: Vec::new(),
            tally: Tally::new(layouts, None),
        }
    }

    /// The record, with no descriptor word or line end.
    pub fn write(&mut self, family: &Family) -> Result<&[u8]> {
        let (layouts, value) = (self.layouts.clone(), family.after()?);
        let layout = &layouts.records[family.record];
        let start = self.blank_record(family.record)?;
        let pass =
            |draft| Pass::run(&layouts, layout, &value, start.clone(), draft, self.keeps_short);
        let draft = layout.has_conditions.then(|| pass(None)).transpose()?.map(|it| it.bytes);
        let mut pass = pass(draft.as_deref())?;
        let end = pass.end();
        for (field, range) in std::mem::take(&mut pass.nulls) {
            if range.start < end && !pass.is_written[range.clone()].contains(&true) {
                self.write_null(field, &mut pass.bytes[range])?;
            }
        }
        self.bytes = pass.bytes;
        let (length, space) = (self.format.length, layouts.platform.code_page.space());
        self.bytes.truncate(end);
        if end > length {
            let is_blank = |it: &[u8]| it.iter().all(|&byte| byte == space);
            if !is_blank(&self.bytes[length..]) {
                return Err(Error::rejected(format!(
                    "it has {end} bytes, and a record has {length}"
                ))
                .fix(format!("raise {}", RECORD_LENGTH.key)));
            }
            self.bytes.truncate(length);
        }
        if self.format.kind == Records::Fixed {
            self.bytes.resize(length, space);
        }
        self.check_type(family.record)?;
        Ok(&self.bytes)
    }

    /// Spaces, after the segment's name if records start with that.
    fn blank_record(&self, record: usize) -> Result<Vec<u8>> {
        let Layouts { plan, platform, name_length, .. } = &*self.layouts;
        let length = name_length + plan.records[record].root.item.extent();
        let mut bytes = vec![platform.code_page.space(); length];
        if *name_length > 0 {
            let name = self.layouts.segment_name(record);
            let written = Codec::Text { is_justified: false }.write(
                name,
                platform,
                &mut bytes[..*name_length],
            );
            written.map_err(|_| {
                Error::usage(format!(
                    "{name} is no segment's name, which has at most eight characters"
                ))
                .fix(format!("give it one with cobol.segment=SEGMENT={name}"))
            })?;
        }
        Ok(bytes)
    }

    fn write_null(&mut self, field: &FieldLayout, bytes: &mut [u8]) -> Result<()> {
        let platform = &self.layouts.platform;
        let mut write =
            |cell| field.codec.write(cell, platform, bytes).map_err(|it| unfit(field, cell, it));
        match self.nulls {
            Nulls::LowValues => bytes.fill(0),
            _ if field.codec.is_text() => write("")?,
            Nulls::Zero => write("0")?,
            Nulls::Spaces => bytes.fill(platform.code_page.space()),
            Nulls::Stop => {
                return Err(Error::rejected(format!("{} cannot hold a NULL", field.description))
                    .fix(format!("set {} to zero, spaces or low-values", NULL.key)));
            }
        }
        self.tally.add(Note::NullWritten(field.number));
        Ok(())
    }

    /// A reader must take the bytes for a record of this type, and of no other.
    fn check_type(&self, record: usize) -> Result<()> {
        let (layouts, plan) = (&*self.layouts, &self.layouts.plan);
        let named;
        let candidates = match layouts.name_length {
            0 => &layouts.possible,
            _ if plan.records[record].root.guard.is_never() => return Ok(()),
            length => {
                named = layouts.records_named(&self.bytes[..length.min(self.bytes.len())])?;
                &named
            }
        };
        let (mut cursor, mut chosen) = (Cursor::default(), Vec::new());
        cursor.start(layouts, None);
        let input = &mut |input: &_| cursor.input(input, &self.bytes, layouts);
        plan.choose_among(candidates.iter().copied(), input, &mut chosen)?;
        if chosen == [record] {
            return Ok(());
        }
        let names = Vec::from_iter(chosen.iter().map(|&it| plan.table_of(it).name.table.as_str()));
        let names = if names.is_empty() { "one to skip".to_owned() } else { names.join(" and ") };
        Err(Error::rejected(format!("its record would be read back as {names}"))
            .fix("correct the row, or the conditions of cobol.layout"))
    }
}

impl<'a> Pass<'a> {
    fn run(
        layouts: &'a Layouts,
        layout: &'a Layout,
        value: &Value,
        bytes: Vec<u8>,
        draft: Option<&'a [u8]>,
        keeps_short: bool,
    ) -> Result<Self> {
        let mut pass = Self {
            layouts,
            draft,
            keeps_short,
            cursor: Cursor::default(),
            is_written: vec![false; bytes.len()],
            bytes,
            nulls: Vec::new(),
            values_end: layouts.name_length,
            is_cut: false,
        };
        pass.cursor.start(layouts, Some(layout));
        pass.part(&layout.root, value)?;
        Ok(pass)
    }

    /// The record's length.
    fn end(&self) -> usize {
        let missing =
            self.nulls.iter().map(|(_, range)| range.start).filter(|&it| it >= self.values_end);
        let short_end = if self.is_cut { Some(self.values_end) } else { missing.min() };
        short_end.filter(|_| self.keeps_short).unwrap_or(self.cursor.end)
    }

    fn part(&mut self, part: &'a Part, value: &Value) -> Result<()> {
        let is_chosen = match self.draft {
            Some(draft) => {
                part.guard.holds(&mut |it| self.cursor.input(it, draft, self.layouts))?
            }
            None => part.guard.is_always() || !value.is_empty(),
        };
        if !is_chosen {
            return if value.is_empty() { Ok(()) } else { Err(unchosen(part)) };
        }
        match &part.repeat {
            Some(repeat) => self.array(part, repeat, value)?,
            None => self.occurrence(part, value)?,
        }
        self.cursor.leave(part);
        Ok(())
    }

    fn array(&mut self, part: &'a Part, repeat: &Repeat, value: &Value) -> Result<()> {
        let values = match value {
            Value::Array(values) => &values[..],
            Value::Absent if repeat.array.is_some() => return Err(absent(&repeat.name)),
            _ => &[],
        };
        let count = match repeat.counter.as_ref().map(|it| self.cursor.offset(it.place)) {
            // A null counter has not been filled in yet.
            Some(offset) if self.is_written.get(offset) != Some(&true) => 0,
            _ => self.cursor.count(repeat, &self.bytes, self.layouts).map_err(|it| it.error)?,
        };
        let may_lack = repeat.array.is_none() || (self.keeps_short && repeat.counter.is_none());
        let is_spare =
            |it: &Value| matches!(repeat.array, Some(Array::Columns { .. })) && it.is_empty();
        if (values.len() < count && !may_lack) || !values.iter().skip(count).all(is_spare) {
            return Err(miscounted(repeat, values, count));
        }
        for index in 0..count {
            self.cursor.enter(repeat, index);
            self.occurrence(part, values.get(index).unwrap_or(&Value::Null))?;
        }
        self.cursor.leave_array(repeat, count);
        Ok(())
    }

    fn occurrence(&mut self, part: &'a Part, value: &Value) -> Result<()> {
        let Some(field) = &part.field else {
            return part.members.iter().enumerate().try_for_each(
                |(position, member)| match value {
                    Value::Group(values) => self.part(member, &values[position]),
                    _ => self.part(member, value),
                },
            );
        };
        let start = self.cursor.offset(part.place);
        let range = start..start + part.length;
        match value {
            Value::Text(cell) => self.field(field, cell, range),
            Value::Null => {
                self.nulls.push((field, range));
                Ok(())
            }
            _ => Err(absent(&field.description)),
        }
    }

    fn field(&mut self, field: &FieldLayout, cell: &str, range: Range<usize>) -> Result<()> {
        let is_shared = self.is_written[range.clone()].contains(&true);
        let earlier = is_shared.then(|| self.bytes[range.clone()].to_vec());
        let bytes = &mut self.bytes[range.clone()];
        field
            .codec
            .write(cell, &self.layouts.platform, bytes)
            .map_err(|it| unfit(field, cell, it))?;
        let mut pairs = earlier.iter().flatten().zip(&*bytes).zip(&self.is_written[range.clone()]);
        if pairs.any(|((old, new), is_written)| *is_written && old != new) {
            return Err(Error::rejected(format!(
                "{} shares its bytes with another field, whose value differs",
                field.description
            ))
            .fix("write one layout of a REDEFINES, which cobol.layout chooses"));
        }
        self.is_written[range.clone()].fill(true);
        let end = match field.codec {
            Codec::Text { is_justified: false } if field.column.is_some() => {
                range.end.min(range.start + cell.chars().count())
            }
            _ => range.end,
        };
        if end >= self.values_end {
            (self.values_end, self.is_cut) = (end, end < range.end);
        }
        Ok(())
    }
}

fn unfit(field: &FieldLayout, cell: &str, unfit: Unfit) -> Error {
    match unfit {
        Unfit::Value(misfit) => Error::rejected(misfit.explain(cell, &field.description))
            .fix("correct the value, have a rule convert it, or change the copybook"),
        Unfit::Character(character) => Error::rejected(format!(
            "{} would hold {character:?} (U+{:04X}), which the code page lacks",
            field.description,
            u32::from(character)
        ))
        .fix(format!("correct the value, or choose another {}", CODE_PAGE.key)),
    }
}

fn absent(item: &str) -> Error {
    Error::rejected(format!("it has no value for {item}")).fix(
        "give its table a column of that name, perhaps with a rule, and have the source send whole rows",
    )
}

fn unchosen(part: &Part) -> Error {
    let name = part.name.as_deref().unwrap_or("FILLER");
    Error::rejected(format!("it has values for {name}, whose condition does not hold"))
        .fix("correct the row, or the conditions of cobol.layout")
}

fn miscounted(repeat: &Repeat, values: &[Value], count: usize) -> Error {
    let given = match repeat.array {
        Some(Array::Columns { .. }) => {
            values.iter().rposition(|it| !it.is_empty()).map_or(0, |it| it + 1)
        }
        _ => values.len(),
    };
    let source = repeat.counter.as_ref().map_or("its copybook", |it| &it.field.description);
    let message =
        format!("it has {given} occurrences of {}, and {source} says {count}", repeat.name);
    let is_apart = matches!(repeat.array, Some(Array::Table(_))) && given < count;
    Error::rejected(message).fix(if is_apart { APART_FIX } else { "correct the row" })
}
