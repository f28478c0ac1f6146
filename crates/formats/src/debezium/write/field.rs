//! One column: its values, and its entry in a Kafka Connect schema.

use std::fmt::Write;

use afterimage_model::{Column, Type};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::debezium::calendar::{self, Unit};
use crate::debezium::{DECIMAL, STANDS_FOR, VARIABLE_DECIMAL, decimal};
use crate::json::{is_number, push_string};

pub struct ColumnEncoder {
    /// `"name":`
    pub label: String,
    pub ty: Type,
    pub schema: String,
    /// The entry for a message whose value the logical type cannot hold. Connect reads a string
    /// in a numeric field as 0, so that message declares a string.
    pub string_schema: String,
}

impl ColumnEncoder {
    pub fn new(column: &Column) -> Self {
        let mut label = String::new();
        push_string(&mut label, &column.name);
        label.push(':');
        let (physical, logical) = connect_type(column.ty);
        // Any column may be missing from a before image.
        let mut schema = json!({ "type": physical, "optional": true, "field": column.name });
        if let Type::Decimal(Some(digits)) = column.ty {
            schema["parameters"] = json!({
                "scale": digits.scale.to_string(),
                "connect.decimal.precision": digits.precision.to_string(),
            });
        }
        let mut string_schema = schema.clone();
        string_schema["type"] = "string".into();
        string_schema["parameters"][STANDS_FOR] = logical.unwrap_or(physical).into();
        if let Some(name) = logical {
            (schema["name"], schema["version"]) = (name.into(), 1.into());
        }
        if column.ty == Type::Decimal(None) {
            schema["fields"] = json!([required("int32", "scale"), required("bytes", "value")]);
        }
        let schema = schema.to_string();
        let string_schema =
            if physical == "string" { schema.clone() } else { string_schema.to_string() };
        Self { label, ty: column.ty, schema, string_schema }
    }

    /// Appends a value that needs no schema to be understood.
    pub fn push_plain(&self, out: &mut String, cell: &str) {
        match self.ty {
            Type::Boolean => out.push_str(cell),
            Type::SmallInt | Type::Integer | Type::BigInt | Type::Real | Type::Double
                if is_number(cell) =>
            {
                out.push_str(cell);
            }
            Type::Binary => quoted(out, |out| push_base64(out, cell)),
            Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) => {
                quoted(out, |out| calendar::push_iso(out, cell));
            }
            _ => push_string(out, cell),
        }
    }

    /// Appends a value in its logical type, or nothing if that cannot hold it.
    pub fn push_logical(&self, out: &mut String, cell: &str) -> Option<()> {
        let count = match self.ty {
            Type::Decimal(_) | Type::Real | Type::Double if !is_number(cell) => return None,
            Type::Decimal(Some(_)) => return quoted(out, |out| decimal::push_unscaled(out, cell)),
            Type::Decimal(None) => {
                let _ = write!(out, r#"{{"scale":{},"value":"#, decimal::scale_of(cell));
                quoted(out, |out| decimal::push_unscaled(out, cell))?;
                out.push('}');
                return Some(());
            }
            Type::Date => i32::try_from(calendar::days(cell)?).ok()?.into(),
            Type::Time(digits) => calendar::time_count(cell, Unit::holding(digits))?,
            Type::Timestamp(digits) => calendar::timestamp_count(cell, Unit::holding(digits))?,
            _ => {
                self.push_plain(out, cell);
                return Some(());
            }
        };
        write!(out, "{count}").ok()
    }
}

pub fn required(ty: &str, field: &str) -> Value {
    json!({ "type": ty, "optional": false, "field": field })
}

pub fn optional(ty: &str, field: &str) -> Value {
    json!({ "type": ty, "optional": true, "field": field })
}

/// The physical type, and the logical one if any.
fn connect_type(ty: Type) -> (&'static str, Option<&'static str>) {
    match ty {
        Type::Boolean => ("boolean", None),
        Type::SmallInt => ("int16", None),
        Type::Integer => ("int32", None),
        Type::BigInt => ("int64", None),
        Type::Real => ("float", None),
        Type::Double => ("double", None),
        Type::Binary => ("bytes", None),
        Type::Decimal(Some(_)) => ("bytes", Some(DECIMAL)),
        Type::Decimal(None) => ("struct", Some(VARIABLE_DECIMAL)),
        Type::Date => ("int32", Some("io.debezium.time.Date")),
        Type::Time(digits) => match Unit::holding(digits) {
            Unit::Milli => ("int32", Some("io.debezium.time.Time")),
            Unit::Micro => ("int64", Some("io.debezium.time.MicroTime")),
            Unit::Nano => ("int64", Some("io.debezium.time.NanoTime")),
        },
        Type::Timestamp(digits) => match Unit::holding(digits) {
            Unit::Milli => ("int64", Some("io.debezium.time.Timestamp")),
            Unit::Micro => ("int64", Some("io.debezium.time.MicroTimestamp")),
            Unit::Nano => ("int64", Some("io.debezium.time.NanoTimestamp")),
        },
        Type::TimestampTz(_) => ("string", Some("io.debezium.time.ZonedTimestamp")),
        Type::Uuid => ("string", Some("io.debezium.data.Uuid")),
        Type::Json => ("string", Some("io.debezium.data.Json")),
        Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Other | Type::Mixed(_) => {
            ("string", None)
        }
    }
}

fn quoted<T>(out: &mut String, write: impl FnOnce(&mut String) -> T) -> T {
    out.push('"');
    let outcome = write(out);
    out.push('"');
    outcome
}

fn push_base64(out: &mut String, hex: &str) {
    // A multiple of three, so that only the last piece is padded.
    let mut bytes = [0; 192];
    let nibble = |digit: u8| char::from(digit).to_digit(16).unwrap_or_default() as u8;
    for piece in hex.as_bytes().chunks(2 * bytes.len()) {
        for (byte, pair) in bytes.iter_mut().zip(piece.chunks_exact(2)) {
            *byte = nibble(pair[0]) << 4 | nibble(pair[1]);
        }
        BASE64_STANDARD.encode_string(&bytes[..piece.len() / 2], out);
    }
}
