//! One JSON value as the text of a cell.

use std::borrow::Cow;

use afterimage_model::{Column, Type, in_hex};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::debezium::calendar::{self, Unit};
use crate::debezium::decimal;
use crate::json::Text;
use crate::schema::POSTGRES;

/// PostgreSQL's own limit.
const MOST_DIMENSIONS: usize = 6;

/// How a value is encoded in a JSON number or string.
#[derive(Clone, PartialEq)]
pub enum Spelling {
    Plain,
    /// Any JSON, kept as its text.
    Json,
    Base64,
    /// With its scale, if that is known.
    Unscaled(Option<i32>),
    Days,
    Time(Unit),
    Timestamp(Unit),
    Array(Box<Spelling>),
}

/// What to assume about values in a message that has no schema to say how they are encoded.
#[derive(Clone, Copy)]
pub struct Assumptions {
    pub base64_decimals: bool,
    pub base64_bytes: bool,
    /// MySQL's connector counts a time of any precision in microseconds.
    pub micro_times: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VariableDecimal {
    scale: i32,
    value: String,
}

impl Assumptions {
    pub fn spelling(self, column: &Column) -> Spelling {
        match column.ty {
            Type::Binary if self.base64_bytes => Spelling::Base64,
            Type::Decimal(digits) if self.base64_decimals => {
                Spelling::Unscaled(digits.map(|digits| digits.scale.into()))
            }
            Type::Date => Spelling::Days,
            Type::Time(_) if self.micro_times => Spelling::Time(Unit::Micro),
            Type::Time(digits) => Spelling::Time(Unit::holding(digits)),
            Type::Timestamp(digits) => Spelling::Timestamp(Unit::holding(digits)),
            Type::Json => Spelling::Json,
            _ => match column.type_in(POSTGRES) {
                Some("interval") => Spelling::Time(Unit::Micro),
                Some(name) if name.ends_with("[]") => self.array_spelling(name),
                _ => Spelling::Plain,
            },
        }
    }

    /// The spelling of an array's items, from its type's name. Only bytes, dates and decimals are
    /// encoded.
    fn array_spelling(self, name: &str) -> Spelling {
        let scale = name.split([',', ')']).nth(1).and_then(|scale| scale.trim().parse().ok());
        Spelling::Array(Box::new(match name {
            "bytea[]" if self.base64_bytes => Spelling::Base64,
            "date[]" => Spelling::Days,
            _ if name.starts_with("numeric") && self.base64_decimals => Spelling::Unscaled(scale),
            _ => Spelling::Plain,
        }))
    }
}

impl Spelling {
    /// The text of `json`, which is not null, for a column of type `ty`. `None` if it is malformed.
    pub fn read<'a>(&self, json: &'a str, ty: Type) -> Option<Cow<'a, str>> {
        match (json.as_bytes().first()?, self) {
            (b'"', _) => self.string(serde_json::from_str::<Text>(json).ok()?.0, ty),
            (_, Spelling::Json) => Some(json.into()),
            (b'[', Spelling::Array(item)) => item.array(json, MOST_DIMENSIONS).map(Cow::Owned),
            (b'[', _) => self.array(json, MOST_DIMENSIONS).map(Cow::Owned),
            (b'{', _) => match serde_json::from_str(json) {
                Ok(VariableDecimal { scale, value }) => {
                    decimal::from_unscaled(&value, scale).map(Cow::Owned)
                }
                Err(_) => Some(json.into()),
            },
            (_, Spelling::Days) => calendar::date_from(json.parse().ok()?).map(Cow::Owned),
            (_, Spelling::Time(unit)) => {
                Some(calendar::time_from(json.parse().ok()?, *unit).into())
            }
            (_, Spelling::Timestamp(unit)) => {
                calendar::timestamp_from(json.parse().ok()?, *unit).map(Cow::Owned)
            }
            _ => Some(json.into()),
        }
    }

    fn string<'a>(&self, text: Cow<'a, str>, ty: Type) -> Option<Cow<'a, str>> {
        Some(match (self, ty, &*text) {
            (Spelling::Base64, ..) => in_hex(&BASE64_STANDARD.decode(&*text).ok()?).into(),
            (Spelling::Unscaled(scale), ..) => decimal::from_unscaled(&text, (*scale)?)?.into(),
            (_, Type::Decimal(_), "POSITIVE_INFINITY") => "Infinity".into(),
            (_, Type::Decimal(_), "NEGATIVE_INFINITY") => "-Infinity".into(),
            (_, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_), _) => {
                calendar::from_iso(text)
            }
            (_, Type::Time(_), clock) if clock.ends_with('Z') => {
                clock.trim_end_matches('Z').to_owned().into()
            }
            _ => text,
        })
    }

    /// An array of such items, as PostgreSQL writes one.
    fn array(&self, json: &str, dimensions: usize) -> Option<String> {
        let item = |item: &RawValue| match item.get() {
            "null" => Some("NULL".to_owned()),
            json if json.starts_with('[') => self.array(json, dimensions.checked_sub(1)?),
            json => {
                let prefix = if *self == Spelling::Base64 { "\\x" } else { "" };
                Some(array_item([prefix, &self.read(json, Type::Other)?].concat()))
            }
        };
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        let items = items.into_iter().map(item).collect::<Option<Vec<_>>>()?;
        Some(format!("{{{}}}", items.join(",")))
    }
}

fn array_item(text: String) -> String {
    let is_special = |c: char| c.is_ascii_whitespace() || "{},\"\\\u{b}".contains(c);
    if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special) {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        text
    }
}
