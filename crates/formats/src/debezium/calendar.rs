//! Dates and times as ISO 8601 text and as counts since 1970, over a database's whole range.
//!
//! Date libraries stop at the year 9999, so one is asked only about a day's place in the
//! calendar's 400-year cycle.

use std::borrow::Cow;
use std::fmt::Write;

use jiff::SignedDuration;
use jiff::civil::{Date, date};

const CYCLE_DAYS: i64 = 146_097;
const CYCLE_START: Date = date(0, 1, 1);
const DAYS_TO_1970: i64 = 719_528;
const DAY_SECONDS: i64 = 86_400;

/// Debezium's counts for infinite timestamps, whatever the unit.
pub const INFINITY: i64 = 9_223_372_036_825_200_000;
pub const MINUS_INFINITY: i64 = -9_223_372_036_832_400_000;
/// What Debezium sends for infinite dates, whose counts of days overflow 32 bits. They differ
/// between its versions, and between a snapshot and the stream.
pub const INFINITE_DAYS: [i64; 3] = [2_146_033_979, -622_191_234, -2_147_472_692];
pub const MINUS_INFINITE_DAYS: i64 = -2_147_472_691;

/// A fraction of a second, as its number of digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Milli = 3,
    Micro = 6,
    Nano = 9,
}

impl Unit {
    /// The one that Debezium uses for a column with so many fraction digits.
    pub fn holding(digits: u8) -> Self {
        match digits {
            ..=3 => Unit::Milli,
            4..=6 => Unit::Micro,
            _ => Unit::Nano,
        }
    }

    pub fn per_second(self) -> i64 {
        10_i64.pow(self as u32)
    }
}

/// A cell's year, in which 0 is 1 BC, and the rest from the hyphen on. `None` for an infinity.
fn split_year(cell: &str) -> Option<(i64, &str)> {
    let (text, is_bc) = cell.strip_suffix(" BC").map_or((cell, false), |text| (text, true));
    let (year, rest) = text.split_at(text.find('-')?);
    let year = i64::from(year.parse::<u32>().ok()?);
    Some((if is_bc { 1 - year } else { year }, rest))
}

pub fn with_era(year: i64, rest: &str) -> String {
    if year > 0 { format!("{year:04}{rest}") } else { format!("{:04}{rest} BC", 1 - year) }
}

/// Appends a date or timestamp in ISO 8601. The infinities stay as they are.
pub fn push_iso(out: &mut String, cell: &str) {
    let Some((year, rest)) = split_year(cell) else { return out.push_str(cell) };
    match year {
        1000..=9999 => out.push_str(itoa::Buffer::new().format(year)),
        0..1000 => _ = write!(out, "{year:04}"),
        _ => _ = write!(out, "{year:+05}"),
    }
    let (rest, zone) = rest.strip_suffix("+00").map_or((rest, ""), |rest| (rest, "Z"));
    match rest.split_once(' ') {
        Some((day, time)) => out.extend([day, "T", time]),
        None => out.push_str(rest),
    }
    out.push_str(zone);
}

/// Respells what only ISO 8601 has: a signed year, the year 0, and `Z` after a bare date.
pub fn from_iso(text: Cow<'_, str>) -> Cow<'_, str> {
    match &*text {
        "+292278994-08-16Z"
        | "+5877611-06-21Z"
        | "-5877611-06-21Z"
        | "+292278994-08-16T23:00:00Z"
        | "+294247-01-10T04:00:25.2Z" => return "infinity".into(),
        "-5877611-06-22Z" | "-292275055-05-16T23:00:00Z" | "-290308-12-21T19:59:27.6Z" => {
            return "-infinity".into();
        }
        _ => {}
    }
    let plain = text.strip_suffix('Z').unwrap_or(&text);
    let hyphen = plain.bytes().skip(1).position(|byte| byte == b'-');
    let Some((year, rest)) = hyphen.map(|hyphen| plain.split_at(hyphen + 1)) else { return text };
    match year.parse::<i32>() {
        Ok(number) if year.len() >= 4 && !plain.ends_with(" BC") => {
            with_era(number.into(), rest).into()
        }
        _ => text,
    }
}

pub fn days(cell: &str) -> Option<i64> {
    let (year, rest) = split_year(cell)?;
    let (month, day) = (rest.get(1..3)?.parse().ok()?, rest.get(4..6)?.parse().ok()?);
    let like = Date::new(year.rem_euclid(400) as i16, month, day).ok()?;
    let in_cycle = like.duration_since(CYCLE_START).as_secs() / DAY_SECONDS;
    Some(year.div_euclid(400) * CYCLE_DAYS + in_cycle - DAYS_TO_1970)
}

pub fn time_count(clock: &str, unit: Unit) -> Option<i64> {
    let (whole, fraction) = clock.split_once('.').unwrap_or((clock, ""));
    let add = |sum: i64, field: &str| Some(sum * 60 + i64::from(field.parse::<u8>().ok()?));
    let seconds = whole.splitn(3, ':').try_fold(0, add)?;
    let padding = (unit as u32).checked_sub(fraction.len() as u32)?;
    let fraction = if fraction.is_empty() { 0 } else { fraction.parse::<i64>().ok()? };
    Some(seconds * unit.per_second() + fraction * 10_i64.pow(padding))
}

/// `None` where 64 bits cannot hold it.
pub fn timestamp_count(cell: &str, unit: Unit) -> Option<i64> {
    match cell {
        "infinity" => return Some(INFINITY),
        "-infinity" => return Some(MINUS_INFINITY),
        _ => {}
    }
    let midnight = days(cell)?.checked_mul(DAY_SECONDS * unit.per_second())?;
    let count = midnight.checked_add(time_count(cell.split(' ').nth(1)?, unit)?)?;
    (MINUS_INFINITY < count && count < INFINITY).then_some(count)
}

pub fn date_from(days: i64) -> Option<String> {
    match days {
        MINUS_INFINITE_DAYS => Some("-infinity".to_owned()),
        _ if INFINITE_DAYS.contains(&days) => Some("infinity".to_owned()),
        _ => day_with(days, ""),
    }
}

fn day_with(days: i64, clock: &str) -> Option<String> {
    let days = days.checked_add(DAYS_TO_1970)?;
    let in_cycle = SignedDuration::from_secs(days.rem_euclid(CYCLE_DAYS) * DAY_SECONDS);
    let like = CYCLE_START.checked_add(in_cycle).ok()?;
    let year = days.div_euclid(CYCLE_DAYS) * 400 + i64::from(like.year());
    Some(with_era(year, &format!("-{:02}-{:02}{clock}", like.month(), like.day())))
}

/// A time of day or, with a sign or more hours, a duration.
pub fn time_from(count: i64, unit: Unit) -> String {
    let (size, per_second) = (count.unsigned_abs(), unit.per_second().unsigned_abs());
    let (seconds, fraction, width) = (size / per_second, size % per_second, unit as usize);
    let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let sign = if count < 0 { "-" } else { "" };
    let clock = format!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:0width$}");
    clock.trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn timestamp_from(count: i64, unit: Unit) -> Option<String> {
    let day = DAY_SECONDS * unit.per_second();
    match count {
        INFINITY | i64::MAX => Some("infinity".to_owned()),
        MINUS_INFINITY | i64::MIN => Some("-infinity".to_owned()),
        _ => {
            day_with(count.div_euclid(day), &format!(" {}", time_from(count.rem_euclid(day), unit)))
        }
    }
}
