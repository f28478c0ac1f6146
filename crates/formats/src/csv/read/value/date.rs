//! Dates and times as people write them: `31/01/2024`, `2024/1/31`, `Jan 31, 2024` and `9:05 PM`.

use std::borrow::Cow;

use afterimage_model::{Error, Result};
use afterimage_settings::Setting;
use jiff::civil::Date;

use super::convention::Convention;
use crate::csv::settings::{DATE_ORDER, DateOrder};
use crate::names::excerpt;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const SEPARATORS: [char; 5] = ['/', '-', '.', ' ', ','];

impl Convention for DateOrder {
    const BOTH: [Self; 2] = [Self::Dmy, Self::Mdy];
    const SETTING: Setting = DATE_ORDER;

    fn read(self, text: &str) -> Option<Cow<'_, str>> {
        if is_iso(text) {
            return Some(text.into());
        }
        let ([year, month, day], rest) = self.split(without_weekday(text))?;
        let year = year.parse().ok().filter(|_| year.len() == 4)?;
        let date = Date::new(year, month_number(month)?, small_number(day)?).ok()?;
        if rest.is_empty() {
            return Some(date.to_string().into());
        }
        let clock = rest.strip_prefix([' ', 'T', ','])?.trim_start();
        Some(format!("{date} {}", time(clock)?).into())
    }

    fn assignment(self) -> String {
        format!("{}={}", DATE_ORDER.key, Self::NAMES[self as usize])
    }
}

impl DateOrder {
    /// The year, the month and the day, and what follows them.
    fn split(self, text: &str) -> Option<([&str; 3], &str)> {
        let (first, rest) = word(text)?;
        if first.len() == "20240131".len() && first.parse::<u32>().is_ok() {
            return Some(([&first[..4], &first[4..6], &first[6..]], rest));
        }
        let (second, rest) = word(rest.trim_start_matches(SEPARATORS))?;
        let (third, rest) = word(rest.trim_start_matches(SEPARATORS))?;
        let is_name = |word: &str| word.starts_with(|it: char| it.is_ascii_alphabetic());
        let parts = if is_name(first) {
            [third, first, second]
        } else if first.len() == 4 {
            [first, second, third]
        } else if is_name(second) || self == Self::Dmy {
            [third, second, first]
        } else {
            [third, first, second]
        };
        Some((parts, rest))
    }
}

/// Whether it is `2024-01-31`, alone or before a time that has seconds and needs no respelling.
fn is_iso(text: &str) -> bool {
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => true,
        [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', _, _, b':', rest @ ..] => {
            rest.iter().all(|it| it.is_ascii_digit() || b".:+-Z".contains(it))
        }
        _ => false,
    }
}

/// The digits or the letters that `text` starts with, and the rest.
fn word(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    Some(text.split_at(digits.max(letters))).filter(|(word, _)| !word.is_empty())
}

fn small_number(digits: &str) -> Option<i8> {
    digits.parse().ok().filter(|_| digits.len() <= 2)
}

fn month_number(month: &str) -> Option<i8> {
    small_number(month)
        .or_else(|| (1..).zip(MONTHS).find(|(_, name)| stands_for(month, name)).map(|it| it.0))
}

/// Excel's long date starts with one: `Wednesday, January 31, 2024`.
fn without_weekday(text: &str) -> &str {
    match word(text) {
        Some((first, rest)) if WEEKDAYS.iter().any(|name| stands_for(first, name)) => {
            rest.trim_start_matches(SEPARATORS)
        }
        _ => text,
    }
}

/// Whether the word is three letters or more of an English name.
fn stands_for(word: &str, name: &str) -> bool {
    word.len() >= 3 && name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
}

/// Whether it is in Excel's format `mm:ss.0`.
pub fn lacks_hours(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [_, b':', _, _, b'.' | b',', ..] | [_, _, b':', _, _, b'.' | b',', ..]
    )
}

/// `9:05`, `9:05:30,25 PM` or `09:05 UTC` with two digits each for hour, minute and second.
/// An offset is passed on.
pub fn time(text: &str) -> Option<String> {
    let (hour, rest) = word(text)?;
    let (minute, rest) = word(rest.strip_prefix(':')?)?;
    let (second, (fraction, rest)) = match rest.strip_prefix(':') {
        Some(seconds) => {
            let (second, rest) = word(seconds)?;
            (second, rest.strip_prefix(['.', ',']).map_or(Some(("0", rest)), word)?)
        }
        None => ("00", ("0", rest)),
    };
    let (hour, rest) = (small_number(hour)?, rest.trim_start());
    let (hour, zone) = match word(rest) {
        Some((half, zone)) if half.eq_ignore_ascii_case("am") && hour <= 12 => (hour % 12, zone),
        Some((half, zone)) if half.eq_ignore_ascii_case("pm") && hour <= 12 => {
            (hour % 12 + 12, zone)
        }
        _ => (hour, rest),
    };
    let zone = match zone.trim_start() {
        "UTC" | "GMT" => "Z",
        zone if zone.is_empty() || zone.starts_with(['Z', '+', '-']) => zone,
        _ => return None,
    };
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{hour:02}:{minute}:{second}{point}{fraction}{zone}"))
}

/// Names the cause where a spreadsheet has left too little of a date to read it.
pub fn check_known_damage(text: &str) -> Result<()> {
    if is_iso(text) {
        return Ok(());
    }
    let shown = excerpt(text);
    let days = text.split(['.', ',']).next().unwrap_or(text);
    if days.len() == 5 && text.replace(',', ".").parse::<f64>().is_ok() {
        return Err(Error::new(format!(
            "{shown} looks like a spreadsheet's serial number of a date"
        ))
        .fix("format the column as a date in the spreadsheet, and export it again"));
    }
    match DateOrder::Dmy.split(text) {
        Some(([year, _, day], _)) if year.len() == 2 && day.len() <= 2 => Err(Error::new(format!(
            "{shown} is ambiguous: its year has no century"
        ))
        .fix("export four digits, or add a [[clean]] rule with date_format and century_pivot")),
        _ => Ok(()),
    }
}
