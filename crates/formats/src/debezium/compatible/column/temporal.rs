//! Dates, times and intervals, in each of Debezium's modes.

use super::encoding::Clock;
use super::literal::{self, Interval};
use super::value::Conversion;
use crate::debezium::calendar::{self, INFINITY, MINUS_INFINITY, Unit};
use crate::debezium::compatible::connect::Datum;
use crate::debezium::compatible::loss::{Loss, USE_A_RULE};
use crate::debezium::compatible::settings::Intervals;

const DAY_MICROS: i64 = 86_400_000_000;
/// A twelfth of 365.25 days.
const MONTH_MICROS: i64 = 2_629_800_000_000;

const ANOTHER_MODE: &str = "debezium.times=adaptive keeps it";
const CUT: Loss = Loss::new("cuts a time to milliseconds", ANOTHER_MODE);
const OUTSIDE_A_DAY: Loss = Loss::new("loses a time that is outside a day", ANOTHER_MODE);
const OVERFLOW: Loss = Loss::new("sends null for a time that 64 bits cannot count", USE_A_RULE);
const INFINITE_DATE: Loss = Loss::new("sends a far date for an infinite one", USE_A_RULE);
const OFFSET: Loss = Loss::new("drops a time's offset from UTC", USE_A_RULE);
const AS_HOURS: Loss = Loss::new(
    "counts an interval's months and days as hours",
    "debezium.intervals=string keeps them",
);

