//! Kafka Connect schemas: each field's type, and how its values are spelled.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Digits, Error, Result, Type};
use serde::Deserialize;

use super::connector::Connector;
use super::value::{Encoding, Spelling};
use crate::debezium::calendar::Unit;
use crate::debezium::{DECIMAL, STANDS_FOR, VARIABLE_DECIMAL};

/// Enough for the widest table. Once parsed, a schema takes several times its length.
const LONGEST_SCHEMA_BYTES: usize = 8 << 20;
const CACHED_BYTES: usize = 32 << 20;
/// A parameter that `column.propagate.source.type` adds.
const SOURCE_TYPE: &str = "__debezium.source.column.type";

/// Every message repeats its schema, so each text is parsed once.
#[derive(Default)]
pub struct SchemaCache {
    parsed: HashMap<String, Arc<ConnectField>>,
    bytes: usize,
}

pub struct ConnectField {
    /// Of a struct, such as `shop.public.item.Value`.
    pub name: Option<String>,
    usual: Encoding,
    in_mysql: Option<Encoding>,
    /// A struct's own fields.
    pub fields: HashMap<String, ConnectField>,
}

/// A schema as `JsonConverter` writes it.
#[derive(Default, Deserialize)]
pub struct ConnectSchema {
    #[serde(rename = "type")]
    pub physical: String,
    pub name: Option<String>,
    pub field: Option<String>,
    pub parameters: Option<HashMap<String, String>>,
    pub fields: Option<Vec<ConnectSchema>>,
    pub items: Option<Box<ConnectSchema>>,
}

impl SchemaCache {
    pub fn get(&mut self, json: Option<&str>) -> Result<Option<Arc<ConnectField>>> {
        let Some(json) = json else { return Ok(None) };
        if let Some(known) = self.parsed.get(json) {
            return Ok(Some(known.clone()));
        }
        if json.len() > LONGEST_SCHEMA_BYTES {
            let message = format!("the schema part is longer than {LONGEST_SCHEMA_BYTES} bytes");
            return Err(Error::new(message).fix("check what wrote the message"));
        }
        let schema: ConnectSchema = serde_json::from_str(json).map_err(|error| {
            Error::new(format!("the schema part is not Kafka Connect's: {error}"))
                .with_cause(error)
                .fix("check what wrote the message")
        })?;
        if self.bytes > CACHED_BYTES {
            *self = Self::default();
        }
        self.bytes += json.len();
        Ok(Some(self.parsed.entry(json.to_owned()).or_insert(schema.to_field().into()).clone()))
    }
}

impl ConnectField {
    pub fn encoding(&self, connector: Connector) -> &Encoding {
        self.in_mysql.as_ref().filter(|_| connector == Connector::Mysql).unwrap_or(&self.usual)
    }
}

impl ConnectSchema {
    pub fn to_field(&self) -> ConnectField {
        let fields = self.fields.iter().flatten();
        let fields = fields.filter_map(|entry| Some((entry.field.clone()?, entry.to_field())));
        ConnectField {
            name: self.name.clone().filter(|_| self.fields.is_some()),
            usual: self.encoding(),
            in_mysql: self.in_mysql(),
            fields: fields.collect(),
        }
    }

    fn encoding(&self) -> Encoding {
        if let Some(usual) = self.parameter(STANDS_FOR) {
            let usual = self.named(usual).unwrap_or(Encoding::UNTYPED);
            return Encoding { spelling: Spelling::Plain, ..usual };
        }
        (self.name.as_deref().and_then(|logical| self.named(logical)))
            .or_else(|| self.by_source_type())
            .or_else(|| self.named(&self.physical))
            .unwrap_or(Encoding::new(Type::Json, Spelling::Json))
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.as_ref()?.get(name).map(String::as_str)
    }

