//! Writes a record as one line of JSON.

use std::io::Write;

use afterimage_model::{Cell, Result, Table, Type};
use afterimage_settings::Settings;
use serde_json::value::RawValue;

use crate::json::is_number;
use crate::nested::message::{Datum, PARENT_KEYS};
use crate::nested::settings::{NESTED, Nesting};
use crate::prepared::Prepared;
use crate::sqdata::avro::{column_names, compatible};
use crate::sqdata::record::{Record, Side, Syntax, TagValue};
use crate::sqdata::settings::AVRO_NAMES;
use crate::sqdata::tags::{Metadata, Tag};
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};

pub struct JsonSyntax {
    tags: Vec<(Tag, Label)>,
    images: [(Side, Label); 2],
    uses_avro_names: bool,
    /// Whether a JSON column's value is written as it is, and not as a string.
    embeds_json: bool,
    layouts: Prepared<Layout>,
}

/// A member's quoted name, and the colon.
type Label = Vec<u8>;

struct Layout {
    object_name: String,
    columns: Vec<(Label, Type)>,
}

impl JsonSyntax {
    pub fn new(settings: &Settings) -> Result<Self> {
        let metadata = Metadata::new(settings)?;
        Ok(Self {
            tags: metadata.iter().map(|(tag, name)| (tag, label(name))).collect(),
            images: [(Side::After, label(AFTER_IMAGE)), (Side::Before, label(BEFORE_IMAGE))],
            uses_avro_names: settings.switch(&AVRO_NAMES),
            embeds_json: matches!(settings.choice(&NESTED), Nesting::Json),
            layouts: Prepared::new(),
        })
    }
}

impl Syntax for JsonSyntax {
    const OPTION: &str = "--format sqdata-json";
    const IS_BINARY: bool = false;

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let table = &record.change.table;
        let layout = self.layouts.get(table, || Layout::new(table, self.uses_avro_names))?;
        out.push(b'{');
        for (tag, label) in &self.tags {
            if *tag == Tag::Alias && record.alias().is_none() {
                continue;
            }
            out.extend(label);
            match record.tag(*tag, &layout.object_name) {
                TagValue::Text(text) => push_string(out, text),
                TagValue::Number(number) => _ = write!(out, "{number}"),
            }
            out.push(b',');
        }
        if let Some(nested) = &record.nested {
            for (name, value) in nested.form.segment_names() {
                out.extend(label(name));
                push_string(out, value);
                out.push(b',');
            }
            if let Some(keys) = &nested.images.parent_keys {
                out.extend(label(PARENT_KEYS));
                push_datum(out, keys, self.uses_avro_names);
                out.push(b',');
            }
        }
        for (side, label) in &self.images {
            out.extend(label);
            match record.nested_image(*side) {
                _ if !record.has_image(*side) => out.extend(b"null"),
                Some(image) => push_datum(out, image, self.uses_avro_names),
                None => layout.push_image(record, *side, self.embeds_json, out),
            }
            out.push(b',');
        }
        close_object(out);
        Ok(())
    }
}

impl Layout {
    fn new(table: &Table, uses_avro_names: bool) -> Result<Self> {
        let names = if uses_avro_names {
            column_names(table)?
        } else {
            table.columns.iter().map(|column| column.name.clone()).collect()
        };
        let columns = names.iter().zip(&table.columns).map(|(name, it)| (label(name), it.ty));
        Ok(Self { object_name: table.name.to_string(), columns: columns.collect() })
    }

    fn push_image(&self, record: &Record, side: Side, embeds_json: bool, out: &mut Vec<u8>) {
        out.push(b'{');
        for (column, (label, ty)) in self.columns.iter().enumerate() {
            let cell = record.cell(side, column);
            if cell.is_absent() {
                continue;
            }
            out.extend(label);
            match cell {
                Cell::Value(text) if *ty == Type::Boolean || ty.is_number() && is_number(text) => {
                    out.extend(text.as_bytes());
                }
                Cell::Value(text) if embeds_json && *ty == Type::Json => push_json(out, text),
                Cell::Value(text) => push_string(out, text),
                Cell::Null | Cell::Absent => out.extend(b"null"),
            }
            out.push(b',');
        }
        close_object(out);
    }
}

fn push_datum(out: &mut Vec<u8>, datum: &Datum, uses_avro_names: bool) {
    match datum {
        Datum::Null | Datum::Typed(_) => out.extend(b"null"),
        Datum::Text(text) => push_string(out, text),
        Datum::Bare(text) => out.extend(text.as_bytes()),
        Datum::Object(members) => {
            out.push(b'{');
            for (name, value) in members {
                push_string(
                    out,
                    &if uses_avro_names { compatible(name).into() } else { name.clone() },
                );
                out.push(b':');
                push_datum(out, value, uses_avro_names);
                out.push(b',');
            }
            close_object(out);
        }
        Datum::Array(items) => {
            out.push(b'[');
            for item in items {
                push_datum(out, item, uses_avro_names);
                out.push(b',');
            }
            out.pop_if(|last| *last == b',');
            out.push(b']');
        }
    }
}

/// A line break in JSON can only lie between its tokens. Text that is no JSON, which SQLite lets a
/// column hold, stays a string.
fn push_json(out: &mut Vec<u8>, text: &str) {
    match serde_json::from_str::<&RawValue>(text) {
        Ok(json) => out.extend(json.get().bytes().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
        Err(_) => push_string(out, text),
    }
}

fn close_object(out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(b'}');
}

fn label(name: &str) -> Label {
    let mut label = Vec::new();
    push_string(&mut label, name);
    label.push(b':');
    label
}

fn push_string(out: &mut Vec<u8>, text: &str) {
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(out, text);
}
