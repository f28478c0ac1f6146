//! Numbers, handled as digits so that none passes through a float.

use std::fmt::LowerExp;
use std::iter::repeat_n;
use std::str::FromStr;

use super::{Misfit, Spelled};
use crate::Digits;

/// An exponent cannot make us write more digits than PostgreSQL's numeric holds.
const LARGEST_EXPONENT: u32 = 131_072;

/// `digits` times ten to the power of `exponent`.
#[derive(PartialEq)]
struct Number {
    negative: bool,
    /// With no zero at either end, and so empty for zero.
    digits: String,
    exponent: i64,
}

impl Number {
    /// Also returns how many places after the point were written, trailing zeros included.
    fn parse(text: &str) -> Result<(Self, i64), Misfit> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent: i32 = exponent.parse().map_err(|_| Misfit::Malformed)?;
        let written = [whole, fraction].concat();
        if written.is_empty() || !written.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Misfit::Malformed);
        }
        if exponent.unsigned_abs() > LARGEST_EXPONENT {
            return Err(Misfit::OutOfRange);
        }
        let places = fraction.len() as i64 - i64::from(exponent);
        let trailing_zeros = written.len() - written.trim_end_matches('0').len();
        let digits = written.trim_matches('0').to_owned();
        let is_zero = digits.is_empty();
        let number = Self {
            negative: text.starts_with('-') && !is_zero,
            digits,
            exponent: if is_zero { 0 } else { trailing_zeros as i64 - places },
        };
        Ok((number, places.max(0)))
    }

    fn digits_before_point(&self) -> i64 {
        (self.digits.len() as i64 + self.exponent).max(0)
    }

    fn with_scale(&self, scale: i64) -> Result<String, Misfit> {
        let zeros = usize::try_from(self.exponent + scale).map_err(|_| Misfit::TooPrecise)?;
        let scale = scale as usize;
        let leading_zeros = (scale + 1).saturating_sub(self.digits.len() + zeros);
        let mut text = String::from(if self.negative { "-" } else { "" });
        text.extend(repeat_n('0', leading_zeros));
        text.push_str(&self.digits);
        text.extend(repeat_n('0', zeros));
        if scale > 0 {
            text.insert(text.len() - scale, '.');
        }
        Ok(text)
    }
}

fn not_finite(text: &str) -> Option<&'static str> {
    let is = |word: &str| word.eq_ignore_ascii_case(text);
    if is("nan") {
        Some("NaN")
    } else if is("infinity") || is("inf") {
        Some("Infinity")
    } else if is("-infinity") || is("-inf") {
        Some("-Infinity")
    } else {
        None
    }
}

pub(super) fn integer<T: FromStr>(text: &str) -> Spelled<'_> {
    let padded = text != "0" && text.trim_start_matches('-').starts_with(['0', '+']);
    if !padded && text.parse::<T>().is_ok() {
        return Ok(text.into());
    }
    let plain = Number::parse(text)?.0.with_scale(0)?;
    plain.parse::<T>().map_err(|_| Misfit::OutOfRange)?;
    Ok(plain.into())
}

pub(super) fn decimal(text: &str, digits: Option<Digits>) -> Spelled<'_> {
    match (not_finite(text), digits) {
        (Some(word @ "NaN"), _) | (Some(word), None) => return Ok(word.into()),
        (Some(_), Some(_)) => return Err(Misfit::OutOfRange),
        (None, _) => {}
    }
    let (number, places) = Number::parse(text)?;
    let Some(Digits { precision, scale }) = digits else {
        return Ok(number.with_scale(places)?.into());
    };
    if number.digits_before_point() > i64::from(precision.saturating_sub(scale)) {
        return Err(Misfit::OutOfRange);
    }
    Ok(number.with_scale(scale.into())?.into())
}

/// A float holds a number if printing the float gives the same digits back.
pub(super) fn float<T: FromStr + LowerExp>(text: &str) -> Spelled<'_> {
    if let Some(word) = not_finite(text) {
        return Ok(word.into());
    }
    let (number, _) = Number::parse(text)?;
    let float: T = text.parse().map_err(|_| Misfit::Malformed)?;
    let (shortest, _) = Number::parse(&format!("{float:e}")).map_err(|_| Misfit::OutOfRange)?;
    // No double has more significant digits, and `format!` panics on a huge precision.
    let places = number.digits.len().saturating_sub(1).min(767);
    if shortest != number && Number::parse(&format!("{float:.places$e}"))?.0 != number {
        return Err(Misfit::TooPrecise);
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, rest) = unsigned.split_at(unsigned.find(['.', 'e', 'E']).unwrap_or(unsigned.len()));
    let bare_point = rest.strip_prefix('.').is_some_and(|rest| !rest.starts_with(char::is_numeric));
    let odd = whole.is_empty() || (whole != "0" && whole.starts_with(['0', '+'])) || bare_point;
    Ok(if odd { format!("{float:e}").into() } else { text.into() })
}
