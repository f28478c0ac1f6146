//! Dates and times as the server packs them. A month or a day may be 0, so no date library will do.

use std::fmt::{self, Display};

use afterimage_model::Result;
use jiff::{Timestamp, tz::Offset};

use super::bytes::{Bytes, malformed};

const MICROSECOND_BITS: u32 = 24;

#[derive(Clone, Copy, Default)]
pub struct Moment {
    date: [u64; 3],
    /// A `DATE` has none.
    pub(super) clock: Option<Clock>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    is_negative: bool,
    fields: [u64; 3],
    microseconds: u64,
}

pub(super) fn date(row: &mut Bytes) -> Result<Moment> {
    let packed = row.little(3)?;
    Ok(Moment { date: [packed >> 9, packed >> 5 & 15, packed & 31], clock: None })
}

pub(super) fn datetime(row: &mut Bytes, digits: u8) -> Result<Moment> {
    let seconds = row.big(5)? & !(1 << 39);
    Ok(Moment::unpack(seconds << MICROSECOND_BITS | microseconds(row, digits)?))
}

/// The whole is one number, offset by half its range, so a negative time borrows from its seconds.
pub(super) fn time(row: &mut Bytes, digits: u8) -> Result<String> {
    let (width, unit) = fraction(digits)?;
    let number = row.big(3 + width)? as i64 - (1 << (23 + 8 * width));
    let (seconds, units) = (number.abs() >> (8 * width), number.abs() & ((1 << (8 * width)) - 1));
    let packed = seconds << MICROSECOND_BITS | (units * unit as i64);
    Ok(Clock::unpack(number.signum() * packed).to_string())
}

pub(super) fn timestamp(row: &mut Bytes, digits: u8) -> Result<Moment> {
    Ok(Moment::in_utc(row.big(4)? as u32, microseconds(row, digits)?))
}

/// The bytes of a fraction, and the microseconds in its unit.
fn fraction(digits: u8) -> Result<(usize, u64)> {
    let width = usize::from(digits.div_ceil(2));
    let unit = [0, 10_000, 100, 1].get(width).ok_or_else(|| malformed("too fine a time"))?;
    Ok((width, *unit))
}

fn microseconds(row: &mut Bytes, digits: u8) -> Result<u64> {
    let (width, unit) = fraction(digits)?;
    Ok(row.big(width)? * unit)
}

impl Moment {
    /// The very start of 1970 stands for the zero date.
    pub fn in_utc(seconds: u32, microseconds: u64) -> Self {
        if seconds == 0 && microseconds == 0 {
            return Self { clock: Some(Clock::default()), ..Self::default() };
        }
        let utc =
            Offset::UTC.to_datetime(Timestamp::from_second(seconds.into()).unwrap_or_default());
        let fields = [utc.hour(), utc.minute(), utc.second()].map(|field| field as u64);
        Self {
            date: [utc.year() as u64, utc.month() as u64, utc.day() as u64],
            clock: Some(Clock { is_negative: false, fields, microseconds }),
        }
    }

    pub(super) fn unpack(packed: u64) -> Self {
        let (days, time) = (packed >> 41, packed & ((1 << 41) - 1));
        let (months, day) = (days >> 5, days & 31);
        Self { date: [months / 13, months % 13, day], clock: Some(Clock::unpack(time as i64)) }
    }
}

impl Clock {
    pub(super) fn unpack(packed: i64) -> Self {
        let seconds = packed.unsigned_abs() >> MICROSECOND_BITS;
        Self {
            is_negative: packed < 0,
            fields: [seconds >> 12, seconds >> 6 & 63, seconds & 63],
            microseconds: packed.unsigned_abs() & ((1 << MICROSECOND_BITS) - 1),
        }
    }
}

/// With `{:#}`, a fraction has all its six digits.
impl Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([hour, minute, second], sign) = (self.fields, if self.is_negative { "-" } else { "" });
        write!(f, "{sign}{hour:02}:{minute:02}:{second:02}")?;
        match self.microseconds {
            all if f.alternate() => write!(f, ".{all:06}"),
            0 => Ok(()),
            some => f.write_str(format!(".{some:06}").trim_end_matches('0')),
        }
    }
}

impl Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [year, month, day] = self.date;
        write!(f, "{year:04}-{month:02}-{day:02}")?;
        self.clock.map_or(Ok(()), |clock| f.write_str(" ").and_then(|()| clock.fmt(f)))
    }
}
