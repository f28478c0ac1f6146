//! What Debezium sends for a value that the log does not have.

use super::encoding::{DecimalForm, Encoding};
use super::value::{self, Conversion};
use crate::debezium::compatible::connect::{Datum, Kind};
use crate::debezium::compatible::settings::Bytes;
use crate::debezium::placeholder::{bytes_of, uuid_of};

/// For a column that cannot be null: zero, or empty.
pub fn zero(encoding: &Encoding) -> Option<Datum<'static>> {
    let cell = match encoding {
        Encoding::Geometry(shape) => return shape.invented(),
        Encoding::Array { .. } | Encoding::Vector(..) => return Some(Datum::Array(Vec::new())),
        Encoding::BitStrings(_) => return None,
        Encoding::ZonedTimestamp { .. } => return Some(Datum::text("1970-01-01T00:00:00Z")),
        Encoding::Text(_)
        | Encoding::MysqlJson
        | Encoding::Labels(..)
        | Encoding::Binary(_)
        | Encoding::Unknown(_)
        | Encoding::Hstore(_) => "",
        Encoding::Date(_) => "1970-01-01",
        Encoding::Time(_) | Encoding::Interval(_) => "00:00:00",
        Encoding::Timestamp(_) => "1970-01-01 00:00:00",
        Encoding::ZonedTime => "00:00:00+00",
        _ => "0",
    };
    Conversion::default().convert(encoding, cell)
}

/// For a large value that an update left alone. Not every type has one.
pub fn placeholder(encoding: &Encoding, setting: &str) -> Option<Datum<'static>> {
    let bytes = bytes_of(setting);
    let text = String::from_utf8_lossy(&bytes).into_owned();
    match encoding {
        Encoding::Hstore(mode) => {
            Some(value::hstore(*mode, [(text.clone(), Datum::text(text))].into_iter()))
        }
        Encoding::Binary(Bytes::Raw) | Encoding::Unknown(Bytes::Raw) => Some(Datum::Bytes(bytes)),
        Encoding::Array { element, .. } => Some(Datum::Array(match &**element {
            Encoding::Text(Some("Uuid")) => vec![Datum::text(uuid_of(&bytes).to_string())],
            Encoding::Text(_) | Encoding::Labels(..) | Encoding::Binary(Bytes::Raw) => {
                vec![placeholder(element, setting)?]
            }
            Encoding::Integer(32 | 64) | Encoding::Date(super::encoding::Clock::Count(_)) => {
                bytes.iter().map(|byte| Datum::Integer(byte.cast_signed().into())).collect()
            }
            Encoding::Decimal(DecimalForm::String) => vec![Datum::text(text)],
            _ => return None,
        })),
        _ => (encoding.schema().kind == Kind::String).then(|| Datum::text(text)),
    }
}
