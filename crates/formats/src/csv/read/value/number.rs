//! Numbers as spreadsheets show them: `1,234.50`, `1.234,50`, `1 234,5`, `(20.25)` and `20.25-`.

use std::borrow::Cow;

use afterimage_model::{Error, Result, Type};
use afterimage_settings::Setting;

use super::convention::Convention;
use super::holds_whole_numbers;
use crate::csv::settings::{DECIMAL_MARK, DecimalMark};
use crate::names::excerpt;

/// What may stand between thousands, beside the mark that is not the decimal one.
const GROUP_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
/// Excel shows a number of twelve digits or more with an exponent, and saves what it shows.
const SHORTENED_FROM_EXPONENT: i64 = 11;

impl Convention for DecimalMark {
    const BOTH: [Self; 2] = [Self::Point, Self::Comma];
    const SETTING: Setting = DECIMAL_MARK;

    fn read(self, text: &str) -> Option<Cow<'_, str>> {
        let (mark, other_mark) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (is_negative, unsigned) = without_sign(text);
        let (mantissa, exponent) =
            unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
        let has_exponent = exponent.get(1..).is_some_and(|it| it.parse::<i32>().is_ok());
        let is_plain = are_digits(whole);
        let is_number = (has_exponent || exponent.is_empty())
            && are_digits(fraction)
            && !(whole.is_empty() && fraction.is_empty())
            && (is_plain || (!has_exponent && is_grouped(whole, other_mark)));
        if !is_number {
            return None;
        }
        let is_signed_plainly = text.strip_prefix('-').unwrap_or(text) == unsigned;
        if is_plain && is_signed_plainly && (self == Self::Point || whole == mantissa) {
            return Some(text.into());
        }
        let mut plain = String::from(if is_negative { "-" } else { "" });
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        plain.extend([if fraction.is_empty() { "" } else { "." }, fraction, exponent]);
        Some(plain.into())
    }

    fn assignment(self) -> String {
        format!("{}={}", DECIMAL_MARK.key, Self::NAMES[self as usize])
    }
}

fn without_sign(text: &str) -> (bool, &str) {
    let negative = (text.strip_prefix(['-', '−']))
        .or_else(|| text.strip_suffix('-'))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    (negative.is_some(), negative.or_else(|| text.strip_prefix('+')).unwrap_or(text))
}

/// In threes, as in `1,234,567`, or as India has it: `12,34,567`.
fn is_grouped(whole: &str, mark: char) -> bool {
    let separator = whole.chars().find(|it| !it.is_ascii_digit());
    let Some(separator) = separator.filter(|it| *it == mark || GROUP_SEPARATORS.contains(it))
    else {
        return false;
    };
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let are_all = |length| middle.iter().all(|group| group.len() == length);
    groups.iter().all(|group| are_digits(group))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && (are_all(3) || (are_all(2) && separator == ','))
        && last.len() == 3
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Refuses `1.23E+11` in an exact column, where zeros would stand in for the digits that are lost.
pub fn check_not_shortened(ty: Type, number: &str, written: &str) -> Result<()> {
    let Some((mantissa, exponent)) = number.split_once(['e', 'E']) else { return Ok(()) };
    let Ok(exponent) = exponent.parse::<i64>() else { return Ok(()) };
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let is_suspect = holds_whole_numbers(ty)
        || (matches!(ty, Type::Decimal(_)) && exponent >= SHORTENED_FROM_EXPONENT);
    if !is_suspect || exponent <= places as i64 || mantissa.parse::<f64>().is_err() {
        return Ok(());
    }
    let written = excerpt(written);
    Err(Error::new(format!("{written} is in scientific notation, so it may have lost digits"))
        .fix("format the column as a number or as text in the spreadsheet, and export it again"))
}

/// Whether text is just as Excel saves a long number: `1.23457E+11`.
#[inline]
pub fn looks_shortened(text: &str) -> bool {
    let [b'1'..=b'9', fraction @ .., b'E', b'+', b'1'..=b'9', b'0'..=b'9'] = text.as_bytes() else {
        return false;
    };
    match fraction {
        [b'.' | b',', digits @ ..] => digits.len() <= 5 && digits.iter().all(u8::is_ascii_digit),
        _ => fraction.is_empty(),
    }
}
