//! The type that a new column is given.

use afterimage_model::{Column, Digits, Table, Type};

/// Longer ones would soon use up the 65,535 bytes that all of a row's `VARCHAR`s share.
const LONGEST_VARCHAR: u32 = 255;
const MOST_FRACTION_DIGITS: u8 = 6;
const WIDEST_DECIMAL: Digits = Digits { precision: 65, scale: 30 };

/// What the columns of a row may take in all, and in an InnoDB page of the default size.
const ROW_BYTES: u32 = 65_535;
const PAGE_BYTES: u32 = 8126;
const ROW_HEADER_BYTES: u32 = 25;
/// A column that can be longer may be stored off the page, and then leaves at most so much in it.
const LONGEST_IN_PAGE: u32 = 255;
const OFF_PAGE_BYTES: u32 = 40;

const KEY_BYTES: u32 = 3072;
/// For the column that marks a tenant's rows, so that the rest of the key has room to grow.
const TENANT_LENGTH: u32 = 64;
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

pub(super) fn type_within(table: &Table, position: usize) -> String {
    let column = &table.columns[position];
    match stored_type(column.ty) {
        _ if table.key.contains(&position) => key_type(column, table),
        Type::Text(Some(length)) if length * 4 > OFF_PAGE_BYTES && !fits_in_a_row(table) => {
            column_type(Type::Text(None))
        }
        _ => column_type(column.ty),
    }
}

/// The server refuses a table whose longest possible row would exceed either of its two limits.
fn fits_in_a_row(table: &Table) -> bool {
    let (mut in_page, mut in_row) = (ROW_HEADER_BYTES + table.columns.len() as u32 / 8, 0);
    for column in &table.columns {
        let (page, row) = match stored_type(column.ty) {
            Type::Text(Some(length)) if length * 4 <= LONGEST_IN_PAGE => {
                (length * 4 + 1, length * 4 + 1)
            }
            Type::Text(Some(length)) => (OFF_PAGE_BYTES + 1, length * 4 + 2),
            Type::Text(None) | Type::Binary => (OFF_PAGE_BYTES + 1, 12),
            Type::Decimal(Some(digits)) => (u32::from(digits.precision) / 2 + 2, FIXED_KEY_BYTES),
            Type::SmallInt | Type::Integer | Type::Real | Type::Date => (4, 4),
            _ => (8, 8),
        };
        (in_page, in_row) = (in_page + page, in_row + row + 1);
    }
    // In the key, text of any length is a `varchar`.
    let is_unbounded =
        |&at: &usize| matches!(stored_type(table.columns[at].ty), Type::Text(None) | Type::Binary);
    let key = if table.key.iter().any(is_unbounded) { KEY_BYTES } else { 0 };
    in_page < PAGE_BYTES && in_row + key <= ROW_BYTES
}

/// A key cannot hold text or bytes of any length, so such columns share the room that it has.
fn key_type(column: &Column, table: &Table) -> String {
    let in_key = |column: &Column| {
        let constant = table.storage.tenant.iter().find(|(name, _)| *name == column.name);
        match (stored_type(column.ty), constant) {
            (Type::Text(None), Some((_, it))) if it.len() <= TENANT_LENGTH as usize => {
                Type::Text(Some(TENANT_LENGTH))
            }
            _ => column.ty,
        }
    };
    let (mut room, mut sharers) = (KEY_BYTES, 0);
    for &position in &table.key {
        match stored_type(in_key(&table.columns[position])) {
            Type::Text(None) | Type::Binary => sharers += 1,
            Type::Text(Some(length)) => room = room.saturating_sub(length * 4),
            _ => room = room.saturating_sub(FIXED_KEY_BYTES),
        }
    }
    match stored_type(in_key(column)) {
        Type::Text(None) => format!("varchar({})", room / sharers / 4),
        Type::Binary => format!("varbinary({})", room / sharers),
        _ => column_type(in_key(column)),
    }
}