impl Conversion {
    pub fn date(&mut self, clock: Clock, cell: &str) -> Option<Datum<'static>> {
        let (iso, days) = match cell {
            "infinity" => ("+5877611-06-21Z", calendar::INFINITE_DAYS[0]),
            "-infinity" => ("-5877611-06-22Z", calendar::MINUS_INFINITE_DAYS),
            _ => {
                let days = calendar::days(cell)?;
                return Some(if clock == Clock::Iso { iso(cell) } else { Datum::Integer(days) });
            }
        };
        self.lose(INFINITE_DATE);
        Some(if clock == Clock::Iso { Datum::text(iso) } else { Datum::Integer(days) })
    }

    pub fn time(&mut self, clock: Clock, cell: &str) -> Option<Datum<'static>> {
        let nanos = duration(cell, Unit::Nano)?;
        let day = DAY_MICROS * 1000;
        Some(match clock {
            Clock::Count(unit) => {
                Datum::Integer(nanos / (Unit::Nano.per_second() / unit.per_second()))
            }
            _ if !(0..=day).contains(&nanos) => self.replace(OUTSIDE_A_DAY, Datum::Null),
            Clock::Iso if nanos == day => self.replace(OUTSIDE_A_DAY, Datum::text("00:00:00Z")),
            Clock::Iso => Datum::text(format!("{cell}Z")),
            Clock::Connect if nanos % 1_000_000 == 0 => Datum::Integer(nanos / 1_000_000),
            Clock::Connect => self.replace(CUT, Datum::Integer(nanos / 1_000_000)),
        })
    }

    pub fn timestamp(&mut self, clock: Clock, cell: &str) -> Option<Datum<'static>> {
        let unit = if let Clock::Count(unit) = clock { unit } else { Unit::Milli };
        let (far_time, far_millis, limit) = match cell {
            "infinity" => ("+292278994-08-16T23:00:00Z", INFINITY, i64::MAX),
            "-infinity" => ("-292275055-05-16T23:00:00Z", MINUS_INFINITY, i64::MIN),
            _ => {
                calendar::days(cell)?;
                return Some(if clock == Clock::Iso { iso(cell) } else { self.count(cell, unit) });
            }
        };
        Some(match clock {
            Clock::Iso => Datum::text(far_time),
            _ => Datum::Integer(if unit == Unit::Milli { far_millis } else { limit }),
        })
    }

    fn count(&mut self, cell: &str, unit: Unit) -> Datum<'static> {
        let count = match cell.split_once('.') {
            Some((whole, rest)) if rest.trim_end_matches(" BC").len() > unit as usize => {
                self.lose(CUT);
                let era = rest.trim_start_matches(|it: char| it.is_ascii_digit());
                let kept = rest.get(..unit as usize).unwrap_or_default();
                calendar::timestamp_count(&format!("{whole}.{kept}{era}"), unit)
            }
            _ => calendar::timestamp_count(cell, unit),
        };
        count.map_or_else(|| self.replace(OVERFLOW, Datum::Null), Datum::Integer)
    }

    /// PostgreSQL's `13:14:15.12+05:30`, in UTC.
    pub fn zoned_time(&mut self, cell: &str) -> Option<Datum<'static>> {
        let (time, zone) = cell.split_at(cell.find(['+', '-'])?);
        let mut parts = zone[1..].split(':').chain(["0"; 2]).take(3);
        let seconds =
            parts.try_fold(0, |sum, it| Some(sum * 60 + i64::from(it.parse::<u8>().ok()?)))?;
        if seconds == 0 {
            return Some(Datum::text(format!("{time}Z")));
        }
        let offset = if zone.starts_with('-') { -seconds } else { seconds } * 1_000_000;
        let utc = (duration(time, Unit::Micro)? - offset).rem_euclid(DAY_MICROS);
        Some(self.replace(OFFSET, Datum::text(calendar::time_from(utc, Unit::Micro) + "Z")))
    }

    pub fn interval(&mut self, mode: Intervals, cell: &str) -> Option<Datum<'static>> {
        let Interval { years, months, days, clock } = literal::interval(cell)?;
        let micros = if clock.is_empty() { 0 } else { duration(clock, Unit::Micro)? };
        if mode == Intervals::String {
            let (hours, minutes) = (micros / 3_600_000_000, micros / 60_000_000 % 60);
            let rest = micros % 60_000_000;
            let seconds = format!("{}.{:06}", rest.abs() / 1_000_000, rest.abs() % 1_000_000);
            let seconds = seconds.trim_end_matches('0').trim_end_matches('.');
            let sign = if rest < 0 { "-" } else { "" };
            let time = format!("T{hours}H{minutes}M{sign}{seconds}S");
            return Some(Datum::text(format!("P{years}Y{months}M{days}D{time}")));
        }
        if [years, months, days] != [0; 3] {
            self.lose(AS_HOURS);
        }
        let parts = [(years * 12 + months, MONTH_MICROS), (days, DAY_MICROS)];
        let add = |sum: i64, (count, size): &(i64, i64)| sum.checked_add(count.checked_mul(*size)?);
        let total = parts.iter().try_fold(micros, add);
        Some(total.map_or_else(|| self.replace(OVERFLOW, Datum::Null), Datum::Integer))
    }
}

/// With at least `digits` in its fraction.
pub fn zoned_timestamp(cell: &str, digits: u8) -> Option<Datum<'static>> {
    if cell.ends_with("infinity") {
        return Some(Datum::text(cell.to_owned()));
    }
    calendar::days(cell)?;
    let mut text = String::with_capacity(cell.len() + 8);
    calendar::push_iso(&mut text, cell);
    text.truncate(text.trim_end_matches('Z').len());
    let present = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    text.extend((present == 0 && digits > 0).then_some('.'));
    text.extend((present..digits.into()).map(|_| '0'));
    Some(Datum::text(text + "Z"))
}

fn iso(cell: &str) -> Datum<'static> {
    let mut text = String::with_capacity(cell.len() + 2);
    calendar::push_iso(&mut text, cell);
    Datum::text(text + "Z")
}

/// A time that may have a sign, and any number of hours.
fn duration(clock: &str, unit: Unit) -> Option<i64> {
    let (sign, clock) = clock.strip_prefix('-').map_or((1, clock), |rest| (-1, rest));
    let (hours, rest) = clock.split_once(':')?;
    let hours = hours.parse::<i64>().ok()?.checked_mul(3600 * unit.per_second())?;
    hours.checked_add(calendar::time_count(rest, unit)?)?.checked_mul(sign)
}
