//! Intervals, and the structs of `time.precision.mode=structured`.

use afterimage_model::Type;
use serde::Deserialize;

use crate::debezium::calendar::with_era;

const NANOS_IN_A_SECOND: i128 = 1_000_000_000;

/// A date, a time or both, perhaps with an offset.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Moment {
    year: Option<i32>,
    month: Option<u8>,
    day: Option<u8>,
    hour: Option<u8>,
    minute: Option<u8>,
    second: Option<u8>,
    nanos: Option<u32>,
    offset_seconds: Option<i32>,
    special_value: Option<String>,
    #[serde(rename = "zoneId")]
    _zone_id: Option<String>,
    #[serde(rename = "precision")]
    _precision: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Duration {
    years: i32,
    months: i32,
    days: i32,
    hours: i64,
    minutes: i64,
    seconds: i64,
    nanos: i64,
    #[serde(rename = "precision")]
    _precision: Option<i32>,
}

/// `None` for any other object.
pub fn structured(json: &str, ty: Type) -> Option<String> {
    if let Ok(duration) = serde_json::from_str::<Duration>(json) {
        return Some(duration.text());
    }
    let moment: Moment = serde_json::from_str(json).ok()?;
    // With no type to go by, an object that has only a year, a month and a day may be anyone's.
    let is_debeziums = json.contains("\"specialValue\"") || json.contains("\"nanos\"");
    (ty != Type::Untyped || is_debeziums).then(|| moment.text(ty))?
}

/// An interval in ISO 8601, such as `P1Y2M-3DT4H5M6.789S`, as PostgreSQL prints it.
pub fn interval(iso: &str) -> Option<String> {
    let (date, time) = iso.strip_prefix('P')?.split_once('T')?;
    let (years, date) = date.split_once('Y')?;
    let (months, days) = date.strip_suffix('D')?.split_once('M')?;
    let (hours, time) = time.split_once('H')?;
    let (minutes, seconds) = time.strip_suffix('S')?.split_once('M')?;
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    let nanos: u32 = format!("{fraction:0<9}").parse().ok().filter(|_| fraction.len() <= 9)?;
    let duration = Duration {
        years: years.parse().ok()?,
        months: months.parse().ok()?,
        days: days.parse().ok()?,
        hours: hours.parse().ok()?,
        minutes: minutes.parse().ok()?,
        seconds: whole.parse().ok()?,
        nanos: if whole.starts_with('-') { -i64::from(nanos) } else { nanos.into() },
        ..Duration::default()
    };
    Some(duration.text())
}

impl Moment {
    fn text(&self, ty: Type) -> Option<String> {
        match self.special_value.as_deref() {
            Some("POSITIVE_INFINITY") => return Some("infinity".to_owned()),
            Some("NEGATIVE_INFINITY") => return Some("-infinity".to_owned()),
            Some(_) => return None,
            None => {}
        }
        let mut time = String::new();
        if let Some(hour) = self.hour {
            let (minute, second) = (self.minute?, self.second?);
            let fraction = fraction(self.nanos.unwrap_or(0).into());
            time = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
            time.extend(self.offset_seconds.map(offset));
        }
        let Some(year) = self.year else { return (!time.is_empty()).then_some(time) };
        // MySQL's zero date has the year 0, and is no date in 1 BC.
        let (month, day) = (self.month?, self.day?);
        let space = if time.is_empty() || ty == Type::Date { "" } else { " " };
        let rest = format!("-{month:02}-{day:02}{space}{time}");
        Some(if month == 0 { format!("{year:04}{rest}") } else { with_era(year.into(), &rest) })
    }
}

impl Duration {
    fn text(&self) -> String {
        let (mut parts, mut follows_negative) = (Vec::new(), false);
        for (count, unit) in [(self.years, "year"), (self.months, "mon"), (self.days, "day")] {
            if count != 0 {
                let sign = if follows_negative && count > 0 { "+" } else { "" };
                parts.push(format!("{sign}{count} {unit}{}", if count == 1 { "" } else { "s" }));
                follows_negative = count < 0;
            }
        }
        let [hours, minutes, seconds] = [self.hours, self.minutes, self.seconds].map(i128::from);
        let seconds = (hours * 60 + minutes) * 60 + seconds;
        let nanos = seconds * NANOS_IN_A_SECOND + i128::from(self.nanos);
        if nanos != 0 || parts.is_empty() {
            let sign = match nanos {
                ..0 => "-",
                _ if follows_negative => "+",
                _ => "",
            };
            let (seconds, nanos) =
                (nanos.abs() / NANOS_IN_A_SECOND, nanos.abs() % NANOS_IN_A_SECOND);
            let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
            parts.push(format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(nanos)));
        }
        parts.join(" ")
    }
}

/// With its point, unless it is zero.
fn fraction(nanos: i128) -> String {
    format!(".{nanos:09}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Such as `+00`, `+05:30` or `-00:53:28`.
fn offset(seconds: i32) -> String {
    let (sign, size) = (if seconds < 0 { '-' } else { '+' }, seconds.unsigned_abs());
    let rest = format!(":{:02}:{:02}", size / 60 % 60, size % 60);
    format!("{sign}{:02}{}", size / 3600, rest.trim_end_matches(":00"))
}