    fn named(&self, name: &str) -> Option<Encoding> {
        let time = |unit| Encoding::new(Type::Time(unit as u8), Spelling::Time(unit));
        let timestamp =
            |unit| Encoding::new(Type::Timestamp(unit as u8), Spelling::Timestamp(unit));
        let interval = |unit| Encoding::postgres("interval", Spelling::Interval(unit));
        let plain = |ty| Encoding::new(ty, Spelling::Plain);
        Some(match short(name) {
            _ if name == DECIMAL => self.decimal(),
            _ if name == VARIABLE_DECIMAL => plain(Type::Decimal(None)),
            "boolean" => plain(Type::Boolean),
            "int8" | "int16" => plain(Type::SmallInt),
            "int32" => plain(Type::Integer),
            "int64" => plain(Type::BigInt),
            "float" | "float32" => plain(Type::Real),
            "double" | "float64" => plain(Type::Double),
            "string" => plain(Type::Text(None)),
            "bytes" => Encoding::new(Type::Binary, Spelling::Base64),
            "array" => array_of(self.items.as_ref()?.encoding()),
            "Date" => Encoding::new(Type::Date, Spelling::Days),
            "Time" => time(Unit::Milli),
            "MicroTime" => time(Unit::Micro),
            "NanoTime" => time(Unit::Nano),
            "Timestamp" => timestamp(Unit::Milli),
            "MicroTimestamp" => timestamp(Unit::Micro),
            "NanoTimestamp" => timestamp(Unit::Nano),
            "IsoDate" | "StructuredDate" => plain(Type::Date),
            "IsoTime" | "StructuredTime" => plain(Type::Time(6)),
            "IsoTimestamp" | "StructuredTimestamp" => plain(Type::Timestamp(6)),
            "ZonedTimestamp" | "StructuredZonedTimestamp" => plain(Type::TimestampTz(6)),
            "ZonedTime" | "StructuredZonedTime" => {
                Encoding::postgres("time with time zone", Spelling::ZonedTime)
            }
            "MicroDuration" | "Interval" | "StructuredDuration" => interval(Unit::Micro),
            "NanoDuration" => interval(Unit::Nano),
            "Uuid" => plain(Type::Uuid),
            "Json" => plain(Type::Json),
            "Bits" => self.bits(),
            "geometry.Point" => Encoding::postgres("point", Spelling::Plain),
            "geometry.Circle" => Encoding::postgres("circle", Spelling::Plain),
            "geometry.Line" => Encoding::postgres("line", Spelling::Plain),
            "geometry.Geometry" | "geometry.Geography" | "SparseVector" | "SparseDoubleVector" => {
                plain(Type::Other)
            }
            "FloatVector" | "DoubleVector" => Encoding::new(Type::Other, Spelling::Vector),
            _ => return None,
        })
    }

    /// What a string or an integer stands for, where the schema names the source's own type.
    fn by_source_type(&self) -> Option<Encoding> {
        match (&*self.physical, self.parameter(SOURCE_TYPE)?) {
            ("string", "NUMERIC" | "DECIMAL") => {
                let digits = self
                    .digits("__debezium.source.column.length", "__debezium.source.column.scale");
                Some(Encoding::new(Type::Decimal(digits), Spelling::Number))
            }
            ("int64", "BIGINT UNSIGNED" | "BIGINT UNSIGNED ZEROFILL") => {
                Some(Encoding::new(UNSIGNED, Spelling::Unsigned))
            }
            _ => None,
        }
    }

    /// MySQL keeps bits as a number and a geometry as bytes, and its `TIME` is a duration.
    fn in_mysql(&self) -> Option<Encoding> {
        Some(match short(self.name.as_deref()?) {
            "Bits" => mysql_bits(self.parameter("length")?.parse().ok()?),
            "geometry.Point" | "geometry.Geometry" => Encoding::new(Type::Binary, Spelling::Plain),
            "StructuredDuration" => Encoding::new(Type::Time(6), Spelling::Plain),
            _ => return None,
        })
    }

    fn decimal(&self) -> Encoding {
        let ty = Type::Decimal(self.digits("connect.decimal.precision", "scale"));
        Encoding::new(
            ty,
            Spelling::Unscaled(self.parameter("scale").and_then(|it| it.parse().ok())),
        )
    }

    /// From the parameters of these names.
    fn digits(&self, precision: &str, scale: &str) -> Option<Digits> {
        let (precision, scale) =
            (self.parameter(precision)?.parse().ok()?, self.parameter(scale)?.parse().ok()?);
        (0 < precision && scale <= precision).then_some(Digits { precision, scale })
    }

    /// `bit varying(n)` has the schema of `bit(n)`, unless the source's type is named.
    fn bits(&self) -> Encoding {
        let length = self.parameter("length").and_then(|it| it.parse::<usize>().ok());
        let is_fixed = |length: &usize| {
            (1..i32::MAX as usize).contains(length) && self.parameter(SOURCE_TYPE) != Some("VARBIT")
        };
        Encoding::postgres("bit varying", Spelling::BitString(length.filter(is_fixed)))
    }
}

const UNSIGNED: Type = Type::Decimal(Some(Digits { precision: 20, scale: 0 }));

pub fn mysql_bits(length: usize) -> Encoding {
    Encoding::new(if length < 64 { Type::BigInt } else { UNSIGNED }, Spelling::BitNumber)
}

fn short(name: &str) -> &str {
    let prefixes = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

fn array_of(item: Encoding) -> Encoding {
    let name = match (item.ty, &item.native, &item.spelling) {
        (_, _, Spelling::Array(_)) | (Type::Other | Type::Untyped, None, _) => None,
        (_, Some(native), _) => Some(native.name.clone()),
        (Type::Binary, ..) => Some("bytea".to_owned()),
        (Type::Time(_), ..) => Some("time without time zone".to_owned()),
        (Type::Timestamp(_), ..) => Some("timestamp without time zone".to_owned()),
        (Type::TimestampTz(_), ..) => Some("timestamp with time zone".to_owned()),
        (Type::Decimal(_), ..) => Some("numeric".to_owned()),
        (ty, ..) => Some(ty.to_string()),
    };
    let spelling = Spelling::Array(item.into());
    match name {
        Some(name) => Encoding::postgres(name + "[]", spelling),
        None => Encoding::new(Type::Other, spelling),
    }
}
