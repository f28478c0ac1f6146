//! Where each item lies in a record and how it is converted, worked out once for each type of record.
//!
//! A copybook's offsets hold for the first occurrence of each array, with every earlier array at its
//! longest. An item's real offset differs from that by a shift, which changes only at the start of an
//! occurrence and after an array whose length varies. So a record is cut at those points into regions,
//! and a [`Cursor`] keeps the shift of each while the record is walked from its start.

mod compile;
mod cursor;

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_copybook::Usage;
use afterimage_model::{Error, Result, Type};
use afterimage_settings::{Setting, Settings};

use super::field::{Codec, Platform};
use super::invalid::{Handling, InvalidRules};
use super::settings::{self, FLOATS, LITTLE_ENDIAN, RECORDS, Records, SEGMENT_NAMES};
use crate::nested::{Array, Guard, Plan};
use crate::{SCHEMA, Schemas};
use compile::Compiler;
pub use cursor::Cursor;

const SEGMENT_NAME_BYTES: usize = 8;

pub struct Layouts {
    pub plan: Arc<Plan>,
    pub platform: Platform,
    /// One for each of the plan's records.
    pub records: Vec<Layout>,
    /// The records that a file may hold.
    pub possible: Vec<usize>,
    /// The bytes of the segment's name before each record, if it has one.
    pub name_length: usize,
    pub kind: Records,
    /// Each field as `TABLE.FIELD`, by its number.
    pub field_names: Vec<String>,
}

pub struct Layout {
    pub root: Part,
    region_count: usize,
    /// Of each field outside the first region, by its path.
    regions: HashMap<Vec<usize>, usize>,
    /// Whether fields follow an array whose length varies.
    pub moves_fields: bool,
    /// Whether conditions choose among its items.
    pub has_conditions: bool,
}

/// An item. Its members have the positions of its node's.
pub struct Part {
    /// As a member of a JSON object.
    pub name: Option<String>,
    pub place: Place,
    /// Of one occurrence.
    pub length: usize,
    pub guard: Guard,
    pub repeat: Option<Box<Repeat>>,
    /// `None` for a group, and for a field that is never read.
    pub field: Option<FieldLayout>,
    pub members: Vec<Part>,
    /// The record reaches at least this far if it has this item.
    pub end: Option<Place>,
}

#[derive(Clone, Copy)]
pub struct Place {
    region: usize,
    /// As the copybook gives it.
    pub offset: usize,
}

pub struct Repeat {
    /// As the copybook spells it.
    pub name: String,
    pub max: usize,
    /// `None` if it is walked only to find its end.
    pub array: Option<Array>,
    pub counter: Option<Counter>,
    length: usize,
    /// The region before the array.
    outer: usize,
    /// The regions in which each occurrence starts and ends, and the last of those within it.
    first: usize,
    last: usize,
    highest: usize,
    /// The region that starts after it, if its length varies.
    after: Option<usize>,
}

/// The field that an array depends on.
pub struct Counter {
    pub place: Place,
    pub length: usize,
    pub field: FieldLayout,
}

pub struct FieldLayout {
    pub codec: Codec,
    /// `None` within a JSON column.
    pub column: Option<usize>,
    pub handling: Handling,
    pub ty: Type,
    /// A position in [`Layouts::field_names`].
    pub number: usize,
    /// Its name and its picture, for a message.
    pub description: String,
}

impl Layouts {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let plan = schemas.plan().cloned().ok_or_else(|| {
            Error::usage("COBOL records need their copybook")
                .fix(format!("pass {} FILE.cpy", SCHEMA.label()))
        })?;
        let has_names = settings.switch(&SEGMENT_NAMES);
        let possible = if has_names {
            plan.records.iter().for_each(|record| record.give_notices());
            (0..plan.records.len()).collect()
        } else {
            plan.records_of_extract()?
        };
        let (platform, rules) = (Platform::new(settings)?, InvalidRules::new(settings)?);
        let (arrays, mut field_names) = (settings.choice(&settings::OCCURS), Vec::new());
        let records = (0..plan.records.len()).map(|record| {
            Compiler::new(&plan, record, &platform, &rules, arrays, &mut field_names).layout()
        });
        let records = records.collect::<Result<_>>()?;
        rules.warn_of_unused();
        let name_length = if has_names { SEGMENT_NAME_BYTES } else { 0 };
        let kind = settings.choice(&RECORDS);
        let layouts = Self { plan, platform, records, possible, name_length, kind, field_names };
        layouts.warn_of_mainframe_defaults(settings);
        Ok(layouts)
    }

    /// Records in ASCII were seldom made on a mainframe, and any bytes pass for these numbers.
    fn warn_of_mainframe_defaults(&self, settings: &Settings) {
        if self.platform.code_page.is_ebcdic {
            return;
        }
        let is_hexadecimal = |codec: &Codec| matches!(codec, Codec::Hexadecimal);
        let is_native = |codec: &Codec| match codec {
            Codec::Binary { number, .. } => number.usage == Usage::NativeBinary,
            _ => matches!(codec, Codec::Ieee { .. }),
        };
        let warn = |setting: &Setting, test: &dyn Fn(&Codec) -> bool, assumed, other| {
            if let Some(field) = self.find_field(test).filter(|_| !settings.is_given(setting)) {
                let (name, key, default) = (&field.description, setting.key, setting.default);
                tracing::warn!(
                    "{name} is taken to be {assumed}, as on a mainframe; set {key}={other} for \
                     the records of a PC, or {key}={default} to confirm it"
                );
            }
        };
        warn(&FLOATS, &is_hexadecimal, "hexadecimal", "ieee");
        warn(&LITTLE_ENDIAN, &is_native, "big-endian", "native");
    }

    /// The first field that is read and passes the test.
    fn find_field(&self, test: &dyn Fn(&Codec) -> bool) -> Option<&FieldLayout> {
        fn find<'a>(part: &'a Part, test: &dyn Fn(&Codec) -> bool) -> Option<&'a FieldLayout> {
            let own = part.field.as_ref().filter(|it| test(&it.codec));
            own.or_else(|| part.members.iter().find_map(|it| find(it, test)))
        }
        self.possible.iter().find_map(|&record| find(&self.records[record].root, test))
    }

    /// The most bytes that the copybooks give a record.
    pub fn longest(&self) -> usize {
        let lengths = self.possible.iter().map(|&it| self.plan.records[it].root.item.extent());
        self.name_length + lengths.max().unwrap_or_default()
    }

    /// Whether every field that is read holds characters.
    pub fn is_display(&self) -> bool {
        self.find_field(&|codec| !codec.is_display()).is_none()
    }

    /// The types that a segment's name, as a record starts with it, stands for.
    pub fn records_named(&self, name: &[u8]) -> Result<Vec<usize>> {
        let text = self.platform.code_page.show(name);
        let named = self.plan.records_named(text.trim_end());
        if named.is_empty() {
            let known = Vec::from_iter(self.possible.iter().map(|&it| self.segment_name(it)));
            return Err(Error::rejected(format!(
                "it starts with {text:?}, which is none of the segments {}",
                known.join(", ")
            ))
            .fix("give its copybook, and name its record with cobol.segment=SEGMENT=RECORD"));
        }
        Ok(named)
    }

    pub fn segment_name(&self, record: usize) -> &str {
        let segment = self.plan.records[record].segment.as_ref();
        segment.map_or(&self.plan.table_of(record).name.table, |it| &it.segment)
    }
}

/// An error, and the offset in its record of the bytes at fault.
pub struct Fault {
    pub offset: usize,
    pub error: Error,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { offset: 0, error }
    }
}
