//! Kafka Connect's converters, which turn a record's key or value into bytes.

mod avro;
mod json;
mod text;

use std::sync::Arc;

use afterimage_model::message::{Registration, SchemaRegistry};
use afterimage_model::{Error, Result};
use serde_json::Value;

use super::connect::{Datum, Schema};
pub use avro::adjusted_path;
pub use json::push_datum as push_json;
pub use text::header;

#[derive(Clone)]
pub enum Converter {
    Json {
        has_schemas: bool,
    },
    Avro(Arc<dyn SchemaRegistry>),
    /// Text and bytes as they are.
    Plain,
}

/// A converter for the values of one schema.
pub struct Serializer {
    pub schema: Schema,
    converter: Converter,
    /// For JSON with schemas, all that comes before the payload.
    head: String,
    /// For Avro, each subject that the schema has been registered under, with its id there.
    ids: Vec<(String, u32)>,
}

/// In a registry, a schema belongs to the keys or the values of a topic.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub topic: &'a str,
    pub part: &'static str,
}

impl Converter {
    pub fn serializer(&self, schema: Schema) -> Serializer {
        let mut head = String::new();
        if let Self::Json { has_schemas: true } = self {
            head.push_str(r#"{"schema":"#);
            json::push_schema(&mut head, &schema, None);
            head.push_str(r#","payload":"#);
        }
        Serializer { schema, converter: self.clone(), head, ids: Vec::new() }
    }
}

impl Serializer {
    /// Replaces what `out` holds. It is left empty for Kafka's null.
    pub fn write(&mut self, datum: &Datum, subject: Subject, out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        match (&self.converter, datum) {
            (Converter::Json { .. }, _) => with_text(out, |out| {
                out.push_str(&self.head);
                json::push_datum(out, &self.schema, datum);
                out.push_str(if self.head.is_empty() { "" } else { "}" });
            }),
            (_, Datum::Null) => {}
            (Converter::Plain, Datum::Bytes(bytes)) if self.schema.name.is_none() => {
                out.extend(bytes);
            }
            (Converter::Plain, _) => with_text(out, |it| text::push_plain(it, &self.schema, datum)),
            (Converter::Avro(registry), _) => {
                let known = self.ids.iter().find(|(topic, _)| topic == subject.topic);
                let id = match known {
                    Some((_, id)) => *id,
                    None => {
                        let id = register(&**registry, subject, &self.schema)?;
                        self.ids.push((subject.topic.to_owned(), id));
                        id
                    }
                };
                out.push(0);
                out.extend(id.to_be_bytes());
                avro::push_datum(out, &self.schema, datum);
            }
        }
        Ok(())
    }

    pub fn is_binary(&self, datum: &Datum) -> bool {
        match self.converter {
            Converter::Json { .. } => false,
            Converter::Avro(_) => true,
            Converter::Plain => matches!(datum, Datum::Bytes(_)),
        }
    }
}

/// Lends an empty buffer as a string.
fn with_text(out: &mut Vec<u8>, write: impl FnOnce(&mut String)) {
    let mut text = String::from_utf8(std::mem::take(out)).unwrap_or_default();
    write(&mut text);
    *out = text.into_bytes();
}

/// Where the subject's latest schema is ours in other words, it is registered in those words, since
/// a registry may tell schemas apart by their text.
fn register(registry: &dyn SchemaRegistry, subject: Subject, schema: &Schema) -> Result<u32> {
    let (subject, text) =
        (format!("{}-{}", subject.topic, subject.part), avro::schema_text(schema)?);
    let parsed = |text: &str| text.parse::<Value>().ok();
    let latest = registry.latest(&subject)?.filter(|latest| parsed(latest) == parsed(&text));
    match registry.register(&subject, latest.as_ref().unwrap_or(&text))? {
        Registration::Accepted(id) => Ok(id),
        Registration::Incompatible(reason) => Err(Error::new(format!(
            "the registry refuses a new schema for {subject}: {reason}"
        ))
        .fix(
            "if the table has not changed, give the debezium settings the connector's handling \
                 modes; otherwise set the subject's compatibility to NONE for one run",
        )),
    }
}
