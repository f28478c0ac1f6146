//! Finds items in one record, as it is walked from its start.

use afterimage_copybook::Content;
use afterimage_model::{Error, Result, in_hex};

use super::{Counter, Fault, FieldLayout, Layout, Layouts, Part, Place, Repeat};
use crate::cobol::field::{Codec, Invalid, pad_with_spaces};
use crate::cobol::invalid::Outcome;
use crate::cobol::settings::{INVALID, OCCURS};
use crate::nested::Input;

/// The shift of a region that the walk has not reached.
const UNKNOWN: isize = isize::MIN;

#[derive(Default)]
pub struct Cursor {
    /// For each region, how far its items lie from where the copybook has them.
    shifts: Vec<isize>,
    /// How far the items that have been left reach.
    pub end: usize,
}

impl Cursor {
    /// Before a record's type is known, only the first region can be found.
    pub fn start(&mut self, layouts: &Layouts, layout: Option<&Layout>) {
        self.shifts.clear();
        self.shifts.push(layouts.name_length as isize);
        self.shifts.resize(layout.map_or(1, |it| it.region_count), UNKNOWN);
        self.end = layouts.name_length;
    }

    #[inline(always)]
    pub fn offset(&self, place: Place) -> usize {
        place.offset.wrapping_add_signed(self.shifts[place.region])
    }

    /// Moves to an occurrence, counted from 0, from the one before it.
    #[inline]
    pub fn enter(&mut self, repeat: &Repeat, index: usize) {
        self.shifts[repeat.first] = self.shift_after(repeat, index);
        self.shifts[repeat.first + 1..repeat.highest + 1].fill(UNKNOWN);
    }

    /// Passes over the occurrence just entered, as if every array in it were at its longest.
    pub fn skip_occurrence(&mut self, repeat: &Repeat) {
        self.shifts[repeat.last] = self.shifts[repeat.first];
    }

    /// Moves past an array, once `count` occurrences have been walked.
    #[inline]
    pub fn leave_array(&mut self, repeat: &Repeat, count: usize) {
        if let Some(after) = repeat.after {
            let extent = (repeat.max * repeat.length) as isize;
            self.shifts[after] = self.shift_after(repeat, count) - extent;
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, part: &Part) {
        if let Some(end) = part.end {
            self.end = self.end.max(self.offset(end));
        }
    }

    fn shift_after(&self, repeat: &Repeat, count: usize) -> isize {
        match count {
            0 => self.shifts[repeat.outer],
            _ => self.shifts[repeat.last] + repeat.length as isize,
        }
    }

    /// How many occurrences an array has. A record that ends before its counter has none.
    pub fn count(&self, repeat: &Repeat, record: &[u8], layouts: &Layouts) -> Result<usize, Fault> {
        let Some(Counter { place, length, field }) = &repeat.counter else { return Ok(repeat.max) };
        let offset = self.known_offset(*place, &field.description)?;
        let Some(bytes) = record.get(offset..offset + length) else { return Ok(0) };
        let mut cell = Vec::new();
        let read = field.codec.read(bytes, &layouts.platform, &mut cell);
        let text = match (read, &field.handling.outcome) {
            (Ok(_), _) => str::from_utf8(&cell).unwrap_or_default(),
            (Err(_), Outcome::Value(value)) => value,
            (Err(_), Outcome::Null) => "0",
            (Err(_), Outcome::NullIfBlank) if layouts.platform.code_page.is_blank(bytes) => "0",
            (Err(reason), _) => return Err(field.fault(offset, bytes, reason, layouts)),
        };
        text.parse().ok().filter(|&count| count <= repeat.max).ok_or_else(|| {
            let (counter, hex, Repeat { name, max, .. }) =
                (&field.description, in_hex(bytes), repeat);
            let error = Error::rejected(format!(
                "{counter} is {text}, X'{hex}', and {name} occurs from 0 to {max} times"
            ));
            Fault { offset, error: error.fix("check that the copybook is this record's") }
        })
    }

    /// A field's value for a condition. An invalid one is null, since it may lie in a layout that
    /// this record does not have, and low-values that pad text count as spaces.
    pub fn input(&self, input: &Input, record: &[u8], layouts: &Layouts) -> Result<Option<String>> {
        let Content::Field(field) = &input.item.content else { return Ok(None) };
        let mut all = layouts.plan.records.iter().zip(&layouts.records);
        let own = all.find(|(it, _)| {
            (&it.root.item.place, &it.root.item.name) == (&input.record.place, &input.record.name)
        });
        let region = own.and_then(|(_, it)| it.regions.get(&input.path).copied()).unwrap_or(0);
        let name = input.item.name.as_deref().unwrap_or_default();
        let offset = self.known_offset(Place { region, offset: input.item.offset }, name)?;
        let (length, mut cell) = (input.item.length, Vec::new());
        let codec = Codec::new(field, length, &layouts.platform)?;
        let bytes = record.get(offset..record.len().min(offset + length)).unwrap_or_default();
        let is_there = bytes.len() == length || (codec.is_text() && !bytes.is_empty());
        if !is_there || codec.read(bytes, &layouts.platform, &mut cell).is_err() {
            return Ok(None);
        }
        pad_with_spaces(&mut cell);
        Ok(String::from_utf8(cell).ok())
    }

    fn known_offset(&self, place: Place, field: &str) -> Result<usize> {
        if self.shifts.get(place.region).is_none_or(|&shift| shift == UNKNOWN) {
            let fix = format!(
                "use a field before the array, or set {}=padded if fields do not move",
                OCCURS.key
            );
            return Err(Error::usage(format!(
                "{field} is needed before the OCCURS DEPENDING ON that moves it is read"
            ))
            .fix(fix));
        }
        Ok(self.offset(place))
    }
}

impl FieldLayout {
    /// The error for a field whose bytes are no value.
    pub fn fault(&self, offset: usize, bytes: &[u8], reason: Invalid, layouts: &Layouts) -> Fault {
        const SHOWN_BYTES: usize = 64;
        let reason = match bytes {
            _ if reason == Invalid::CUT => reason.0,
            _ if self.codec.is_text() || !layouts.platform.code_page.is_blank(bytes) => reason.0,
            [0, ..] => "it holds low-values",
            _ => "it is blank",
        };
        let hex = in_hex(&bytes[..bytes.len().min(SHOWN_BYTES)]);
        let cut = if bytes.len() > SHOWN_BYTES { "…" } else { "" };
        let (key, name) = (INVALID.key, &layouts.field_names[self.number]);
        let (check, other) = match self.codec.is_text() {
            true => ("cobol.code_page", "space"),
            false => ("the copybook", "zero"),
        };
        let error =
            Error::rejected(format!("{} is invalid, X'{hex}{cut}': {reason}", self.description));
        let fix = format!(
            "check {check}; {key}=null or {other} reads on, or {key}={name}=null for this field alone"
        );
        Fault { offset, error: error.fix(fix) }
    }
}
