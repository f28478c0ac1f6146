//! Spells a value together with its storage class, as [`Type::Mixed`] describes.

use std::fmt::Write;

use afterimage_model::{Affinity, Type, push_hex};
use afterimage_sql::Parameter;

/// The affinity behind a type that a declaration suggests.
pub(crate) fn affinity_of(declared: Type) -> Affinity {
    match declared {
        Type::BigInt => Affinity::Integer,
        Type::Double => Affinity::Real,
        Type::Text(_) => Affinity::Text,
        Type::Binary | Type::Untyped => Affinity::Blob,
        _ => Affinity::Numeric,
    }
}

pub(crate) fn declaration(affinity: Affinity) -> &'static str {
    match affinity {
        // A key declared INTEGER would be the rowid, which holds nothing else.
        Affinity::Integer => "INT",
        Affinity::Real => "REAL",
        Affinity::Numeric => "NUMERIC",
        Affinity::Text => "TEXT",
        Affinity::Blob => "BLOB",
    }
}

/// The shortest digits that read back as the same float, always with a point or an exponent.
pub fn write_real(real: f64, out: &mut String) {
    match real {
        f64::INFINITY => out.push_str("Infinity"),
        f64::NEG_INFINITY => out.push_str("-Infinity"),
        _ => _ = write!(out, "{real:?}"),
    }
}

pub(crate) fn write_blob(bytes: &[u8], out: &mut String) {
    out.push_str("X'");
    push_hex(out, bytes);
    out.push('\'');
}

pub fn write_text(affinity: Affinity, text: &str, out: &mut String) {
    match read(affinity, text) {
        Parameter::Text(read) if read.len() == text.len() => out.push_str(text),
        _ => out.extend(["'", text, "'"]),
    }
}

pub(crate) fn read(affinity: Affinity, cell: &str) -> Parameter<'_> {
    let after = |start| cell.strip_prefix(start)?.strip_suffix('\'');
    let is_hex = |hex: &&str| Type::Binary.canonical(hex).is_ok_and(|same| same == *hex);
    if let Some(text) = after("'") {
        Parameter::Text(text.into())
    } else if let Some(hex) = after("X'").filter(is_hex) {
        Parameter::Hex(hex.into())
    } else if affinity == Affinity::Text {
        Parameter::Text(cell.into())
    } else {
        number(cell).unwrap_or(Parameter::Text(cell.into()))
    }
}

/// Only the spelling that we would write is a number, so `007` and `1e3` are text.
fn number(cell: &str) -> Option<Parameter<'static>> {
    if let Ok(whole) = cell.parse::<i64>() {
        return (whole.to_string() == cell).then_some(Parameter::Integer(whole));
    }
    let (real, mut spelled) = (cell.parse::<f64>().ok()?, String::new());
    write_real(real, &mut spelled);
    (spelled == cell && !real.is_nan()).then_some(Parameter::Real(real))
}
