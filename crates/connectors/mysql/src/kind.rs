//! MySQL's column types, and the model's type for each.

use std::ops::RangeInclusive;

use afterimage_model::{Digits, Type};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Signed {
        bits: u8,
    },
    Unsigned {
        bits: u8,
    },
    Bit(u8),
    Year,
    Decimal {
        digits: Digits,
        unsigned: bool,
    },
    /// With digits, as in `FLOAT(7,2)`, it rounds.
    Float(Option<Digits>),
    Double(Option<Digits>),
    Char(u32),
    Varchar(u32),
    Text {
        bytes: u32,
    },
    Binary(u32),
    /// `VARBINARY` too.
    Blob {
        bytes: u32,
    },
    /// A geometry or a vector, carried as the server's own bytes.
    Opaque,
    Enum(Vec<String>),
    Set(Vec<String>),
    Date,
    Time(u8),
    Datetime(u8),
    Timestamp(u8),
    /// MySQL's. MariaDB's is text.
    Json,
    Uuid,
    Inet4,
    Inet6,
}

impl Kind {
    pub fn ty(&self) -> Type {
        match *self {
            Kind::Signed { bits } => integer(bits),
            Kind::Unsigned { bits } | Kind::Bit(bits) => integer(bits + 1),
            Kind::Year => Type::SmallInt,
            Kind::Decimal { digits, .. } => Type::Decimal(Some(digits)),
            Kind::Float(_) => Type::Real,
            Kind::Double(_) => Type::Double,
            // The server strips a CHAR's padding when it is read.
            Kind::Char(length) | Kind::Varchar(length) => Type::Text(Some(length)),
            Kind::Text { .. } | Kind::Enum(_) | Kind::Set(_) => Type::Text(None),
            Kind::Binary(_) | Kind::Blob { .. } | Kind::Opaque => Type::Binary,
            Kind::Date => Type::Date,
            Kind::Time(digits) => Type::Time(digits),
            Kind::Datetime(digits) => Type::Timestamp(digits),
            Kind::Timestamp(digits) => Type::TimestampTz(digits),
            Kind::Json => Type::Json,
            Kind::Uuid => Type::Uuid,
            Kind::Inet4 | Kind::Inet6 => Type::Other,
        }
    }

    pub fn has_charset(&self) -> bool {
        matches!(self.ty(), Type::Text(_))
    }

    pub fn has_date(&self) -> bool {
        matches!(self, Kind::Date | Kind::Datetime(_) | Kind::Timestamp(_))
    }

    /// Whether a column keeps every value when it is altered to `wider`, in any SQL mode.
    pub fn fits_in(&self, wider: &Kind) -> bool {
        match (self, wider) {
            _ if self == wider => true,
            (Kind::Bit(narrow), Kind::Bit(wide)) => narrow <= wide,
            (_, Kind::Signed { .. } | Kind::Unsigned { .. }) => {
                let ranges = self.range().zip(wider.range());
                ranges.is_some_and(|(a, b)| b.contains(a.start()) && b.contains(a.end()))
            }
            (
                Kind::Decimal { unsigned: false, .. } | Kind::Signed { .. },
                Kind::Decimal { unsigned: true, .. },
            ) => false,
            (
                Kind::Decimal { .. } | Kind::Signed { .. } | Kind::Unsigned { .. },
                Kind::Decimal { .. },
            )
            | (Kind::Time(_), Kind::Time(_))
            | (Kind::Datetime(_), Kind::Datetime(_))
            | (Kind::Timestamp(_), Kind::Timestamp(_))
            | (Kind::Char(_), Kind::Char(_))
            | (Kind::Char(_) | Kind::Varchar(_), Kind::Varchar(_)) => self.ty().fits_in(wider.ty()),
            (Kind::Float(_), Kind::Float(None)) | (Kind::Double(_), Kind::Double(None)) => true,
            (Kind::Char(length) | Kind::Varchar(length), Kind::Text { bytes }) => {
                *length <= bytes / 4
            }
            (Kind::Text { bytes: narrow }, Kind::Text { bytes: wide })
            | (Kind::Binary(narrow) | Kind::Blob { bytes: narrow }, Kind::Blob { bytes: wide }) => {
                narrow <= wide
            }
            (Kind::Enum(old), Kind::Enum(new)) => old.iter().all(|label| new.contains(label)),
            // A set is spelled in its labels' order.
            (Kind::Set(old), Kind::Set(new)) => {
                new.iter().filter(|label| old.contains(label)).eq(old)
            }
            _ => false,
        }
    }

    fn range(&self) -> Option<RangeInclusive<i128>> {
        match *self {
            Kind::Signed { bits } => Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1),
            Kind::Unsigned { bits } => Some(0..=(1 << bits) - 1),
            _ => None,
        }
    }
}

/// The narrowest type that has so many bits, its sign included.
fn integer(bits: u8) -> Type {
    match bits {
        ..=16 => Type::SmallInt,
        17..=32 => Type::Integer,
        33..=64 => Type::BigInt,
        _ => Type::Decimal(Some(Digits { precision: 20, scale: 0 })),
    }
}
