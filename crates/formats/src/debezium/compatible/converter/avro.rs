//! The schemas and bytes of the `AvroConverter` of Confluent and of Apicurio. A key holds its
//! schema's id, so the schema must be the very one that they would register.

use std::collections::HashSet;
use std::fmt::Write;

use afterimage_model::{Error, Result};

use super::json::{self, push_list, push_string, push_text_member};
use crate::debezium::DECIMAL;
use crate::debezium::compatible::connect::{Datum, Kind, Schema};
use crate::sqdata::avro::datum::{push_bytes, push_long};

/// What the converters give a decimal that declares no precision.
const USUAL_PRECISION: &str = "64";

/// A name of one part, as Debezium's adjustment mode `avro` makes it.
pub fn adjusted(name: &str) -> String {
    let prefix = name.starts_with(|first: char| first.is_ascii_digit()).then_some('_');
    let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '_' };
    prefix.into_iter().chain(name.chars().map(plain)).collect()
}

pub fn adjusted_path(name: &str) -> String {
    Vec::from_iter(name.split('.').map(adjusted)).join(".")
}

pub fn schema_text(schema: &Schema) -> Result<String> {
    check_names(schema)?;
    let mut out = String::new();
    push_schema(&mut out, schema, "", &mut HashSet::new());
    Ok(out)
}

fn check_names(schema: &Schema) -> Result<()> {
    if let Kind::Array(inner) | Kind::Map(inner) = &schema.kind {
        return check_names(inner);
    }
    let mut names = HashSet::new();
    schema.fields().iter().try_for_each(|(name, field)| match names.insert(adjusted(name)) {
        true => check_names(field),
        false => Err(Error::new(format!("two fields are both {} in Avro", adjusted(name)))
            .fix(format!("give {name:?} another name with a rule's rename"))),
    })
}

/// A union's default is of its first branch, so null comes second where there is another default.
fn push_schema(out: &mut String, schema: &Schema, namespace: &str, defined: &mut HashSet<String>) {
    let (before, after) = match (schema.is_optional, &schema.default) {
        (false, _) => ("", ""),
        (true, None) => (r#"["null","#, "]"),
        (true, Some(_)) => ("[", r#","null"]"#),
    };
    out.push_str(before);
    push_type(out, schema, namespace, defined);
    out.push_str(after);
}

fn push_type(out: &mut String, schema: &Schema, namespace: &str, defined: &mut HashSet<String>) {
    let properties = properties(schema);
    let primitive = match &schema.kind {
        Kind::Boolean => "boolean",
        Kind::Int8 | Kind::Int16 | Kind::Int32 => "int",
        Kind::Int64 => "long",
        Kind::Float => "float",
        Kind::Double => "double",
        Kind::String => "string",
        Kind::Bytes => "bytes",
        Kind::Array(inner) | Kind::Map(inner) => {
            out.push_str(match schema.kind {
                Kind::Array(_) => r#"{"type":"array","items":"#,
                _ => r#"{"type":"map","values":"#,
            });
            push_schema(out, inner, namespace, defined);
            return out.extend([&properties, "}"]);
        }
        Kind::Struct(fields) => {
            let path = adjusted_path(schema.name.as_deref().unwrap_or("ConnectDefault"));
            let (space, name) = path.rsplit_once('.').unwrap_or(("", &path));
            if !defined.insert(path.clone()) {
                return push_string(out, if space == namespace { name } else { &path });
            }
            out.push_str(r#"{"type":"record""#);
            push_text_member(out, "name", Some(name));
            push_text_member(out, "namespace", Some(space).filter(|it| *it != namespace));
            out.push_str(r#","fields":"#);
            push_list(out, ['[', ']'], fields, |out, (name, field)| {
                let _ = write!(out, r#"{{"name":"{}","type":"#, adjusted(name));
                push_schema(out, field, space, defined);
                if field.is_optional || field.default.is_some() {
                    out.push_str(r#","default":"#);
                    push_default(out, field);
                }
                out.push('}');
            });
            return out.extend([&properties, "}"]);
        }
    };
    match properties.is_empty() {
        true => push_string(out, primitive),
        false => out.extend([r#"{"type":""#, primitive, "\"", &properties, "}"]),
    }
}

/// What Avro has no place for, as members that each begin with a comma.
fn properties(schema: &Schema) -> String {
    let (mut out, name) = (String::new(), schema.name.as_deref());
    if name == Some(DECIMAL) {
        let scale = schema.parameter("scale").unwrap_or("0");
        let precision = schema.parameter("connect.decimal.precision").unwrap_or(USUAL_PRECISION);
        let _ = write!(out, r#","scale":{scale},"precision":{precision}"#);
    }
    push_text_member(&mut out, "connect.doc", schema.doc);
    if let Some(version) = schema.version {
        let _ = write!(out, r#","connect.version":{version}"#);
    }
    if !schema.parameters.is_empty() {
        out.push_str(r#","connect.parameters":"#);
        json::push_parameters(&mut out, schema);
    }
    if schema.default.is_some() {
        out.push_str(r#","connect.default":"#);
        push_default(&mut out, schema);
    }
    push_text_member(&mut out, "connect.name", name);
    let narrow = match schema.kind {
        Kind::Int8 => Some("int8"),
        Kind::Int16 => Some("int16"),
        _ => None,
    };
    push_text_member(&mut out, "connect.type", narrow);
    let logical = match name.and_then(|it| it.strip_prefix("org.apache.kafka.connect.data.")) {
        Some("Decimal") => Some("decimal"),
        Some("Date") => Some("date"),
        Some("Time") => Some("time-millis"),
        Some("Timestamp") => Some("timestamp-millis"),
        _ => None,
    };
    push_text_member(&mut out, "logicalType", logical);
    out
}

fn push_default(out: &mut String, schema: &Schema) {
    match schema.default.as_ref().unwrap_or(&Datum::Null) {
        Datum::Bytes(bytes) => {
            push_string(out, &String::from_iter(bytes.iter().map(|byte| char::from(*byte))));
        }
        default => json::push_datum(out, schema, default),
    }
}

pub fn push_datum(out: &mut Vec<u8>, schema: &Schema, datum: &Datum) {
    if schema.is_optional {
        let is_null = matches!(datum, Datum::Null);
        push_long(out, i64::from(is_null == schema.default.is_some()));
    }
    let inner = match &schema.kind {
        Kind::Array(inner) | Kind::Map(inner) => inner,
        _ => schema,
    };
    match datum {
        Datum::Null => {}
        Datum::Boolean(it) => out.push(u8::from(*it)),
        Datum::Integer(it) => push_long(out, *it),
        Datum::Float(it) => out.extend(it.to_le_bytes()),
        Datum::Double(it) => out.extend(it.to_le_bytes()),
        Datum::Text(text) => push_bytes(out, text.as_bytes()),
        Datum::Bytes(bytes) => push_bytes(out, bytes),
        Datum::Array(items) => push_block(out, items, |out, it| push_datum(out, inner, it)),
        Datum::Map(entries) => push_block(out, entries, |out, (key, it)| {
            push_bytes(out, key.as_bytes());
            push_datum(out, inner, it);
        }),
        Datum::Struct(members) => {
            let members = schema.fields().iter().zip(members);
            members.for_each(|((_, schema), it)| push_datum(out, schema, it));
        }
    }
}

fn push_block<T>(out: &mut Vec<u8>, items: &[T], push: impl Fn(&mut Vec<u8>, &T)) {
    if !items.is_empty() {
        push_long(out, items.len() as i64);
        items.iter().for_each(|it| push(out, it));
    }
    out.push(0);
}
