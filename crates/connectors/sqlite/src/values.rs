//! Stores each value so that its column's affinity leaves it as it is.
//!
//! SQLite turns text that looks like a number into one, in any column that is not TEXT or BLOB,
//! and drops whatever a float cannot hold. So numbers are converted here, where a loss is seen.

use std::borrow::Cow;

use afterimage_model::{Affinity, Digits, Misfit, Type};
use afterimage_sql::Parameter;
use rusqlite::Statement;
use rusqlite::types::Null;

use crate::mixed;

/// Every whole number of this many digits fits in 64 bits.
const INTEGER_DIGITS: u16 = 18;

/// The type of the column that we would create for a source's type.
pub(crate) fn natural_type(source: Type) -> Type {
    match source {
        Type::Boolean | Type::SmallInt | Type::Integer | Type::BigInt => Type::BigInt,
        Type::Decimal(Some(Digits { precision: ..=INTEGER_DIGITS, scale: 0 })) => Type::BigInt,
        Type::Real | Type::Double => Type::Double,
        Type::Binary | Type::Mixed(_) => source,
        _ => Type::Text(None),
    }
}

/// What a declared type stands for, by SQLite's rules for affinity. `Untyped` takes anything as it
/// comes. `Other` has numeric affinity though its name is not a number's, as with `DATETIME`.
pub fn declared_type(declared: &str) -> Type {
    let declared = declared.to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match () {
        () if has(&["INT"]) => Type::BigInt,
        () if has(&["CHAR", "CLOB", "TEXT"]) => Type::Text(None),
        () if has(&["BLOB"]) => Type::Binary,
        () if declared.is_empty() => Type::Untyped,
        () if has(&["REAL", "FLOA", "DOUB"]) => Type::Double,
        () if has(&["NUM", "DEC"]) => Type::Decimal(None),
        () if has(&["BOOL"]) => Type::Boolean,
        () => Type::Other,
    }
}

pub(crate) fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
    match (from, to) {
        (Type::Mixed(affinity), _) => mixed_parameter(affinity, to, text),
        (_, Type::Text(_)) => Ok(text.into()),
        (Type::Binary, _) | (Type::Untyped, Type::Binary) => {
            Type::Binary.canonical(text).map(Parameter::Hex)
        }
        (_, Type::Untyped | Type::Binary) => parameter(from, natural_type(from), text),
        (Type::Boolean, _) | (_, Type::Boolean) => {
            Ok(Parameter::Integer((Type::Boolean.canonical(text)? == "true").into()))
        }
        (Type::Real | Type::Double, Type::Double) => Ok(float(text)),
        (Type::Untyped, Type::Other) => unchanged_text(to, text),
        // A feed's flags, in a column that was made for a boolean.
        (Type::Untyped, Type::BigInt) if matches!(text, "true" | "false") => {
            parameter(Type::Boolean, to, text)
        }
        _ if from == Type::Untyped || from.is_number() => number(to, text),
        _ => unchanged_text(to, text),
    }
}

/// A column of the same affinity, or of none, keeps the value as it is. Any other may convert it.
fn mixed_parameter(from: Affinity, to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
    let value = mixed::read(from, text);
    if [from, Affinity::Blob].contains(&mixed::affinity_of(to)) {
        return Ok(value);
    }
    match value {
        Parameter::Integer(_) => parameter(Type::BigInt, to, text),
        Parameter::Real(_) => parameter(Type::Double, to, text),
        Parameter::Text(Cow::Borrowed(text)) => parameter(Type::Text(None), to, text),
        _ => Ok(value),
    }
}

fn number(to: Type, text: &str) -> Result<Parameter<'static>, Misfit> {
    let real = || Type::Double.canonical(text).map(|digits| float(&digits));
    let integer = || {
        let digits = Type::BigInt.canonical(text)?;
        digits.parse().map(Parameter::Integer).map_err(|_| Misfit::OutOfRange)
    };
    match to {
        Type::Double => real(),
        // A numeric(9) may be NaN, and a column that we made must hold all that its source does.
        Type::BigInt if text == "NaN" => real(),
        Type::BigInt => integer(),
        _ => integer().or_else(|_| real()),
    }
}

/// SQLite would store a float that is NaN as NULL, so that one is kept as text.
fn float(digits: &str) -> Parameter<'static> {
    match digits.parse::<f64>() {
        Ok(number) if !number.is_nan() => Parameter::Real(number),
        _ => Parameter::Text(digits.to_owned().into()),
    }
}

/// Text in a column with numeric affinity, if it reads back the same: `7` does, and `007` does not.
fn unchanged_text(to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
    let looks_like_number =
        text.trim().parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit());
    if !looks_like_number {
        return Ok(text.into());
    }
    match number(to, text)? {
        Parameter::Integer(whole) if whole.to_string() == text => Ok(Parameter::Integer(whole)),
        Parameter::Real(real) if format!("{real:?}") == text => Ok(Parameter::Real(real)),
        _ => Err(Misfit::Malformed),
    }
}

pub(crate) fn bind_all(to: &mut Statement, values: &[Parameter]) -> rusqlite::Result<()> {
    values.iter().zip(1..).try_for_each(|(value, number)| bind(to, number, value))
}

pub(crate) fn bind(to: &mut Statement, number: usize, value: &Parameter) -> rusqlite::Result<()> {
    match value {
        Parameter::Null => to.raw_bind_parameter(number, Null),
        Parameter::Integer(whole) => to.raw_bind_parameter(number, whole),
        Parameter::Real(real) => to.raw_bind_parameter(number, real),
        Parameter::Text(text) => to.raw_bind_parameter(number, text),
        Parameter::Hex(hex) => to.raw_bind_parameter(number, bytes(hex)),
    }
}

/// `hex` is canonical, so upper case and whole bytes.
pub(crate) fn bytes(hex: &str) -> Vec<u8> {
    let nibble = |digit: u8| if digit.is_ascii_digit() { digit - b'0' } else { digit - b'A' + 10 };
    hex.as_bytes().chunks_exact(2).map(|pair| nibble(pair[0]) << 4 | nibble(pair[1])).collect()
}
