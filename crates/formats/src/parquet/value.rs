//! Cells as the numbers and bytes that Parquet stores. Each gives `None` for a value that it cannot hold.

use afterimage_model::Digits;

use crate::debezium::calendar::{Unit, days, time_count};

fn per_day(unit: Unit) -> i128 {
    86_400 * 10_i128.pow(unit as u32)
}

/// All of a decimal's digits as one integer.
pub fn unscaled(text: &str, Digits { precision, scale }: Digits) -> Option<i128> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let add = |sum: i128, digit: char| sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
    let padding = usize::from(scale).checked_sub(fraction.len())?;
    let mut all = whole.chars().chain(fraction.chars()).chain(std::iter::repeat_n('0', padding));
    let size = all.try_fold(0, add).filter(|size| *size < 10_i128.pow(precision.into()))?;
    Some(if digits.len() < text.len() { -size } else { size })
}

/// Days since 1970.
pub fn date(text: &str) -> Option<i128> {
    days(text).map(Into::into)
}

/// Since midnight, and before the next.
pub fn time(text: &str, unit: Unit) -> Option<i128> {
    time_count(text, unit).map(i128::from).filter(|count| *count < per_day(unit))
}

/// Since 1970. Readers take the greatest count and its negative for the infinities.
pub fn timestamp(text: &str, unit: Unit) -> Option<i128> {
    let clock = text.split(' ').nth(1)?;
    let count =
        date(text)? * per_day(unit) + time(clock.strip_suffix("+00").unwrap_or(clock), unit)?;
    (count.abs() < i64::MAX.into()).then_some(count)
}
