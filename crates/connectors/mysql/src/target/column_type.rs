//! The type that a new column is given.

use afterimage_model::{Column, Digits, Table, Type};

/// Longer ones would soon use up the 65,535 bytes that all of a row's `VARCHAR`s share.
const LONGEST_VARCHAR: u32 = 255;
const MOST_FRACTION_DIGITS: u8 = 6;
const WIDEST_DECIMAL: Digits = Digits { precision: 65, scale: 30 };

const KEY_BYTES: u32 = 3072;
/// No key column takes more, other than text and bytes.
const FIXED_KEY_BYTES: u32 = 32;

pub(super) fn stored_type(source: Type) -> Type {
    match source {
        Type::Boolean => Type::SmallInt,
        Type::Decimal(None) => Type::Decimal(Some(WIDEST_DECIMAL)),
        Type::Decimal(Some(Digits { precision, scale })) => {
            let fits = (scale.max(1)..=WIDEST_DECIMAL.precision).contains(&precision);
            if fits && scale <= WIDEST_DECIMAL.scale { source } else { Type::Text(None) }
        }
        // A CHAR would drop the padding.
        Type::Text(Some(length @ ..=LONGEST_VARCHAR)) | Type::Char(length @ ..=LONGEST_VARCHAR) => {
            Type::Text(Some(length))
        }
        Type::Uuid => Type::Text(Some(36)),
        // MySQL's JSON reorders members and rounds numbers.
        Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Json | Type::Other => {
            Type::Text(None)
        }
        Type::Time(digits) => Type::Time(digits.min(MOST_FRACTION_DIGITS)),
        // A TIMESTAMP holds only the years from 1970 to 2038.
        Type::Timestamp(digits) | Type::TimestampTz(digits) => {
            Type::Timestamp(digits.min(MOST_FRACTION_DIGITS))
        }
        _ => source,
    }
}

pub(super) fn column_type(source: Type) -> String {
    match stored_type(source) {
        _ if source == Type::Boolean => "boolean".to_owned(),
        Type::Real => "float".to_owned(),
        Type::Text(None) => "longtext".to_owned(),
        Type::Binary => "longblob".to_owned(),
        Type::Timestamp(digits) => format!("datetime({digits})"),
        standard => standard.to_string(),
    }
}

/// A key cannot hold text or bytes of any length, so such columns share the room that it has.
pub(super) fn key_type(column: &Column, table: &Table) -> String {
    let (mut room, mut sharers) = (KEY_BYTES, 0);
    for &position in &table.key {
        match stored_type(table.columns[position].ty) {
            Type::Text(None) | Type::Binary => sharers += 1,
            Type::Text(Some(length)) => room = room.saturating_sub(length * 4),
            _ => room = room.saturating_sub(FIXED_KEY_BYTES),
        }
    }
    match stored_type(column.ty) {
        Type::Text(None) => format!("varchar({})", room / sharers / 4),
        Type::Binary => format!("varbinary({})", room / sharers),
        _ => column_type(column.ty),
    }
}
