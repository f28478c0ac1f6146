//! A commit time as the `stck` and `timestamp` tags spell it.

use afterimage_settings::Settings;
use jiff::{Timestamp, civil::DateTime, tz::Offset};

use super::settings::{PRECISION, TIMESTAMP, TimestampStyle};

/// The store clock counts from 1900, and we take it to count no leap seconds.
const MICROSECONDS_FROM_1900_TO_1970: i64 = 2_208_988_800_000_000;
const BITS_BELOW_A_MICROSECOND: u32 = 12;
const DB2_FORM: &str = "%Y-%m-%d-%H.%M.%S";

/// The value of the mainframe's STCK instruction, in hex. Like it, this wraps in September 2042.
pub fn store_clock(time: Timestamp) -> String {
    let microseconds = time.as_microsecond() + MICROSECONDS_FROM_1900_TO_1970;
    format!("{:016X}", microseconds << BITS_BELOW_A_MICROSECOND)
}

/// Reads 16 hex digits, or 18 of which the first two count the times that the clock has wrapped.
pub fn parse_store_clock(hex: &str) -> Option<Timestamp> {
    if !matches!(hex.len(), 16 | 18) || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let ticks = u128::from_str_radix(hex, 16).ok()?;
    let microseconds = i64::try_from(ticks >> BITS_BELOW_A_MICROSECOND).ok()?;
    Timestamp::from_microsecond(microseconds - MICROSECONDS_FROM_1900_TO_1970).ok()
}

pub struct TimestampForm {
    style: TimestampStyle,
    precision: usize,
    /// Whether a feed's time keeps the digits that follow its microseconds.
    keeps_finer_digits: bool,
}

impl TimestampForm {
    pub fn new(settings: &Settings) -> Self {
        Self {
            style: settings.choice(&TIMESTAMP),
            precision: settings.count(&PRECISION),
            keeps_finer_digits: !settings.is_given(&PRECISION),
        }
    }

    pub fn spell(&self, time: Timestamp, finer_digits: &str) -> String {
        let (utc, precision) = (Offset::UTC.to_datetime(time), self.precision);
        let finer = if self.keeps_finer_digits { finer_digits } else { "" };
        match self.style {
            TimestampStyle::Iso8601 => format!("{utc:.precision$}{finer}Z"),
            TimestampStyle::Db2 => {
                format!("{utc:.precision$}{finer}").replace('T', "-").replace(':', ".")
            }
        }
    }
}

/// Reads either form, and also returns the digits that follow the microseconds. A time with no
/// offset is in UTC.
pub fn parse_timestamp(text: &str) -> Option<(Timestamp, &str)> {
    const WHOLE_SECONDS: usize = "2018-06-01-13.18.41".len();
    let fraction = text.get(WHOLE_SECONDS..).and_then(|rest| rest.strip_prefix(['.', ',']));
    let digits = fraction.unwrap_or_default().bytes().take_while(u8::is_ascii_digit).count();
    let after = |digits| WHOLE_SECONDS + ".".len() + digits;
    match digits {
        0..=6 => Some((parse_to_nanoseconds(text)?, "")),
        7..=12 => {
            let cut = [&text[..after(digits.min(9))], &text[after(digits)..]].concat();
            Some((parse_to_nanoseconds(&cut)?, &text[after(6)..after(digits)]))
        }
        _ => None,
    }
}

fn parse_to_nanoseconds(text: &str) -> Option<Timestamp> {
    let civil = if text.as_bytes().get(10) == Some(&b'-') {
        DateTime::strptime(format!("{DB2_FORM}%.f"), text)
    } else if let Ok(instant) = text.parse() {
        return Some(instant);
    } else {
        text.parse()
    };
    Offset::UTC.to_timestamp(civil.ok()?).ok()
}
