//! Column types, each with the one spelling that its values have in a cell.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Checkpoints hold a hash of its `Debug` form, in the fingerprint of a pipeline's script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// From a feed that names no types. Kept as the text that came.
    Untyped,
    /// `true` or `false`.
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    /// Plain digits with no exponent, padded to the scale if there is one: `-0.50`.
    /// Also `NaN`, `Infinity` and `-Infinity`.
    Decimal(Option<Digits>),
    /// Digits that read back as the same float, perhaps with an exponent: `5e-324`.
    /// Also `NaN`, `Infinity` and `-Infinity`.
    Real,
    /// Spelled as [`Type::Real`].
    Double,
    /// Text, with its greatest length in characters.
    Text(Option<u32>),
    /// Text that its database pads with spaces to this length.
    Char(u32),
    /// Upper-case hex with no prefix.
    Binary,
    /// `2024-02-29`, `0044-03-15 BC`, `10000-01-01`, `infinity` or `-infinity`.
    Date,
    /// `23:59:59.5` or `24:00:00`, with no trailing zero in the fraction.
    /// Holds the number of fraction digits that the column keeps, as the two below do.
    Time(u8),
    /// A date, a space and a time, then ` BC` if so. Also `infinity` and `-infinity`.
    Timestamp(u8),
    /// As [`Type::Timestamp`], in UTC, with `+00` after the time.
    TimestampTz(u8),
    /// Lower case, with hyphens.
    Uuid,
    /// JSON text, untouched.
    Json,
    /// Anything else (an array, a range, an interval) as its database prints it.
    /// [`Column::native_type`](crate::Column::native_type) may name it.
    Other,
    /// A SQLite column on its way to SQLite, where each value has a type of its own: `5`, `5.0`,
    /// `X'AB'` or text, which is put in single quotes if it could be taken for one of those.
    Mixed(Affinity),
}

/// The type that a SQLite column prefers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Affinity {
    Integer,
    Real,
    Numeric,
    Text,
    Blob,
}

/// The digits of a decimal: all of them, and those after the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digits {
    pub precision: u16,
    pub scale: u16,
}

impl Type {
    pub fn is_integer(self) -> bool {
        matches!(self, Type::SmallInt | Type::Integer | Type::BigInt)
    }

    pub fn is_number(self) -> bool {
        self.is_integer() || matches!(self, Type::Decimal(_) | Type::Real | Type::Double)
    }
}

/// The name that standard SQL gives the type, for messages.
impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Untyped | Type::Text(None) | Type::Other | Type::Mixed(_) => f.write_str("text"),
            Type::Boolean => f.write_str("boolean"),
            Type::SmallInt => f.write_str("smallint"),
            Type::Integer => f.write_str("integer"),
            Type::BigInt => f.write_str("bigint"),
            Type::Decimal(None) => f.write_str("numeric"),
            Type::Decimal(Some(Digits { precision, scale })) => {
                write!(f, "numeric({precision},{scale})")
            }
            Type::Real => f.write_str("real"),
            Type::Double => f.write_str("double precision"),
            Type::Text(Some(length)) => write!(f, "varchar({length})"),
            Type::Char(length) => write!(f, "char({length})"),
            Type::Binary => f.write_str("binary"),
            Type::Date => f.write_str("date"),
            Type::Time(digits) => write!(f, "time({digits})"),
            Type::Timestamp(digits) => write!(f, "timestamp({digits})"),
            Type::TimestampTz(digits) => write!(f, "timestamp({digits}) with time zone"),
            Type::Uuid => f.write_str("uuid"),
            Type::Json => f.write_str("json"),
        }
    }
}
