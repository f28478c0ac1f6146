//! Reads and writes dates and times by `strftime` patterns.

use afterimage_model::Type;
use jiff::civil::{self, DateTime};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};

/// The most digits that any source has in a fraction of a second.
pub const FINEST: u8 = 12;
const EXAMPLE: &str = "2001-02-03 04:05:06";

/// Years of two digits from this one on are in the 1900s, and those below it in the 2000s.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pivot(pub u8);

impl Pivot {
    /// With this one, every year is in the 2000s.
    pub const LATEST: u8 = 100;

    pub fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|year| *year <= Self::LATEST).map(Self)
    }

    fn year(self, last_digits: i16) -> i16 {
        last_digits + if last_digits < self.0.into() { 2000 } else { 1900 }
    }
}

#[derive(Clone, Copy)]
pub struct Pattern<'a>(pub &'a str);

impl Pattern<'_> {
    /// The letter of each directive, without its flags and width.
    fn directives(self) -> impl Iterator<Item = char> {
        let mut rest = self.0.chars();
        std::iter::from_fn(move || {
            rest.find(|it| *it == '%')?;
            rest.find(|it| it.is_ascii_alphabetic() || *it == '%')
        })
    }

    fn has_any(self, letters: &str) -> bool {
        self.directives().any(|letter| letters.contains(letter))
    }

    pub fn has_short_year(self) -> bool {
        self.has_any("yD")
    }

    pub fn needs_pivot(self) -> bool {
        self.has_short_year() && !self.has_any("YCF")
    }

    /// The type that holds all that it reads.
    pub fn natural_type(self) -> Type {
        match (self.has_any("YyCGgFDmbBhdej"), self.has_any("HkIlMSTR")) {
            _ if self.has_any("zsQ") => Type::TimestampTz(6),
            (true, true) => Type::Timestamp(6),
            (false, true) => Type::Time(6),
            (_, false) => Type::Date,
        }
    }

    /// How many digits it has, if it is nothing but numbers of a fixed width, as `%d%m%y` is.
    fn digits(self) -> Option<usize> {
        let width = |directive: &[u8]| match directive {
            b"%Y" => Some(4),
            b"%j" => Some(3),
            b"%y" | b"%m" | b"%d" | b"%H" | b"%M" | b"%S" => Some(2),
            _ => None,
        };
        self.0.as_bytes().chunks(2).map(width).sum()
    }

    /// `text` in ISO 8601: a time alone if the pattern has no date, and otherwise both, in UTC.
    pub fn read(self, text: &str, pivot: Pivot) -> Result<String, String> {
        self.parse(text.trim_matches(' '), pivot).map_err(|why| self.misread(text, &why))
    }

    /// As [`Pattern::read`], but it refuses a value that is cut short, and a `%Y` of fewer than four
    /// digits, which would put `01JAN65` in the first century.
    pub fn read_strictly(self, text: &str, pivot: Pivot) -> Result<String, String> {
        if let Some(digits) = self.digits().filter(|&it| self.starts_with_year() && text.len() < it)
        {
            return Err(self.misread(text, &format!("it needs {digits} digits")));
        }
        let iso = self.read(text, pivot)?;
        if self.has_any("YF") && iso.starts_with('0') && !text.contains(&iso[..4]) {
            return Err(self.misread(text, "its year needs four digits, or %y in the pattern"));
        }
        Ok(iso)
    }

    fn starts_with_year(self) -> bool {
        self.0.starts_with("%Y")
    }

    fn misread(self, text: &str, why: &str) -> String {
        format!("{:?} is no date or time of the form {}: {why}", start_of(text), self.0)
    }

    fn parse(self, text: &str, pivot: Pivot) -> Result<String, String> {
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        // A date that was kept in a number has lost its leading zeros: 10105 is 01-01-05.
        let digits = self.digits().filter(|_| is_number && !self.starts_with_year()).unwrap_or(0);
        let text = "0".repeat(digits.saturating_sub(text.len())) + text;
        let assemble = |mut fields: BrokenDownTime| {
            if self.needs_pivot() {
                fields.set_year(fields.year().map(|year| pivot.year(year % 100)))?;
            }
            Ok(match self.natural_type() {
                Type::Time(_) => fields.to_time()?.to_string(),
                _ if fields.offset().is_none() && fields.iana_time_zone().is_some() => {
                    Offset::UTC.to_datetime(fields.to_zoned()?.timestamp()).to_string()
                }
                Type::TimestampTz(_) => Offset::UTC.to_datetime(fields.to_timestamp()?).to_string(),
                _ => fields.to_datetime()?.to_string(),
            })
        };
        strtime::parse(self.0, &text).and_then(assemble).map_err(|error| error.to_string())
    }

    /// Spells a date, a time or a timestamp, which is given in ISO 8601.
    pub fn write(self, text: &str) -> Result<String, String> {
        let unfit =
            |why: String| format!("{:?} cannot be written as {}: {why}", start_of(text), self.0);
        let fields = if let Ok(time) = Type::Time(FINEST).canonical(text) {
            to_nanoseconds(&time).parse::<civil::Time>().map(BrokenDownTime::from)
        } else {
            let ty = Type::TimestampTz(FINEST);
            let instant = ty.canonical(text).map_err(|it| it.explain(text, Type::Timestamp(6)))?;
            let utc =
                instant.strip_suffix("+00").ok_or_else(|| unfit("it is out of range".into()))?;
            let zoned =
                to_nanoseconds(utc).parse().and_then(|it: DateTime| it.to_zoned(TimeZone::UTC));
            zoned.map(|zoned| BrokenDownTime::from(&zoned))
        };
        fields.and_then(|fields| fields.to_string(self.0)).map_err(|it| unfit(it.to_string()))
    }

    pub fn check_writable(self) -> Result<(), String> {
        match self.write(EXAMPLE) {
            Ok(_) if self.directives().next().is_some() => Ok(()),
            _ => Err(format!("{:?} is not a pattern of dates or times", self.0)),
        }
    }

    /// Fails for a pattern that can read no value, which would otherwise make them all NULL.
    pub fn check_readable(self) -> Result<(), String> {
        self.check_writable()?;
        let example = self.write(EXAMPLE)?;
        let read = self.parse(&example, Pivot(69));
        read.map(drop).map_err(|why| format!("no date or time can be read by {}: {why}", self.0))
    }
}

/// Cuts a time's fraction to what the date library holds.
fn to_nanoseconds(time: &str) -> &str {
    time.find('.').and_then(|point| time.get(..point + 10)).unwrap_or(time)
}

fn start_of(text: &str) -> &str {
    text.char_indices().nth(60).map_or(text, |(end, _)| &text[..end])
}
