//! `COMP` and `COMP-5` numbers, in two's complement. They hold whatever fits their bytes.

use afterimage_copybook::{Number, Sign};
use afterimage_model::Misfit;

use super::decimal::{Unscaled, spell};

#[inline(always)]
pub fn read(bytes: &[u8], number: &Number, is_reversed: bool, cell: &mut Vec<u8>) {
    let highest = if is_reversed { bytes.last() } else { bytes.first() };
    let is_negative = number.sign != Sign::Unsigned && highest.is_some_and(|&byte| byte >= 0x80);
    let start = if is_negative { u128::MAX } else { 0 };
    let shift_in = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
    let bits = match is_reversed {
        true => bytes.iter().rfold(start, shift_in),
        false => bytes.iter().fold(start, shift_in),
    };
    let magnitude = if is_negative { bits.wrapping_neg() } else { bits };
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(magnitude) {
        Ok(short) => buffer.format(short),
        Err(_) => buffer.format(magnitude),
    };
    spell(is_negative, digits.as_bytes(), number.scale, cell);
}

pub fn write(
    cell: &str,
    number: &Number,
    is_reversed: bool,
    bytes: &mut [u8],
) -> Result<(), Misfit> {
    let Unscaled { is_negative, digits } = Unscaled::new(cell, number.scale)?;
    let magnitude: u128 =
        if digits.is_empty() { 0 } else { digits.parse().map_err(|_| Misfit::OutOfRange)? };
    let all_ones = u128::MAX >> (128 - 8 * bytes.len());
    let greatest = match (number.sign, is_negative) {
        (Sign::Unsigned, false) => all_ones,
        (Sign::Unsigned, true) => 0,
        (_, false) => all_ones / 2,
        (_, true) => all_ones / 2 + 1,
    };
    if magnitude > greatest {
        return Err(Misfit::OutOfRange);
    }
    let bits = if is_negative { magnitude.wrapping_neg() } else { magnitude };
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    if !is_reversed {
        bytes.reverse();
    }
    Ok(())
}
