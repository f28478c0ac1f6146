//! Avro's binary encoding, from cells.

use afterimage_model::{Type, push_from_hex};
use jiff::civil::{Date, DateTime, Time, date};

use crate::decimal;

pub const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// Which branch of `["null", …]` follows.
pub const NULL: u8 = 0;
pub const PRESENT: u8 = 2;

pub fn push_long(out: &mut Vec<u8>, number: i64) {
    let mut zigzag = ((number << 1) ^ (number >> 63)).cast_unsigned();
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

pub fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_long(out, bytes.len() as i64);
    out.extend(bytes);
}

/// `None` where the Avro type cannot hold the value: `NaN` in a decimal, an infinite date.
pub fn push_cell(out: &mut Vec<u8>, carrier: Type, text: &str) -> Option<()> {
    match carrier {
        Type::Boolean => out.push(u8::from(text == "true")),
        Type::Integer | Type::BigInt => push_long(out, text.parse().ok()?),
        Type::Real => out.extend(text.parse::<f32>().ok()?.to_le_bytes()),
        Type::Double => out.extend(text.parse::<f64>().ok()?.to_le_bytes()),
        Type::Decimal(_) => push_unscaled(out, text)?,
        Type::Binary => {
            push_long(out, text.len() as i64 / 2);
            push_from_hex(out, text)?;
        }
        Type::Date => {
            push_long(out, text.parse::<Date>().ok()?.duration_since(EPOCH.date()).as_hours() / 24);
        }
        Type::Time(_) => {
            let since_midnight = text.parse::<Time>().ok()?.duration_since(Time::midnight());
            push_long(out, since_midnight.as_micros().try_into().ok()?);
        }
        Type::Timestamp(_) | Type::TimestampTz(_) => {
            let time: DateTime = text.strip_suffix("+00").unwrap_or(text).parse().ok()?;
            push_long(out, time.duration_since(EPOCH).as_micros().try_into().ok()?);
        }
        _ => push_bytes(out, text.as_bytes()),
    }
    Some(())
}

/// A cell is padded to its scale, so its digits without the point are the unscaled number.
fn push_unscaled(out: &mut Vec<u8>, text: &str) -> Option<()> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut digits = text.chars().filter(|it| !matches!(it, '-' | '.'));
    let small = digits.try_fold(0_i128, |number, digit| {
        number.checked_mul(10)?.checked_add(sign * i128::from(digit.to_digit(10)?))
    });
    match small {
        Some(number) => {
            let sign_bits = number.leading_zeros().max(number.leading_ones());
            push_bytes(out, &number.to_be_bytes()[(sign_bits as usize - 1) / 8..]);
        }
        None => {
            push_bytes(out, &decimal::unscaled(text)?.to_signed_bytes_be());
        }
    }
    Some(())
}
