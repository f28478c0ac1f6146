//! Kafka Connect schemas: each field's type, and how its values are spelled.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Digits, Error, Result, Type};
use serde::Deserialize;

use super::value::Spelling;
use crate::debezium::calendar::Unit;
use crate::debezium::{DECIMAL, STANDS_FOR, VARIABLE_DECIMAL};

/// Every message repeats its schema, so each text is parsed once.
#[derive(Default)]
pub struct SchemaCache(HashMap<String, Arc<ConnectField>>);

pub struct ConnectField {
    pub ty: Type,
    pub spelling: Spelling,
    /// A struct's own fields.
    pub fields: HashMap<String, ConnectField>,
}

#[derive(Deserialize)]
struct ConnectSchema {
    #[serde(rename = "type")]
    physical: String,
    name: Option<String>,
    field: Option<String>,
    parameters: Option<HashMap<String, String>>,
    fields: Option<Vec<ConnectSchema>>,
    items: Option<Box<ConnectSchema>>,
}

impl SchemaCache {
    pub fn get(&mut self, json: Option<&str>) -> Result<Option<Arc<ConnectField>>> {
        const MOST_KEPT: usize = 1024;
        let Some(json) = json else { return Ok(None) };
        if !self.0.contains_key(json) {
            let entry: ConnectSchema = serde_json::from_str(json).map_err(|error| {
                Error::new(format!("the schema part is not Kafka Connect's: {error}"))
                    .with_cause(error)
                    .fix("check what wrote the message")
            })?;
            if self.0.len() == MOST_KEPT {
                self.0.clear();
            }
            self.0.insert(json.to_owned(), Arc::new(entry.to_field()));
        }
        Ok(self.0.get(json).cloned())
    }
}

impl ConnectSchema {
    fn to_field(&self) -> ConnectField {
        let (ty, spelling) = match self.parameter(STANDS_FOR) {
            Some(usual) => (self.named(usual).map_or(Type::Untyped, |it| it.0), Spelling::Plain),
            None => (self.name.as_deref().and_then(|logical| self.named(logical)))
                .or_else(|| self.named(&self.physical))
                .unwrap_or((Type::Json, Spelling::Json)),
        };
        let fields = self.fields.iter().flatten();
        let fields = fields.filter_map(|entry| Some((entry.field.clone()?, entry.to_field())));
        ConnectField { ty, spelling, fields: fields.collect() }
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.as_ref()?.get(name).map(String::as_str)
    }

    fn named(&self, name: &str) -> Option<(Type, Spelling)> {
        let time = |unit| (Type::Time(unit as u8), Spelling::Time(unit));
        let timestamp = |unit| (Type::Timestamp(unit as u8), Spelling::Timestamp(unit));
        let plain = |ty| (ty, Spelling::Plain);
        let prefixes = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        let short = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        Some(match short {
            _ if name == DECIMAL => self.decimal(),
            _ if name == VARIABLE_DECIMAL => plain(Type::Decimal(None)),
            "boolean" => plain(Type::Boolean),
            "int8" | "int16" => plain(Type::SmallInt),
            "int32" => plain(Type::Integer),
            "int64" => plain(Type::BigInt),
            "float" => plain(Type::Real),
            "double" => plain(Type::Double),
            "string" => plain(Type::Text(None)),
            "bytes" => (Type::Binary, Spelling::Base64),
            "array" => {
                (Type::Other, Spelling::Array(Box::new(self.items.as_ref()?.to_field().spelling)))
            }
            "Date" => (Type::Date, Spelling::Days),
            "Time" => time(Unit::Milli),
            "MicroTime" => time(Unit::Micro),
            "NanoTime" => time(Unit::Nano),
            "Timestamp" => timestamp(Unit::Milli),
            "MicroTimestamp" => timestamp(Unit::Micro),
            "NanoTimestamp" => timestamp(Unit::Nano),
            "IsoDate" => plain(Type::Date),
            "IsoTime" => plain(Type::Time(6)),
            "IsoTimestamp" => plain(Type::Timestamp(6)),
            "ZonedTimestamp" => plain(Type::TimestampTz(6)),
            "MicroDuration" => (Type::Other, Spelling::Time(Unit::Micro)),
            "NanoDuration" => (Type::Other, Spelling::Time(Unit::Nano)),
            "Uuid" => plain(Type::Uuid),
            "Json" => plain(Type::Json),
            _ => return None,
        })
    }

    fn decimal(&self) -> (Type, Spelling) {
        let number = |name| self.parameter(name)?.parse::<i32>().ok();
        let digits = || {
            let precision = number("connect.decimal.precision")?.try_into().ok()?;
            let scale = number("scale")?.try_into().ok()?;
            (0 < precision && scale <= precision).then_some(Digits { precision, scale })
        };
        (Type::Decimal(digits()), Spelling::Unscaled(number("scale")))
    }
}
