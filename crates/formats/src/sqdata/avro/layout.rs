//! A table's Avro schema, and the writing of records in it.
//!
//! Every column is nullable with null as its default. So any added column is a compatible change,
//! and no reader can take an explicit null for another default.

use afterimage_model::{Cell, Error, Result, Table, Type};
use afterimage_settings::Settings;
use serde_json::{Value, json};

use super::datum::{NULL, PRESENT, push_bytes, push_cell, push_long};
use super::description::is_image;
use super::kind::{carrier, to_avro};
use super::names::{column_names, compatible};
use super::nested::{avro_type, carriers, push_datum};
use crate::names::{ColumnSelection, excerpt};
use crate::nested::message::{Datum, PARENT_KEYS};
use crate::sqdata::nesting::Form;
use crate::sqdata::record::{BLANK, Record, Side, TagValue};
use crate::sqdata::settings::{ABSENT, Absent, METADATA, NAMESPACE, TEXT_COLUMNS};
use crate::sqdata::tags::{Metadata, Tag};
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};

/// Our own properties in a schema. They keep the key, and the names that Avro does not allow.
pub const SOURCE_NAME: &str = "source_name";
pub const SOURCE_SCHEMA: &str = "source_schema";
pub const SOURCE_KEY: &str = "source_key";

pub struct Options {
    tags: Vec<(Tag, String)>,
    pub text_columns: ColumnSelection,
    absent: Absent,
    namespace: Vec<String>,
}

pub struct Layout {
    pub schema: Value,
    object_name: String,
    /// The encoded blanks for tags that the subject's earlier schema has and that are not chosen.
    retired: Vec<u8>,
    carriers: Carriers,
}

/// The types in whose Avro form the values are written.
enum Carriers {
    Columns(Vec<Type>),
    Nested { image: Datum<'static>, parent_keys: Option<Datum<'static>> },
}

impl Options {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut tags: Vec<(Tag, String)> = Vec::new();
        for (tag, name) in Metadata::new(settings)?.iter() {
            let name = compatible(name);
            if is_image(&name) || tags.iter().any(|(_, other)| *other == name) {
                return Err(Error::usage(format!("two fields would be named {name} in Avro"))
                    .at(METADATA.key)
                    .fix("give each tag a name of its own"));
            }
            tags.push((tag, name));
        }
        Ok(Self {
            tags,
            text_columns: ColumnSelection::new(settings.list(&TEXT_COLUMNS)),
            absent: settings.choice(&ABSENT),
            namespace: settings.text(&NAMESPACE).split('.').map(String::from).collect(),
        })
    }
}

impl Layout {
    /// A tag among `earlier_fields` that is not chosen stays in the schema with a blank value, so
    /// that consumers of the earlier schema still find it.
    pub fn new(
        table: &Table,
        form: Option<Form>,
        options: &Options,
        earlier_fields: &[Value],
    ) -> Result<Self> {
        let tag_field = |(tag, name): &(Tag, String)| match tag {
            Tag::Seq => json!({"name": name, "type": "long", "default": 0}),
            _ => json!({"name": name, "type": "string", "default": BLANK}),
        };
        let mut fields: Vec<_> = options.tags.iter().map(tag_field).collect();
        let segment_names = form.iter().flat_map(Form::segment_names);
        fields.extend(
            segment_names
                .map(|(name, _)| json!({"name": name, "type": "string", "default": BLANK})),
        );
        let has_parent = form.is_some_and(|it| it.outline.parent_keys.is_some());
        let mut retired = Vec::new();
        for field in earlier_fields {
            let name = field["name"].as_str().unwrap_or_default();
            let is_kept = is_image(name) || (has_parent && name == PARENT_KEYS);
            if !is_kept && fields.iter().all(|listed| listed["name"] != name) {
                push_blank(&mut retired, &field["type"]).map_err(|error| error.at(name))?;
                fields.push(field.clone());
            }
        }

        // The table's name goes in the namespace, where `string` or `record` is not a keyword.
        let (schema, name) = (&table.name.schema, &table.name.table);
        let parts = options.namespace.iter().chain([schema, name]).filter(|part| !part.is_empty());
        let namespace = parts.map(|part| compatible(part)).collect::<Vec<_>>().join(".");
        let (row, carriers) = match form {
            None => flat_row(table, options)?,
            Some(Form { outline, .. }) => {
                let carriers = |specimen| carriers(specimen, "", &table.name, options);
                let (image, parent_keys) =
                    (carriers(&outline.image), outline.parent_keys.as_ref().map(carriers));
                if let Some(keys) = &parent_keys {
                    fields.push(optional(
                        PARENT_KEYS,
                        avro_type(keys, &format!("{namespace}._{PARENT_KEYS}"))?,
                    ));
                }
                let row = avro_type(&image, &namespace).map_err(|error| error.at(&table.name))?;
                (row, Carriers::Nested { image, parent_keys })
            }
        };
        fields.extend([optional(AFTER_IMAGE, row), optional(BEFORE_IMAGE, json!("Row"))]);
        let schema = json!({
            "type": "record", "name": "Change", "namespace": namespace, "fields": fields,
            SOURCE_SCHEMA: schema, SOURCE_NAME: name,
            SOURCE_KEY: table.key_names().collect::<Vec<_>>(),
        });
        Ok(Self { schema, object_name: table.name.to_string(), retired, carriers })
    }

