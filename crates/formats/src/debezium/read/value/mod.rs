//! One JSON value as the text of a cell.

mod bits;
mod geometry;
mod temporal;
mod vector;

use std::borrow::Cow;

use afterimage_model::{Misfit, NativeType, Type, in_hex};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde::Deserialize;

use super::connector::Connector;
use crate::debezium::calendar::{self, Unit};
use crate::debezium::decimal;
use crate::json;
use crate::schema::POSTGRES;

/// PostgreSQL's own limit.
const MOST_DIMENSIONS: usize = 6;

/// A column's type, and how its values are encoded.
#[derive(Clone, Debug, PartialEq)]
pub struct Encoding {
    pub ty: Type,
    pub native: Option<NativeType>,
    pub spelling: Spelling,
}

/// What a JSON number or string stands for. An object is known by its members.
#[derive(Clone, Debug, PartialEq)]
pub enum Spelling {
    Plain,
    /// A number, which is checked as one, since base64 might be mistaken for it.
    Number,
    /// Any JSON, kept as its text.
    Json,
    Base64,
    /// With its scale, if that is known.
    Unscaled(Option<i32>),
    /// MySQL's `BIGINT UNSIGNED` in a signed integer, or as a decimal in base64.
    Unsigned,
    Days,
    Time(Unit),
    Timestamp(Unit),
    /// A count, or ISO 8601.
    Interval(Unit),
    ZonedTime,
    /// PostgreSQL's bits, with their number if that is fixed.
    BitString(Option<usize>),
    /// MySQL's bits, which are a number.
    BitNumber,
    Hstore,
    Vector,
    Array(Box<Encoding>),
}

#[derive(Clone, Copy)]
pub struct Context {
    pub connector: Connector,
    /// The most bytes that the text may take. A short value can stand for a very long one.
    pub room: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VariableDecimal {
    scale: i32,
    value: String,
}

impl Encoding {
    pub const UNTYPED: Self = Self::new(Type::Untyped, Spelling::Plain);

    pub const fn new(ty: Type, spelling: Spelling) -> Self {
        Self { ty, native: None, spelling }
    }

    /// A type that only PostgreSQL has.
    pub fn postgres(name: impl Into<String>, spelling: Spelling) -> Self {
        Self { ty: Type::Other, native: Some(NativeType::new(POSTGRES, name)), spelling }
    }

