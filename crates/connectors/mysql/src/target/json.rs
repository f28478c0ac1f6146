//! Refuses JSON whose numbers MySQL's `json` type may change.
//!
//! It keeps all but 64-bit integers as floats, and its parser can miss the nearest float unless
//! both the digits and their power of ten are floats exactly.

use afterimage_model::{Misfit, Type};

const LARGEST_EXACT_DIGITS: u64 = (1 << 53) - 1;
const LARGEST_EXACT_POWER: u64 = 22;

pub(super) fn check(json: &str) -> Result<(), Misfit> {
    if numbers_in(json).all(is_kept) { Ok(()) } else { Err(Misfit::TooPrecise) }
}

fn numbers_in(json: &str) -> impl Iterator<Item = &str> {
    let (mut in_string, mut is_escaped) = (false, false);
    let is_between = move |character: char| {
        in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        in_string || !matches!(character, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    };
    json.split(is_between).filter(|piece| piece.contains(|c: char| c.is_ascii_digit()))
}

fn is_kept(number: &str) -> bool {
    if number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() {
        return true;
    }
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits = mantissa.replace(['-', '.'], "").parse::<u64>();
    let power = exponent.parse::<i32>().map(|exponent| i64::from(exponent).abs_diff(places as i64));
    digits.is_ok_and(|digits| digits <= LARGEST_EXACT_DIGITS)
        && power.is_ok_and(|power| power <= LARGEST_EXACT_POWER)
        && Type::Double.canonical(number).is_ok()
}