    pub fn write(&self, record: &Record, options: &Options, out: &mut Vec<u8>) -> Result<()> {
        for (tag, _) in &options.tags {
            match record.tag(*tag, &self.object_name) {
                TagValue::Text(text) => push_bytes(out, text.as_bytes()),
                TagValue::Number(number) => push_long(out, number.cast_signed()),
            }
        }
        for (_, name) in record.nested.iter().flat_map(|it| it.form.segment_names()) {
            push_bytes(out, name.as_bytes());
        }
        out.extend(&self.retired);
        let at_record = |error: Error| error.at(record.change.describe());
        if let Carriers::Nested { parent_keys: Some(carriers), .. } = &self.carriers {
            let keys = record.nested.and_then(|it| it.images.parent_keys.as_ref());
            push_datum(out, carriers, keys, Side::After, options).map_err(at_record)?;
        }
        for side in [Side::After, Side::Before] {
            match &self.carriers {
                _ if !record.has_image(side) => out.push(NULL),
                Carriers::Columns(carriers) => {
                    push_row(out, carriers, record, side, options).map_err(at_record)?
                }
                Carriers::Nested { image, .. } => {
                    push_datum(out, image, record.nested_image(side), side, options)
                        .map_err(at_record)?;
                }
            }
        }
        Ok(())
    }
}

fn flat_row(table: &Table, options: &Options) -> Result<(Value, Carriers)> {
    let carriers = table.columns.iter().map(|column| {
        let is_text = options.text_columns.includes(&table.name, &column.name);
        if is_text { Type::Text(None) } else { carrier(column.ty) }
    });
    let carriers: Vec<_> = carriers.collect();
    let columns = column_names(table)?.into_iter().zip(&table.columns).zip(&carriers);
    let columns = columns.map(|((name, column), &carrier)| {
        let mut field = optional(&name, to_avro(carrier));
        if name != column.name {
            field[SOURCE_NAME] = json!(column.name);
        }
        field
    });
    let row = json!({"type": "record", "name": "Row", "fields": columns.collect::<Vec<_>>()});
    Ok((row, Carriers::Columns(carriers)))
}

fn push_row(
    out: &mut Vec<u8>,
    carriers: &[Type],
    record: &Record,
    side: Side,
    options: &Options,
) -> Result<()> {
    out.push(PRESENT);
    carriers.iter().enumerate().try_for_each(|(column, &carrier)| {
        push_optional(out, carrier, record.cell(side, column), options).map_err(|error| {
            error.at(format_args!("column {}", record.change.table.columns[column].name))
        })
    })
}

pub fn push_optional(
    out: &mut Vec<u8>,
    carrier: Type,
    cell: Cell,
    options: &Options,
) -> Result<()> {
    match cell {
        Cell::Absent if options.absent == Absent::Stop => Err(Error::rejected(
            "the source did not send it, and Avro cannot leave it out",
        )
        .fix(format!(
            "have the source send whole rows, write sqdata-json, or set {}=null if no \
                 consumer will store the null",
            ABSENT.key
        ))),
        Cell::Absent | Cell::Null => {
            out.push(NULL);
            Ok(())
        }
        Cell::Value(text) => {
            out.push(PRESENT);
            push_cell(out, carrier, text).ok_or_else(|| {
                Error::rejected(format!("{} does not fit Avro's type for {carrier}", excerpt(text)))
                    .fix(format!("name the column in {}", TEXT_COLUMNS.key))
            })
        }
    }
}

fn push_blank(out: &mut Vec<u8>, ty: &Value) -> Result<()> {
    match ty.as_str().or(ty["type"].as_str()) {
        Some("string") => push_bytes(out, BLANK.as_bytes()),
        Some("int" | "long") => push_long(out, 0),
        Some("null") => {}
        None if ty.is_array() => {
            push_long(out, 0);
            push_blank(out, &ty[0])?;
        }
        _ => {
            return Err(Error::new("the subject's latest schema has this field, which is no tag")
                .fix("choose another subject with sqdata.subject"));
        }
    }
    Ok(())
}

pub fn optional(name: &str, ty: Value) -> Value {
    json!({"name": name, "type": ["null", ty], "default": null})
}