    /// The text of `json`, which is not null.
    pub fn read<'a>(&self, json: &'a str, context: Context) -> Result<Cow<'a, str>, Misfit> {
        let text = match (json.as_bytes().first(), &self.spelling) {
            (Some(b'"'), Spelling::BitString(Some(length))) if *length > context.room => {
                return Err(Misfit::TooLong);
            }
            (Some(b'"'), _) => json::string(json).and_then(|text| self.string(text, context)),
            (_, Spelling::Json) => Some(json.into()),
            (Some(b'['), Spelling::Vector) => vector::dense(json).map(Cow::Owned),
            (Some(b'['), spelling) => {
                let item = if let Spelling::Array(item) = spelling { item } else { self };
                let mut text = String::new();
                item.push_array(&mut text, json, MOST_DIMENSIONS, context)?;
                Some(text.into())
            }
            (Some(b'{'), _) => self.object(json, context),
            _ => self.bare(json),
        };
        match text.ok_or(Misfit::Malformed)? {
            text if text.len() > context.room => Err(Misfit::TooLong),
            text => Ok(text),
        }
    }

    /// A number or a boolean.
    fn bare<'a>(&self, json: &'a str) -> Option<Cow<'a, str>> {
        // Oracle's connector has sent durations as floats.
        let rounded =
            || json.parse::<f64>().ok().filter(|it| it.abs() < 9e18).map(|it| it.round() as i64);
        Some(match self.spelling {
            Spelling::Days => calendar::date_from(json.parse().ok()?)?.into(),
            Spelling::Time(unit) => calendar::time_from(json.parse().ok()?, unit).into(),
            Spelling::Interval(unit) => {
                calendar::time_from(json.parse().ok().or_else(rounded)?, unit).into()
            }
            Spelling::Timestamp(unit) => calendar::timestamp_from(json.parse().ok()?, unit)?.into(),
            Spelling::Unsigned => match json.parse::<i64>() {
                Ok(number) => number.cast_unsigned().to_string().into(),
                Err(_) => json.into(),
            },
            Spelling::BitString(_) | Spelling::BitNumber if json == "true" => "1".into(),
            Spelling::BitString(_) | Spelling::BitNumber if json == "false" => "0".into(),
            _ => json.into(),
        })
    }

    fn string<'a>(&self, text: Cow<'a, str>, context: Context) -> Option<Cow<'a, str>> {
        Some(match (&self.spelling, self.ty, &*text) {
            (Spelling::Base64, ..) => in_hex(&bytes(&text)?).into(),
            (Spelling::Unscaled(scale), ..) => decimal::from_unscaled(&text, (*scale)?)?.into(),
            // Base64 that starts with a digit would be a negative number.
            (Spelling::Unsigned, ..) if !text.starts_with(|it: char| it.is_ascii_digit()) => {
                decimal::from_unscaled(&text, 0)?.into()
            }
            (Spelling::Number, _, "POSITIVE_INFINITY") => "Infinity".into(),
            (Spelling::Number, _, "NEGATIVE_INFINITY") => "-Infinity".into(),
            (Spelling::Number, _, "NAN") => "NaN".into(),
            (Spelling::Number, ..) => {
                Type::Decimal(None).canonical(&text).is_ok().then_some(text)?
            }
            (Spelling::BitString(_), ..)
                if context.connector == Connector::Unknown && bits::are_digits(&text) =>
            {
                text
            }
            (Spelling::BitString(length), ..) => bits::string(&bytes(&text)?, *length)?.into(),
            (Spelling::BitNumber, ..) => bits::number(&bytes(&text)?)?.to_string().into(),
            (Spelling::Interval(_), ..) => temporal::interval(&text).map_or(text, Cow::Owned),
            (Spelling::ZonedTime, _, clock) if clock.ends_with('Z') => {
                clock.replace('Z', "+00").into()
            }
            (Spelling::Hstore, ..) => hstore(&text).map_or(text, Cow::Owned),
            (_, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_), _) => {
                calendar::from_iso(text)
            }
            (_, Type::Time(_), clock) if clock.ends_with('Z') => {
                clock.trim_end_matches('Z').to_owned().into()
            }
            _ => text,
        })
    }

    /// One of Debezium's structs, or else any object as its JSON.
    fn object<'a>(&self, json: &'a str, context: Context) -> Option<Cow<'a, str>> {
        if self.spelling == Spelling::Hstore {
            return hstore(json).map(Cow::Owned);
        }
        if let Ok(VariableDecimal { scale, value }) = serde_json::from_str(json) {
            return decimal::from_unscaled(&value, scale).map(Cow::Owned);
        }
        let text = temporal::structured(json, self.ty)
            .or_else(|| geometry::read(json, context.connector))
            .or_else(|| vector::sparse(json));
        Some(text.map_or(json.into(), Cow::Owned))
    }

    /// Appends an array of such items, as PostgreSQL writes one.
    fn push_array(
        &self,
        out: &mut String,
        json: &str,
        dimensions: usize,
        context: Context,
    ) -> Result<(), Misfit> {
        out.push('{');
        let (start, mut outcome) = (out.len(), Ok(()));
        let read = json::try_each_item(json, |item| {
            out.push_str(if out.len() > start { "," } else { "" });
            outcome = self.push_item(out, item, dimensions, context);
            outcome.ok()
        });
        out.push('}');
        outcome.and(read.ok_or(Misfit::Malformed))
    }

    fn push_item(
        &self,
        out: &mut String,
        json: &str,
        dimensions: usize,
        context: Context,
    ) -> Result<(), Misfit> {
        let room = context.room.checked_sub(out.len()).ok_or(Misfit::TooLong)?;
        if json == "null" {
            out.push_str("NULL");
            return Ok(());
        } else if json.starts_with('[') && self.spelling != Spelling::Vector {
            let item = if let Spelling::Array(item) = &self.spelling { item } else { self };
            let dimensions = dimensions.checked_sub(1).ok_or(Misfit::Malformed)?;
            return item.push_array(out, json, dimensions, context);
        }
        let text = self.read(json, Context { room, ..context })?;
        let text = match self.ty {
            Type::Binary if !text.starts_with('\\') => format!("\\x{text}").into(),
            Type::Timestamp(_) => Type::Timestamp(9).canonical(&text)?,
            Type::TimestampTz(_) => Type::TimestampTz(9).canonical(&text)?,
            _ => Cow::Borrowed(&*text),
        };
        let is_special = |c: char| c.is_ascii_whitespace() || "{},\"\\\u{b}".contains(c);
        if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special) {
            push_quoted(out, &text);
        } else {
            out.push_str(&text);
        }
        Ok(())
    }
}

/// The two alphabets of base64 share no digit that differs in value.
fn bytes(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64).or_else(|_| BASE64_URL_SAFE.decode(base64)).ok()
}

/// A JSON object of strings, as PostgreSQL writes an `hstore`.
fn hstore(json: &str) -> Option<String> {
    let mut text = String::new();
    json::try_each_member(json, |key, value| {
        text.push_str(if text.is_empty() { "" } else { ", " });
        push_quoted(&mut text, key);
        text.push_str("=>");
        match value {
            "null" => text.push_str("NULL"),
            value => push_quoted(&mut text, &json::string(value)?),
        }
        Some(())
    })?;
    Some(text)
}

fn push_quoted(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        out.extend(matches!(character, '"' | '\\').then_some('\\'));
        out.push(character);
    }
    out.push('"');
}

/// A float as PostgreSQL prints it.
fn float(number: f64) -> String {
    if number == 0.0 || (1e-4..1e15).contains(&number.abs()) {
        return number.to_string();
    }
    let text = format!("{number:e}");
    match text
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text.replace("inf", "Infinity"),
    }
}
