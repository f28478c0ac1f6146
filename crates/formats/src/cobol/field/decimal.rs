//! Between a cell and the digits that a field stores, which have no point.

use std::iter::repeat_n;

use afterimage_copybook::{Number, Sign};
use afterimage_model::{Misfit, Type};

use super::Invalid;

pub const MAX_DIGITS: usize = 64;

pub const NEGATIVE: Invalid = Invalid("it is negative, and its picture has no S");

/// Appends ASCII `digits`, times ten to the power of minus `scale`, as a cell.
#[inline(always)]
pub fn spell(is_negative: bool, digits: &[u8], scale: i16, cell: &mut Vec<u8>) {
    let digits = &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..];
    if is_negative && !digits.is_empty() {
        cell.push(b'-');
    }
    let places = usize::from(scale.unsigned_abs());
    match digits.len().checked_sub(places) {
        _ if scale <= 0 && digits.is_empty() => cell.push(b'0'),
        _ if scale <= 0 => {
            cell.extend_from_slice(digits);
            cell.extend(repeat_n(b'0', places));
        }
        Some(whole @ 1..) => {
            cell.extend_from_slice(&digits[..whole]);
            cell.push(b'.');
            cell.extend_from_slice(&digits[whole..]);
        }
        _ => {
            cell.extend_from_slice(b"0.");
            cell.extend(repeat_n(b'0', places - digits.len()));
            cell.extend_from_slice(digits);
        }
    }
}

/// A number as a field stores it.
pub struct Unscaled {
    pub is_negative: bool,
    /// With no leading zero, and so empty for zero.
    pub digits: String,
}

impl Unscaled {
    /// The cell's number, times ten to the power of `scale`, which must make it whole.
    pub fn new(cell: &str, scale: i16) -> Result<Self, Misfit> {
        let plain = Type::Decimal(None).canonical(cell)?;
        let unsigned = plain.trim_start_matches('-');
        if !unsigned.starts_with(|it: char| it.is_ascii_digit()) {
            return Err(Misfit::OutOfRange);
        }
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut digits = [whole, fraction].concat();
        let length = whole.len().saturating_add_signed(scale.into());
        if digits.bytes().skip(length).any(|digit| digit != b'0') {
            return Err(Misfit::TooPrecise);
        }
        digits.truncate(length);
        digits.extend(repeat_n('0', length - digits.len()));
        digits.drain(..digits.len() - digits.trim_start_matches('0').len());
        Ok(Self { is_negative: plain.starts_with('-'), digits })
    }

    /// The cell's number, if the picture has room for its digits and its sign.
    pub fn fitting(cell: &str, number: &Number) -> Result<Self, Misfit> {
        Self::new(cell, number.scale)?.within(number.digits, number.sign != Sign::Unsigned)
    }

    pub fn within(self, digits: u16, is_signed: bool) -> Result<Self, Misfit> {
        let fits = self.digits.len() <= digits.into() && (is_signed || !self.is_negative);
        if fits { Ok(self) } else { Err(Misfit::OutOfRange) }
    }

    /// The value of each digit from the last, and then zeros without end.
    pub fn backwards(&self) -> impl Iterator<Item = u8> {
        self.digits.bytes().rev().map(|digit| digit - b'0').chain(std::iter::repeat(0))
    }
}
