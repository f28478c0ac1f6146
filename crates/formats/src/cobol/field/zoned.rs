//! `DISPLAY` numbers: one digit in each byte, and a sign that shares a digit's byte or has its own.

use afterimage_copybook::{Number, Sign};
use afterimage_model::Misfit;

use super::decimal::{MAX_DIGITS, NEGATIVE, Unscaled, spell};
use super::{Invalid, Platform};
use crate::cobol::code_page::CodePage;
use crate::cobol::settings::AsciiSigns;

const NO_DIGIT: Invalid = Invalid("a byte is no digit");
const NO_SIGN: Invalid = Invalid("it has no valid sign");

#[inline(always)]
pub fn read(
    bytes: &[u8],
    number: &Number,
    is_blank_when_zero: bool,
    page: &CodePage,
    cell: &mut Vec<u8>,
) -> Result<(), Invalid> {
    if is_blank_when_zero && bytes.iter().all(|&byte| byte == page.space()) {
        spell(false, b"", number.scale, cell);
        return Ok(());
    }
    let (mut plain, separate_sign) = match (number.sign, bytes) {
        (Sign::LeadingSeparate, [sign, rest @ ..])
        | (Sign::TrailingSeparate, [rest @ .., sign]) => (rest, Some(*sign)),
        _ => (bytes, None),
    };
    // Every compiler's arithmetic takes a leading space for a zero. They differ on a trailing one.
    while let [first, rest @ ..] = plain
        && *first == page.space()
    {
        plain = rest;
    }
    let mut buffer = [0; MAX_DIGITS];
    let digits = &mut buffer[..plain.len()];
    let last = plain.len().checked_sub(1).ok_or(NO_DIGIT)?;
    let zero = zero(page);
    for (digit, byte) in digits.iter_mut().zip(plain) {
        *digit = byte.wrapping_sub(zero).wrapping_add(b'0');
    }
    let is_negative = match separate_sign.map(|sign| page.character(sign)) {
        Some(Some('-')) => true,
        Some(Some('+' | ' ')) => false,
        Some(_) => return Err(NO_SIGN),
        None => {
            let signed = if number.sign == Sign::Leading { 0 } else { last };
            let (digit, is_negative) = unpunch(plain[signed], page).ok_or(NO_DIGIT)?;
            digits[signed] = b'0' + digit;
            is_negative
        }
    };
    if !digits.iter().all(u8::is_ascii_digit) {
        return Err(NO_DIGIT);
    }
    if is_negative && number.sign == Sign::Unsigned {
        return Err(NEGATIVE);
    }
    spell(is_negative, digits, number.scale, cell);
    Ok(())
}

pub fn write(
    cell: &str,
    number: &Number,
    is_blank_when_zero: bool,
    platform: &Platform,
    bytes: &mut [u8],
) -> Result<(), Misfit> {
    let (value, page) = (Unscaled::fitting(cell, number)?, &platform.code_page);
    if is_blank_when_zero && value.digits.is_empty() {
        bytes.fill(page.space());
        return Ok(());
    }
    let plain = match (number.sign, bytes) {
        (Sign::LeadingSeparate, [sign, rest @ ..])
        | (Sign::TrailingSeparate, [rest @ .., sign]) => {
            *sign =
                page.byte(if value.is_negative { '-' } else { '+' }).ok_or(Misfit::Malformed)?;
            rest
        }
        (_, bytes) => bytes,
    };
    for (byte, digit) in plain.iter_mut().rev().zip(value.backwards()) {
        *byte = zero(page) + digit;
    }
    if let (Sign::Leading, [signed, ..]) | (Sign::Trailing, [.., signed]) = (number.sign, plain) {
        *signed = punch(*signed & 15, value.is_negative, platform);
    }
    Ok(())
}

#[inline(always)]
fn zero(page: &CodePage) -> u8 {
    if page.is_ebcdic { 0xF0 } else { b'0' }
}

/// The digit in a byte that may hold a sign too, and whether that is a minus.
#[inline(always)]
pub fn unpunch(byte: u8, page: &CodePage) -> Option<(u8, bool)> {
    let (digit, is_negative) = match (page.is_ebcdic, byte) {
        (true, 0xA0..) => (byte & 15, matches!(byte >> 4, 0xB | 0xD)),
        (false, b'0'..=b'9') => (byte & 15, false),
        (false, b'p'..=b'y') => (byte & 15, true),
        (false, b'{' | b'}') => (0, byte == b'}'),
        (false, b'A'..=b'I') => (byte - b'A' + 1, false),
        (false, b'J'..=b'R') => (byte - b'J' + 1, true),
        _ => return None,
    };
    (digit <= 9).then_some((digit, is_negative))
}

pub fn punch(digit: u8, is_negative: bool, platform: &Platform) -> u8 {
    match (platform.code_page.is_ebcdic, platform.ascii_signs, is_negative) {
        (true, _, false) => 0xC0 + digit,
        (true, _, true) => 0xD0 + digit,
        (false, AsciiSigns::Native, false) => b'0' + digit,
        (false, AsciiSigns::Native, true) => b'p' + digit,
        (false, AsciiSigns::Ebcdic, false) => b"{ABCDEFGHI"[usize::from(digit)],
        (false, AsciiSigns::Ebcdic, true) => b"}JKLMNOPQR"[usize::from(digit)],
    }
}
