//! MySQL's binary JSON, as the text that a `SELECT` prints for it.

use afterimage_model::{Digits, Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::bytes::{self, Bytes};
use super::numbers::decimal;
use super::temporal::{Clock, Moment};

/// The server allows 100.
const DEEPEST: u32 = 150;
/// No sound byte makes more than six of text. Entries that point to each other make any number.
const MOST_GROWTH: usize = 8;

/// What is left for a container.
#[derive(Clone, Copy)]
struct Limits {
    depth: u32,
    text_bytes: usize,
}

pub(super) fn text(binary: &[u8]) -> Result<String> {
    let Some((&kind, value)) = binary.split_first() else { return Ok("null".to_owned()) };
    let mut text = String::with_capacity(binary.len());
    let limits = Limits { depth: DEEPEST, text_bytes: MOST_GROWTH * binary.len() };
    push_value(&mut text, kind, Bytes(value), limits)?;
    Ok(text)
}

fn malformed() -> Error {
    bytes::malformed("damaged JSON")
}

fn push_value(text: &mut String, kind: u8, mut value: Bytes, limits: Limits) -> Result<()> {
    let scalar = match kind {
        0..=3 if limits.depth > 0 => {
            return push_container(text, kind, value, Limits { depth: limits.depth - 1, ..limits });
        }
        4 => (*["null", "true", "false"].get(usize::from(value.byte()?)).ok_or_else(malformed)?)
            .to_owned(),
        5 => (value.little(2)? as i16).to_string(),
        6 => value.little(2)?.to_string(),
        7 => (value.little(4)? as i32).to_string(),
        8 => value.little(4)?.to_string(),
        9 => (value.little(8)? as i64).to_string(),
        10 => value.little(8)?.to_string(),
        11 => double(f64::from_bits(value.little(8)?)),
        12 => string(sized(&mut value)?)?,
        15 => opaque(value.byte()?, Bytes(sized(&mut value)?))?,
        _ => return Err(malformed()),
    };
    text.push_str(&scalar);
    Ok(())
}

/// A count and a size, an entry for each key and each value, and then what those point to.
fn push_container(text: &mut String, kind: u8, whole: Bytes, limits: Limits) -> Result<()> {
    let (is_object, width) = (kind < 2, if kind.is_multiple_of(2) { 2 } else { 4 });
    let at = |offset: u64| whole.0.get(offset as usize..).map(Bytes).ok_or_else(malformed);
    let mut entries = whole;
    let (count, _size) = (entries.little(width)? as usize, entries.take(width)?);
    let mut keys = Bytes(entries.take(if is_object { count * (width + 2) } else { 0 })?);
    text.push(if is_object { '{' } else { '[' });
    for index in 0..count {
        if text.len() > limits.text_bytes {
            return Err(malformed());
        }
        if index > 0 {
            text.push_str(", ");
        }
        if is_object {
            let key = at(keys.little(width)?)?.take(keys.little(2)? as usize)?;
            text.extend([string(key)?.as_str(), ": "]);
        }
        let (kind, mut entry) = (entries.byte()?, Bytes(entries.take(width)?));
        let is_inline = matches!((kind, width), (4..=6, _) | (7 | 8, 4));
        push_value(text, kind, if is_inline { entry } else { at(entry.little(width)?)? }, limits)?;
    }
    text.push(if is_object { '}' } else { ']' });
    Ok(())
}

/// Bytes that follow their length, which has seven bits in each of its bytes.
fn sized<'a>(value: &mut Bytes<'a>) -> Result<&'a [u8]> {
    let mut length = 0;
    for shift in (0..35).step_by(7) {
        let byte = value.byte()?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return value.take(length);
        }
    }
    Err(malformed())
}

fn string(bytes: &[u8]) -> Result<String> {
    let text = str::from_utf8(bytes).map_err(|_| malformed())?;
    serde_json::to_string(text).map_err(|_| malformed())
}

fn double(number: f64) -> String {
    let (plain, scientific) = (number.to_string(), format!("{number:e}"));
    let exponent =
        scientific.split_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok());
    match exponent {
        Some(-15..) if plain.contains('.') => plain,
        Some(-15..15) => plain + ".0",
        _ => scientific,
    }
}

/// A value of one of SQL's own types.
fn opaque(sql_type: u8, mut value: Bytes) -> Result<String> {
    Ok(match sql_type {
        246 => {
            let digits = Digits { precision: value.byte()?.into(), scale: value.byte()?.into() };
            decimal(&mut value, digits)?
        }
        7 | 12 => format!("\"{:#}\"", Moment::unpack(value.little(8)?)),
        10 => {
            let mut date = Moment::unpack(value.little(8)?);
            date.clock = None;
            format!("\"{date}\"")
        }
        11 => format!("\"{:#}\"", Clock::unpack(value.little(8)? as i64)),
        253 => string(value.0)?,
        _ => {
            let lines: Vec<_> =
                value.0.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
            format!("\"base64:type{sql_type}:{}\"", lines.join("\\n"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Arrays of two, in which both entries point to the next array.
    fn doubling(levels: usize) -> Vec<u8> {
        [&[2][..], &[2, 0, 0, 0, 2, 10, 0, 2, 10, 0].repeat(levels), &[0; 4]].concat()
    }

    #[test]
    fn entries_that_share_their_values_cannot_fill_memory() {
        assert_eq!(text(&doubling(2)).unwrap(), "[[[], []], [[], []]]");
        assert!(text(&doubling(100)).unwrap_err().message().contains("damaged JSON"));
    }

    #[test]
    fn the_text_that_grows_most_is_sound() {
        let array = [&[2, 2, 0, 0, 0, 12, 10, 0, 4, 0, 0, 127][..], &[1; 127]].concat();
        assert_eq!(text(&array).unwrap(), format!("[\"{}\", null]", "\\u0001".repeat(127)));
    }
}
