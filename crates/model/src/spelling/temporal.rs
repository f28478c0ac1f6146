//! Dates and times. Date libraries stop at the year 9999 and know no `infinity` or `24:00:00`,
//! so the text is taken apart here, and a library is asked only to move an instant to UTC.

use jiff::{civil, tz::Offset};

use super::{Misfit, Spelled};

/// A date with whatever followed it.
struct Moment<'a> {
    date: &'a str,
    clock: Clock<'a>,
    /// Seconds east of UTC.
    offset: Option<i32>,
    /// ` BC` or nothing.
    era: &'a str,
}

#[derive(PartialEq)]
struct Clock<'a> {
    whole_seconds: &'a str,
    /// With no trailing zero.
    fraction: &'a str,
}

const MIDNIGHT: Clock = Clock { whole_seconds: "00:00:00", fraction: "" };

pub(super) fn date(text: &str) -> Spelled<'_> {
    unless_infinite(text, |moment| {
        if moment.clock != MIDNIGHT || moment.offset.is_some_and(|offset| offset != 0) {
            return Err(Misfit::TooPrecise);
        }
        Ok([moment.date, moment.era].concat())
    })
}

pub(super) fn time(text: &str, digits: u8) -> Spelled<'_> {
    Ok(Clock::parse(text)?.spell(digits)?.into())
}

pub(super) fn timestamp(text: &str, digits: u8) -> Spelled<'_> {
    unless_infinite(text, |moment| match moment.offset {
        None | Some(0) => moment.spell(digits, ""),
        Some(_) => Err(Misfit::Malformed),
    })
}

/// A time with no offset is taken as UTC.
pub(super) fn instant(text: &str, digits: u8) -> Spelled<'_> {
    unless_infinite(text, |moment| {
        let Some(offset) = moment.offset.filter(|&offset| offset != 0) else {
            return moment.spell(digits, "+00");
        };
        let utc = moment.in_utc(offset).ok_or(Misfit::OutOfRange)?;
        let (date, whole_seconds) = (&utc.date().to_string(), &utc.time().to_string());
        let clock = Clock { whole_seconds, ..moment.clock };
        Moment { date, clock, ..moment }.spell(digits, "+00")
    })
}

fn unless_infinite(
    text: &str,
    spell: impl FnOnce(Moment) -> Result<String, Misfit>,
) -> Spelled<'_> {
    match text {
        "infinity" | "-infinity" => Ok(text.into()),
        _ => Ok(spell(Moment::parse(from_db2(text).as_deref().unwrap_or(text))?)?.into()),
    }
}

/// Db2's `2018-06-01-13.18.41.780264` in ISO 8601.
fn from_db2(text: &str) -> Option<String> {
    let (date, time) = text.split_at_checked("2018-06-01".len())?;
    let time = time.strip_prefix('-').filter(|time| time.as_bytes().get(2) == Some(&b'.'))?;
    Some(format!("{date} {}", time.replacen('.', ":", 2)))
}

impl<'a> Moment<'a> {
    fn parse(text: &'a str) -> Result<Self, Misfit> {
        let (text, era) = text.strip_suffix(" BC").map_or((text, ""), |text| (text, " BC"));
        let (date, rest) = text.split_once([' ', 'T']).unwrap_or((text, MIDNIGHT.whole_seconds));
        check_date(date, !era.is_empty()).ok_or(Misfit::Malformed)?;
        let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
        let offset = match zone {
            "" => None,
            "Z" => Some(0),
            _ => Some(parse_offset(zone).ok_or(Misfit::Malformed)?),
        };
        Ok(Self { date, clock: Clock::parse(clock.trim_end())?, offset, era })
    }

    fn in_utc(&self, offset: i32) -> Option<civil::DateTime> {
        let local = civil::DateTime::from_parts(
            self.date.parse().ok()?,
            self.clock.whole_seconds.parse().ok()?,
        );
        let instant = Offset::from_seconds(offset).ok()?.to_timestamp(local).ok()?;
        Some(Offset::UTC.to_datetime(instant)).filter(|utc| utc.year() > 0 && self.era.is_empty())
    }

    fn spell(&self, digits: u8, zone: &str) -> Result<String, Misfit> {
        Ok([self.date, " ", &self.clock.spell(digits)?, zone, self.era].concat())
    }
}

impl<'a> Clock<'a> {
    fn parse(text: &'a str) -> Result<Self, Misfit> {
        let (whole_seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        let fraction = fraction.trim_end_matches('0');
        let mut fields = whole_seconds.split(':').map(two_digits);
        let valid = match [(); 4].map(|()| fields.next()) {
            [Some(Some(24)), Some(Some(0)), Some(Some(0)), None] => fraction.is_empty(),
            [Some(Some(0..24)), Some(Some(0..60)), Some(Some(0..60)), None] => all_digits(fraction),
            _ => false,
        };
        if valid { Ok(Self { whole_seconds, fraction }) } else { Err(Misfit::Malformed) }
    }

    fn spell(&self, digits: u8) -> Result<String, Misfit> {
        if self.fraction.len() > usize::from(digits) {
            return Err(Misfit::TooPrecise);
        }
        let point = if self.fraction.is_empty() { "" } else { "." };
        Ok([self.whole_seconds, point, self.fraction].concat())
    }
}

fn check_date(date: &str, before_christ: bool) -> Option<()> {
    let (year, rest) = date.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let number: i32 =
        year.parse().ok().filter(|&n| n > 0 && year.len() >= 4 && all_digits(year))?;
    // The calendar repeats every 400 years, and 1 BC is its year 0.
    let like = (if before_christ { 1 - number } else { number }).rem_euclid(400);
    civil::Date::new(like as i16, two_digits(month)?, two_digits(day)?).ok().map(drop)
}

/// `+02`, `-0530`, `+05:30` or `+00:53:28`.
fn parse_offset(zone: &str) -> Option<i32> {
    let digits = zone.strip_prefix(['+', '-'])?.replace(':', "");
    if !matches!(digits.len(), 2 | 4 | 6) {
        return None;
    }
    let mut seconds = 0;
    for (start, unit) in (0..digits.len()).step_by(2).zip([3600, 60, 1]) {
        seconds += unit * i32::from(two_digits(digits.get(start..start + 2)?).filter(|&n| n < 60)?);
    }
    Some(if zone.starts_with('-') { -seconds } else { seconds })
}

fn two_digits(text: &str) -> Option<i8> {
    text.parse().ok().filter(|_| text.len() == 2 && all_digits(text))
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
