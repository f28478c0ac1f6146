//! What is prepared for a table, and its rows as JSON objects.

use afterimage_model::message::Route;
use afterimage_model::{Cell, Error, Result, Table, Type};
use serde_json::json;

use super::field::ColumnEncoder;
use crate::debezium::placeholder::{Placeholder, UNAVAILABLE, UNAVAILABLE_BASE64};
use crate::json::push_string;

pub struct Layout {
    pub route: Route,
    pub has_schemas: bool,
    /// The members of `source` that never change.
    pub source: String,
    /// The name of each Connect schema, as a JSON string.
    pub key_name: String,
    pub value_name: String,
    pub envelope_name: String,
    fields: Vec<ColumnEncoder>,
    placeholder: &'static Placeholder,
}

/// A row's JSON, and the entries of its schema if schemas are written. Its buffers are reused.
#[derive(Default)]
pub struct Object {
    pub payload: String,
    pub fields: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Absent {
    LeftOut,
    Placeholder,
}

impl Layout {
    pub fn new(table: &Table, route: Route, has_schemas: bool, pipeline_id: &str) -> Self {
        let [pipeline, schema, name] =
            [pipeline_id, &table.name.schema, &table.name.table].map(|text| json!(text));
        let version = env!("CARGO_PKG_VERSION");
        let source = format!(
            r#""version":"{version}","connector":"afterimage","name":{pipeline},"db":{schema},"schema":{schema},"table":{name}"#
        );
        let [key_name, value_name, envelope_name] = ["Key", "Value", "Envelope"]
            .map(|part| json!(format!("afterimage.{}.{part}", table.name)).to_string());
        let fields = table.columns.iter().map(ColumnEncoder::new).collect();
        let placeholder = Placeholder::usual();
        Self {
            route,
            has_schemas,
            source,
            key_name,
            value_name,
            envelope_name,
            fields,
            placeholder,
        }
    }

    pub fn write<'a>(
        &self,
        object: &mut Object,
        cells: impl Iterator<Item = (usize, Cell<'a>)>,
        absent: Absent,
    ) -> Result<()> {
        let Object { payload, fields } = object;
        fields.clear();
        payload.clear();
        payload.push('{');
        for (position, cell) in cells {
            let field = &self.fields[position];
            let mut schema = field.schema.as_str();
            if !cell.is_absent() || absent == Absent::Placeholder {
                payload.push_str(if payload.len() > 1 { "," } else { "" });
                payload.push_str(&field.label);
                schema = self.push_cell(payload, field, cell)?;
            }
            if self.has_schemas {
                fields.push_str(if fields.is_empty() { "" } else { "," });
                fields.push_str(schema);
            }
        }
        payload.push('}');
        Ok(())
    }

    /// Appends a value, and returns the schema entry that describes what was written.
    fn push_cell<'f>(
        &self,
        out: &mut String,
        field: &'f ColumnEncoder,
        cell: Cell,
    ) -> Result<&'f str> {
        let start = out.len();
        let text = match cell {
            Cell::Value(text) => text,
            Cell::Null => {
                out.push_str("null");
                return Ok(&field.schema);
            }
            Cell::Absent => {
                let is_binary = field.ty == Type::Binary;
                push_string(out, if is_binary { UNAVAILABLE_BASE64 } else { UNAVAILABLE });
                return Ok(if is_binary { &field.schema } else { &field.string_schema });
            }
        };
        let is_logical = self.has_schemas && field.push_logical(out, text).is_some();
        if !is_logical {
            out.truncate(start);
            field.push_plain(out, text);
        }
        if self.placeholder.matches(&out[start..]) {
            let label = &field.label;
            return Err(Error::rejected(format!(
                "column {label} its value means \"not sent\" here"
            ))
            .fix(format!("use another --format for data that holds {UNAVAILABLE}")));
        }
        Ok(if is_logical { &field.schema } else { &field.string_schema })
    }
}

impl Object {
    /// Makes it a missing image, which still has a schema.
    pub fn nullify(&mut self) {
        self.payload.clear();
        self.payload.push_str("null");
    }
}
