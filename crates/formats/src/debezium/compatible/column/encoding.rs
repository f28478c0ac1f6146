//! The ways in which Debezium encodes a column, and the schema of each.

use super::geometry::Shape;
use crate::debezium::calendar::Unit;
use crate::debezium::compatible::connect::{Kind, Schema};
use crate::debezium::compatible::settings::{Bytes, Hstores, Intervals};
use crate::debezium::{DECIMAL, VARIABLE_DECIMAL};

#[derive(Clone, Debug, PartialEq)]
pub enum Encoding {
    Boolean,
    /// Of so many bits.
    Integer(u8),
    /// A `BIGINT UNSIGNED` in a signed long.
    WrappedInteger,
    Year,
    Float,
    Double,
    /// MySQL's `FLOAT(7,2)`, which has a float's value in a double.
    WidenedFloat,
    /// With its logical type, such as `Json`.
    Text(Option<&'static str>),
    /// It has no spaces, except in a loaded row.
    MysqlJson,
    /// With its logical type and its labels.
    Labels(&'static str, String),
    Binary(Bytes),
    /// The bytes of the text of a type that Debezium does not know.
    Unknown(Bytes),
    Decimal(DecimalForm),
    Money(DecimalForm),
    /// PostgreSQL's, from its digits.
    BitString(u32),
    /// MySQL's, from a number.
    BitField(u32),
    Date(Clock),
    Time(Clock),
    Timestamp(Clock),
    ZonedTime,
    ZonedTimestamp {
        digits: u8,
        /// Whether a loaded row's has no trailing zeros, as from MySQL.
        is_trimmed_in_load: bool,
    },
    Interval(Intervals),
    Hstore(Hstores),
    Geometry(Shape),
    /// With its logical type, and its elements' encoding.
    Vector(&'static str, Box<Encoding>),
    Array {
        element: Box<Encoding>,
        allows_nulls: bool,
    },
    /// An array of bit strings, which has the schema of one and is always null.
    BitStrings(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalForm {
    Fixed { scale: u16, precision: Option<u16> },
    Variable,
    Double,
    String,
}

/// How a date or a time is told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    Count(Unit),
    /// In Kafka Connect's own types, which count milliseconds.
    Connect,
    Iso,
}

impl Encoding {
    pub fn schema(&self) -> Schema {
        let data = |kind: Kind, name: &str| kind.logical(&format!("io.debezium.data.{name}"));
        let time = |kind: Kind, name: &str| kind.logical(&format!("io.debezium.time.{name}"));
        match self {
            Self::Boolean => Kind::Boolean.required(),
            Self::Integer(8) => Kind::Int8.required(),
            Self::Integer(16) => Kind::Int16.required(),
            Self::Integer(32) => Kind::Int32.required(),
            Self::Integer(_) | Self::WrappedInteger => Kind::Int64.required(),
            Self::Year => time(Kind::Int32, "Year"),
            Self::Float => Kind::Float.required(),
            Self::Double | Self::WidenedFloat => Kind::Double.required(),
            Self::Binary(Bytes::Raw) | Self::Unknown(Bytes::Raw) => Kind::Bytes.required(),
            Self::Text(None) | Self::Binary(_) | Self::Unknown(_) => Kind::String.required(),
            Self::Text(Some(name)) => data(Kind::String, name),
            Self::Labels(name, labels) => data(Kind::String, name).with("allowed", labels),
            Self::Decimal(form) | Self::Money(form) => form.schema(),
            Self::BitString(length) | Self::BitField(length) | Self::BitStrings(length) => {
                data(Kind::Bytes, "Bits").with("length", length)
            }
            Self::Date(clock) => clock.schema("Date"),
            Self::Time(clock) => clock.schema("Time"),
            Self::Timestamp(clock) => clock.schema("Timestamp"),
            Self::ZonedTime => time(Kind::String, "ZonedTime"),
            Self::ZonedTimestamp { .. } => time(Kind::String, "ZonedTimestamp"),
            Self::Interval(Intervals::Numeric) => time(Kind::Int64, "MicroDuration"),
            Self::Interval(Intervals::String) => time(Kind::String, "Interval"),
            Self::MysqlJson | Self::Hstore(Hstores::Json) => data(Kind::String, "Json"),
            Self::Hstore(Hstores::Map) => Kind::Map(Kind::String.optional().into()).required(),
            Self::Geometry(shape) => shape.schema(),
            Self::Vector(name, element) => data(Kind::Array(element.schema().into()), name),
            Self::Array { element, allows_nulls } => {
                let items = Schema { is_optional: *allows_nulls, ..element.schema() };
                Kind::Array(items.into()).required()
            }
        }
    }
}

impl DecimalForm {
    fn schema(self) -> Schema {
        match self {
            Self::Fixed { scale, precision } => {
                let schema = Kind::Bytes.logical(DECIMAL).with("scale", scale);
                precision
                    .iter()
                    .fold(schema, |it, count| it.with("connect.decimal.precision", count))
            }
            Self::Variable => {
                let fields = [("scale", Kind::Int32.required()), ("value", Kind::Bytes.required())];
                Kind::of_fields(fields)
                    .logical(VARIABLE_DECIMAL)
                    .documented("Variable scaled decimal")
            }
            Self::Double => Kind::Double.required(),
            Self::String => Kind::String.required(),
        }
    }
}

impl Clock {
    /// `what` is `Date`, `Time` or `Timestamp`.
    fn schema(self, what: &str) -> Schema {
        let narrowest = if what == "Timestamp" { Kind::Int64 } else { Kind::Int32 };
        let (kind, prefix) = match self {
            Self::Connect => (narrowest, "org.apache.kafka.connect.data."),
            Self::Iso => (Kind::String, "io.debezium.time.Iso"),
            Self::Count(Unit::Milli) => (narrowest, "io.debezium.time."),
            Self::Count(Unit::Micro) => (Kind::Int64, "io.debezium.time.Micro"),
            Self::Count(Unit::Nano) => (Kind::Int64, "io.debezium.time.Nano"),
        };
        kind.logical(&format!("{prefix}{what}"))
    }
}
