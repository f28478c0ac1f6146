//! The functions that are null when any argument is.

use std::borrow::Cow;

use afterimage_formats::sqdata::header::{parse_store_clock, store_clock};
use afterimage_model::{Type, from_hex, in_hex};
use hmac::{Hmac, KeyInit, Mac};
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use sha2::Sha256;

use super::cast::date_of;
use super::dates::{FINEST, Pattern, Pivot};
use super::{like, number};

pub type Outcome<'a> = Result<Cow<'a, str>, String>;

pub struct Function {
    pub name: &'static str,
    /// Up to three. `ANY` takes a value as it is spelled.
    pub parameters: &'static [Type],
    /// For the last parameters.
    pub defaults: &'static [&'static str],
    pub returns: Type,
    pub run: for<'a> fn(&'a str, &str, &str) -> Outcome<'a>,
}

pub const ANY: Type = Type::Untyped;
pub const TEXT: Type = Type::Text(None);
pub const NUMBER: Type = Type::Decimal(None);
const COUNT: Type = Type::Integer;
const LONGEST_PADDING: usize = 1 << 20;

const fn function(
    name: &'static str,
    parameters: &'static [Type],
    defaults: &'static [&'static str],
    returns: Type,
    run: for<'a> fn(&'a str, &str, &str) -> Outcome<'a>,
) -> Function {
    Function { name, parameters, defaults, returns, run }
}

/// A value of a [`Type::Mixed`] column, without the quotes that tell its kind.
pub fn unmixed(cell: &str) -> &str {
    cell.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')).unwrap_or(cell)
}

pub static UNMIX: Function = function("", &[ANY], &[], TEXT, |it, _, _| Ok(unmixed(it).into()));

pub static LIKE: Function = function("LIKE", &[TEXT, ANY, ANY], &[""], Type::Boolean, like::like);

pub static FUNCTIONS: [Function; 22] = [
    function("LEFT", &[ANY, COUNT], &[], TEXT, |it, n, _| Ok(split(it, count(n)?).0.into())),
    function("RIGHT", &[ANY, COUNT], &[], TEXT, |it, n, _| {
        Ok(split(it, it.chars().count().saturating_sub(count(n)?)).1.into())
    }),
    function("SUBSTR", &[ANY, COUNT, COUNT], &["2147483647"], TEXT, |it, start, length| {
        let skipped = count(start)?.checked_sub(1).ok_or("the first position is 1")?;
        Ok(split(split(it, skipped).1, count(length)?).0.into())
    }),
    function("TRIM", &[ANY], &[], TEXT, |it, _, _| Ok(it.trim_matches(' ').into())),
    function("LTRIM", &[ANY], &[], TEXT, |it, _, _| Ok(it.trim_start_matches(' ').into())),
    function("RTRIM", &[ANY], &[], TEXT, |it, _, _| Ok(it.trim_end_matches(' ').into())),
    function("UPPER", &[ANY], &[], TEXT, |it, _, _| Ok(it.to_uppercase().into())),
    function("LOWER", &[ANY], &[], TEXT, |it, _, _| Ok(it.to_lowercase().into())),
    function("LENGTH", &[ANY], &[], COUNT, |it, _, _| Ok(it.chars().count().to_string().into())),
    function("INDEXOF", &[ANY, ANY], &[], COUNT, |it, part, _| {
        Ok(it.find(part).map_or(0, |at| it[..at].chars().count() + 1).to_string().into())
    }),
    function("LPAD", &[ANY, COUNT, ANY], &[" "], TEXT, |it, length, fill| {
        Ok((padding(it, length, fill)? + it).into())
    }),
    function("RPAD", &[ANY, COUNT, ANY], &[" "], TEXT, |it, length, fill| {
        Ok([it, &padding(it, length, fill)?].concat().into())
    }),
    function("TRANSLATE", &[ANY, ANY, ANY], &[], TEXT, |it, from, to| {
        let translate = |character| match from.chars().position(|it| it == character) {
            Some(position) => to.chars().nth(position),
            None => Some(character),
        };
        Ok(it.chars().filter_map(translate).collect())
    }),
    function("C2X", &[ANY], &[], TEXT, |it, _, _| Ok(in_hex(it.as_bytes()).into())),
    function("X2C", &[Type::Binary], &[], TEXT, |it, _, _| {
        let text = from_hex(it).and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(text.ok_or("these bytes are not UTF-8")?.into())
    }),
    function("ABS", &[NUMBER], &[], NUMBER, |it, _, _| Ok(it.trim_start_matches('-').into())),
    function("ROUND", &[NUMBER, COUNT], &["0"], NUMBER, |it, places, _| {
        Ok(number::round(it, places)?.into())
    }),
    // The compiler adds the century's pivot to these two.
    function("TO_DATE", &[TEXT, ANY], &[""], Type::Date, |it, pattern, pivot| {
        Ok(date_of(&to_timestamp(it, pattern, pivot, FINEST)?).into())
    }),
    function("TO_TIMESTAMP", &[TEXT, ANY], &[""], Type::Timestamp(6), |it, pattern, pivot| {
        Ok(to_timestamp(it, pattern, pivot, 6)?.into())
    }),
    function("TO_CHAR", &[ANY, ANY], &[], TEXT, |it, pattern, _| {
        Ok(Pattern(pattern).write(it)?.into())
    }),
    function("STORECLOCK", &[TEXT], &[], Type::Timestamp(6), |it, _, _| {
        let time = parse_store_clock(it).ok_or("a store clock has 16 or 18 hex digits")?;
        Ok(spell_time(time).into())
    }),
    // The compiler adds the key.
    function("HASH", &[ANY], &[], Type::Text(Some(64)), |it, key, _| Ok(hmac_hex(key, it).into())),
];

/// What `STORECLOCK` does with a time.
pub static TO_STORE_CLOCK: Function =
    function("STORECLOCK", &[Type::Timestamp(6)], &[], TEXT, |it, _, _| {
        let time = it.parse().and_then(|time: DateTime| Offset::UTC.to_timestamp(time));
        Ok(store_clock(time.map_err(|_| format!("no store clock shows {it}"))?).into())
    });

fn count(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("{text} is no count of characters"))
}

fn split(text: &str, characters: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at))
}

fn padding(text: &str, length: &str, fill: &str) -> Result<String, String> {
    match count(length)? {
        length @ ..=LONGEST_PADDING => {
            Ok(fill.chars().cycle().take(length.saturating_sub(text.chars().count())).collect())
        }
        _ => Err(format!("it pads to no more than {LONGEST_PADDING} characters")),
    }
}

fn to_timestamp(text: &str, pattern: &str, pivot: &str, digits: u8) -> Result<String, String> {
    let ty = Type::Timestamp(digits);
    let iso = match pattern {
        "" => text.to_owned(),
        _ => Pattern(pattern).read(text, Pivot::parse(pivot).ok_or("the century has no pivot")?)?,
    };
    Ok(ty.canonical(&iso).map_err(|misfit| misfit.explain(text, ty))?.into_owned())
}

/// As a cell of a timestamp, in UTC.
pub fn spell_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S%.f").to_string()
}

pub fn hmac_hex(key: &str, text: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes any key");
    in_hex(&mac.chain_update(text).finalize().into_bytes()).to_ascii_lowercase()
}
