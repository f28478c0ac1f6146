//! `COMP-3` numbers: a digit in each half of a byte, and the sign in the last half.

use afterimage_copybook::{Number, Sign};
use afterimage_model::Misfit;

use super::Invalid;
use super::decimal::{MAX_DIGITS, NEGATIVE, Unscaled, spell};

#[inline(always)]
pub fn read(bytes: &[u8], number: &Number, cell: &mut Vec<u8>) -> Result<(), Invalid> {
    let mut halves = [0; MAX_DIGITS];
    for (pair, byte) in halves.as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = [b'0' + (byte >> 4), b'0' + (byte & 15)];
    }
    let (sign, digits) = halves[..2 * bytes.len()].split_last().unwrap_or((&b'0', &[]));
    let is_negative = match sign - b'0' {
        0xA | 0xC | 0xE | 0xF => false,
        0xB | 0xD if number.sign == Sign::Unsigned => return Err(NEGATIVE),
        0xB | 0xD => true,
        _ => return Err(Invalid("it has no valid sign")),
    };
    if digits.iter().any(|&digit| digit > b'9') {
        return Err(Invalid("half of a byte is no digit"));
    }
    if digits.len() > number.digits.into() && digits[0] != b'0' {
        return Err(Invalid("it has more digits than its picture"));
    }
    spell(is_negative, digits, number.scale, cell);
    Ok(())
}

pub fn write(cell: &str, number: &Number, bytes: &mut [u8]) -> Result<(), Misfit> {
    let value = Unscaled::fitting(cell, number)?;
    let sign = match number.sign {
        Sign::Unsigned => 0xF,
        _ if value.is_negative => 0xD,
        _ => 0xC,
    };
    let mut halves = [sign].into_iter().chain(value.backwards());
    let mut next = || halves.next().unwrap_or_default();
    bytes.iter_mut().rev().for_each(|byte| *byte = next() | next() << 4);
    Ok(())
}
