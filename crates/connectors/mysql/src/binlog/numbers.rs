//! Decimals as the server packs them, and floats as text.

use std::fmt::{Display, LowerExp, Write};
use std::iter::{once, repeat_n};

use afterimage_model::{Digits, Result};

use super::bytes::Bytes;

/// The bytes that hold a group of so many digits.
const GROUP_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

/// Groups of nine digits, with a shorter one at each end. The first bit is set unless the number
/// is negative, and then all the bits are inverted.
pub(super) fn decimal(row: &mut Bytes, digits: Digits) -> Result<String> {
    let scale = usize::from(digits.scale);
    let whole = usize::from(digits.precision).saturating_sub(scale);
    let groups = once(whole % 9).chain(repeat_n(9, whole / 9 + scale / 9)).chain(once(scale % 9));
    let is_negative = row.0.first().is_some_and(|byte| byte & 0x80 == 0);
    let mut all = String::with_capacity(whole + scale);
    for count in groups.filter(|&count| count > 0) {
        let bits = 8 * GROUP_BYTES[count];
        let inversion = if is_negative { (1 << bits) - 1 } else { 0 };
        let sign = if all.is_empty() { 1 << (bits - 1) } else { 0 };
        let _ = write!(all, "{:0count$}", row.big(GROUP_BYTES[count])? ^ inversion ^ sign);
    }
    let (whole, fraction) = all.split_at(all.len() - scale);
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty());
    let sign = if is_negative && all.bytes().any(|digit| digit != b'0') { "-" } else { "" };
    Ok([sign, whole.unwrap_or("0"), if scale > 0 { "." } else { "" }, fraction].concat())
}

/// The fewest digits that read back as the same float. The servers print both zeros as `0`.
pub fn push_float<T: Display + LowerExp + Into<f64> + Copy>(text: &mut String, number: T) {
    let _ = match number.into().abs() {
        0.0 => write!(text, "0"),
        1e-4..1e15 => write!(text, "{number}"),
        _ => write!(text, "{number:e}"),
    };
}
