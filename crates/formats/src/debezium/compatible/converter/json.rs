//! The bytes of Kafka Connect's `JsonConverter`. A key must have exactly these, down to how a
//! character is escaped, or it would hash to another partition.

use std::fmt::{Display, LowerExp, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::debezium::compatible::connect::{Datum, Kind, Schema};

pub fn push_string(out: &mut String, text: &str) {
    out.push('"');
    let mut rest = text;
    let is_escaped = |byte| matches!(byte, ..b' ' | b'"' | b'\\' | 0xF0..);
    while let Some(at) = rest.bytes().position(is_escaped) {
        out.push_str(&rest[..at]);
        let mut characters = rest[at..].chars();
        match characters.next().unwrap_or_default() {
            quoted @ ('"' | '\\') => out.extend(['\\', quoted]),
            '\u{8}' => out.push_str("\\b"),
            '\t' => out.push_str("\\t"),
            '\n' => out.push_str("\\n"),
            '\u{c}' => out.push_str("\\f"),
            '\r' => out.push_str("\\r"),
            // A character beyond 16 bits is written as its two surrogates.
            other => other.encode_utf16(&mut [0; 2]).iter().for_each(|unit| {
                let _ = write!(out, "\\u{unit:04X}");
            }),
        }
        rest = characters.as_str();
    }
    out.push_str(rest);
    out.push('"');
}

/// As Java prints a float: with a fraction, and with an exponent outside 0.001 to 10,000,000.
pub fn java_float<F: Into<f64> + Display + LowerExp + Copy>(number: F) -> String {
    let wide: f64 = number.into();
    let with_point = |it: &str| if it.contains('.') { it.to_owned() } else { format!("{it}.0") };
    match format!("{number:e}").split_once('e') {
        None if wide.is_nan() => "NaN".to_owned(),
        None if wide > 0.0 => "Infinity".to_owned(),
        None => "-Infinity".to_owned(),
        Some((_, exponent)) if exponent.parse().is_ok_and(|it: i32| (-3..7).contains(&it)) => {
            with_point(&number.to_string())
        }
        Some((digits, exponent)) => format!("{}E{exponent}", with_point(digits)),
    }
}

pub fn push_float(out: &mut String, number: &str) {
    if crate::json::is_number(number) { out.push_str(number) } else { push_string(out, number) }
}

/// Appends the items between `brackets`, with commas.
pub fn push_list<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut push: impl FnMut(&mut String, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        push(out, item);
    }
    out.push(close);
}

pub fn push_label(out: &mut String, name: &str) {
    push_string(out, name);
    out.push(':');
}

pub fn push_parameters(out: &mut String, schema: &Schema) {
    push_list(out, ['{', '}'], &schema.parameters, |out, (name, value)| {
        push_label(out, name);
        push_string(out, value);
    });
}

pub fn push_datum(out: &mut String, schema: &Schema, datum: &Datum) {
    push_nested(out, schema, datum, &|_, _, _| false);
}

/// `push_special` may write any value in a way of its own, and says whether it has.
pub fn push_nested(
    out: &mut String,
    schema: &Schema,
    datum: &Datum,
    push_special: &impl Fn(&mut String, &Schema, &Datum) -> bool,
) {
    if push_special(out, schema, datum) {
        return;
    }
    let inner = match &schema.kind {
        Kind::Array(inner) | Kind::Map(inner) => inner,
        _ => schema,
    };
    let push_member = |out: &mut String, name: &str, schema: &Schema, datum: &Datum| {
        push_label(out, name);
        push_nested(out, schema, datum, push_special);
    };
    match datum {
        Datum::Null => out.push_str("null"),
        Datum::Boolean(it) => out.push_str(if *it { "true" } else { "false" }),
        Datum::Integer(it) => out.push_str(itoa::Buffer::new().format(*it)),
        Datum::Float(it) => push_float(out, &java_float(*it)),
        Datum::Double(it) => push_float(out, &java_float(*it)),
        Datum::Text(text) => push_string(out, text),
        Datum::Bytes(bytes) => {
            out.push('"');
            BASE64_STANDARD.encode_string(bytes, out);
            out.push('"');
        }
        Datum::Array(items) => {
            push_list(out, ['[', ']'], items, |out, it| push_nested(out, inner, it, push_special));
        }
        Datum::Map(entries) => {
            push_list(out, ['{', '}'], entries, |out, (key, it)| push_member(out, key, inner, it));
        }
        Datum::Struct(members) => {
            let members = schema.fields().iter().zip(members);
            push_list(out, ['{', '}'], members, |out, ((name, schema), it)| {
                push_member(out, name, schema, it);
            });
        }
    }
}

/// `field` is its name in a struct.
pub fn push_schema(out: &mut String, schema: &Schema, field: Option<&str>) {
    let type_name = match &schema.kind {
        Kind::Boolean => "boolean",
        Kind::Int8 => "int8",
        Kind::Int16 => "int16",
        Kind::Int32 => "int32",
        Kind::Int64 => "int64",
        Kind::Float => "float",
        Kind::Double => "double",
        Kind::String => "string",
        Kind::Bytes => "bytes",
        Kind::Array(_) => "array",
        Kind::Map(_) => "map",
        Kind::Struct(_) => "struct",
    };
    out.extend([r#"{"type":""#, type_name, "\""]);
    match &schema.kind {
        Kind::Array(items) => {
            out.push_str(r#","items":"#);
            push_schema(out, items, None);
        }
        Kind::Map(values) => {
            out.push_str(r#","keys":{"type":"string","optional":false},"values":"#);
            push_schema(out, values, None);
        }
        Kind::Struct(fields) => {
            out.push_str(r#","fields":"#);
            push_list(out, ['[', ']'], fields, |out, (name, it)| push_schema(out, it, Some(name)));
        }
        _ => {}
    }
    let _ = write!(out, r#","optional":{}"#, schema.is_optional);
    push_text_member(out, "name", schema.name.as_deref());
    if let Some(version) = schema.version {
        let _ = write!(out, r#","version":{version}"#);
    }
    push_text_member(out, "doc", schema.doc);
    if !schema.parameters.is_empty() {
        out.push_str(r#","parameters":"#);
        push_parameters(out, schema);
    }
    if let Some(default) = &schema.default {
        out.push_str(r#","default":"#);
        push_datum(out, schema, default);
    }
    push_text_member(out, "field", field);
    out.push('}');
}

/// Appends one more member to an object, if there is a `text`.
pub fn push_text_member(out: &mut String, name: &str, text: Option<&str>) {
    if let Some(text) = text {
        out.push(',');
        push_label(out, name);
        push_string(out, text);
    }
}
