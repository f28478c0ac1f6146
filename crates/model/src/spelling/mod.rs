//! Brings text from outside into a type's canonical spelling, without changing its value.
//!
//! Databases round and trim quietly: `1.234` goes into a `numeric(5,2)` as `1.23`. Every value
//! that changes type passes through here, so that such a loss is an error instead.

mod number;
mod temporal;

use std::borrow::Cow;

use crate::Type;

/// Why a type cannot hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// Not a value of this kind at all.
    Malformed,
    /// Too many digits before the point.
    OutOfRange,
    /// It would be rounded.
    TooPrecise,
    /// Too many characters.
    TooLong,
}

impl Misfit {
    /// Such as `"1.234" would be rounded in numeric(5,2)`.
    pub fn explain(self, text: &str, ty: impl std::fmt::Display) -> String {
        const SHOWN_CHARACTERS: usize = 60;
        let shown: String = text.chars().take(SHOWN_CHARACTERS).collect();
        let cut = if shown.len() < text.len() { "…" } else { "" };
        let verdict = match self {
            Misfit::Malformed => "is not a valid",
            Misfit::OutOfRange => "is out of range for",
            Misfit::TooPrecise => "would be rounded in",
            Misfit::TooLong => "is too long for",
        };
        format!("{shown:?}{cut} {verdict} {ty}")
    }
}

type Spelled<'a> = Result<Cow<'a, str>, Misfit>;

impl Type {
    /// `text` as a cell of this type, if the type holds its value exactly.
    pub fn canonical(self, text: &str) -> Spelled<'_> {
        match self {
            Type::Untyped | Type::Text(None) | Type::Json | Type::Other | Type::Mixed(_) => {
                Ok(text.into())
            }
            Type::Text(Some(length)) | Type::Char(length) => bounded_text(text, length),
            Type::Boolean => boolean(text.trim()),
            Type::SmallInt => number::integer::<i16>(text.trim()),
            Type::Integer => number::integer::<i32>(text.trim()),
            Type::BigInt => number::integer::<i64>(text.trim()),
            Type::Decimal(digits) => number::decimal(text.trim(), digits),
            Type::Real => number::float::<f32>(text.trim()),
            Type::Double => number::float::<f64>(text.trim()),
            Type::Binary => hex(text),
            Type::Uuid => uuid(text.trim()),
            Type::Date => temporal::date(text.trim()),
            Type::Time(digits) => temporal::time(text.trim(), digits),
            Type::Timestamp(digits) => temporal::timestamp(text.trim(), digits),
            Type::TimestampTz(digits) => temporal::instant(text.trim(), digits),
        }
    }
}

fn bounded_text(text: &str, length: u32) -> Spelled<'_> {
    let length = length as usize;
    if text.len() <= length || text.chars().count() <= length {
        Ok(text.into())
    } else {
        Err(Misfit::TooLong)
    }
}

fn boolean(text: &str) -> Spelled<'static> {
    let is_any = |spellings: [&str; 3]| spellings.iter().any(|s| s.eq_ignore_ascii_case(text));
    if is_any(["true", "t", "1"]) {
        Ok("true".into())
    } else if is_any(["false", "f", "0"]) {
        Ok("false".into())
    } else {
        Err(Misfit::Malformed)
    }
}

/// Spells bytes as [`Type::Binary`] does.
#[inline]
pub fn push_hex(text: &mut String, bytes: &[u8]) {
    let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
    text.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

pub fn in_hex(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len());
    push_hex(&mut text, bytes);
    text
}

/// The reverse of [`push_hex`], for either letter case. `None` if they are not pairs of hex digits.
#[inline]
pub fn push_from_hex(bytes: &mut Vec<u8>, digits: &str) -> Option<()> {
    let nibble = |digit: &u8| char::from(*digit).to_digit(16);
    for pair in digits.as_bytes().chunks(2) {
        bytes.push((nibble(pair.first()?)? << 4 | nibble(pair.get(1)?)?) as u8);
    }
    Some(())
}

pub fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(digits.len() / 2);
    push_from_hex(&mut bytes, digits).map(|()| bytes)
}

fn hex(text: &str) -> Spelled<'_> {
    if !text.len().is_multiple_of(2) || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        Err(Misfit::Malformed)
    } else if text.bytes().any(|byte| byte.is_ascii_lowercase()) {
        Ok(text.to_ascii_uppercase().into())
    } else {
        Ok(text.into())
    }
}

fn uuid(text: &str) -> Spelled<'static> {
    let parsed = uuid::Uuid::try_parse(text).map_err(|_| Misfit::Malformed)?;
    Ok(parsed.to_string().into())
}

#[cfg(test)]
mod tests;
