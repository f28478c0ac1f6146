//! Conversion to a type that the user states. It takes more spellings than [`Fit`] does, and like
//! it, it never rounds a number or cuts text.

use std::borrow::Cow;

use afterimage_formats::Schemas;
use afterimage_model::Type;

use super::Fit;
use super::dates::FINEST;
use super::order::{is_moment, is_text};
use crate::diagnostic::Checked;
use crate::names::Name;

/// PostgreSQL's limit. Each value is padded to the length.
const LONGEST_CHAR: u32 = 10_485_760;

#[derive(Clone, Copy)]
pub struct Cast {
    from: Type,
    to: Type,
}

impl Cast {
    pub fn new(from: Type, to: Type) -> Self {
        Self { from, to }
    }

    /// The error says why the type cannot hold the value.
    pub fn apply(self, text: &str) -> Result<Cow<'_, str>, String> {
        let fit = Fit::new(self.from, self.to);
        match self.respell(text)? {
            Cow::Borrowed(text) => fit.apply(text),
            Cow::Owned(text) => Ok(fit.apply(&text)?.into_owned().into()),
        }
    }

    fn respell(self, text: &str) -> Result<Cow<'_, str>, String> {
        let bare = text.trim_matches(' ');
        let is_any = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(bare));
        let is_timestamp = || is_moment(self.from) || (is_text(self.from) && in_utc(text).is_ok());
        Ok(match (self.from, self.to) {
            (_, Type::Boolean) if is_any(["y", "yes", "on"]) => "true".into(),
            (_, Type::Boolean) if is_any(["n", "no", "off"]) => "false".into(),
            (Type::Boolean, to) if to.is_number() => {
                let truth =
                    Type::Boolean.canonical(text).map_err(|it| it.explain(text, self.from))?;
                if truth == "true" { "1" } else { "0" }.into()
            }
            (_, to) if to.is_number() => with_leading_sign(bare),
            (_, Type::Date) if is_timestamp() => date_of(&in_utc(text)?).into(),
            (_, Type::Time(_)) if is_timestamp() && text.contains(':') => {
                in_utc(text)?.split([' ', '+']).nth(1).unwrap_or(text).to_owned().into()
            }
            (_, Type::Timestamp(_)) if is_timestamp() => in_utc(text)?,
            (_, Type::Json) => match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                Ok(_) => text.into(),
                Err(error) => return Err(format!("it is not JSON: {error}")),
            },
            _ => text.into(),
        })
    }
}

fn in_utc(text: &str) -> Result<Cow<'_, str>, String> {
    Type::TimestampTz(FINEST).canonical(text).map_err(|it| it.explain(text, Type::Timestamp(6)))
}

/// A timestamp's cell without its time.
pub fn date_of(timestamp: &str) -> String {
    Vec::from_iter(timestamp.split(' ').filter(|part| !part.contains(':'))).join(" ")
}

/// A mainframe often puts the sign last: `125-`.
pub fn with_leading_sign(number: &str) -> Cow<'_, str> {
    match number.strip_suffix(['-', '+']) {
        Some(digits) if !digits.is_empty() => [&number[digits.len()..], digits].concat().into(),
        _ => number.into(),
    }
}

/// The type that a name in SQL stands for, if values can be converted to it.
pub fn stated_type(name: &Name) -> Checked<Type> {
    const FIX: &str = "write a type such as integer, numeric(9,2), varchar(20), date or timestamp";
    let refuse = |why: &str| Err(name.span.error(format!("{} {why}", name.text), FIX));
    match Schemas::type_named(&name.text) {
        None => refuse("is not a type"),
        Some(Type::Other) => refuse("is a type whose values only its database can check"),
        Some(Type::Char(length) | Type::Text(Some(length)))
            if !(1..=LONGEST_CHAR).contains(&length) =>
        {
            refuse(&format!("needs a length from 1 to {LONGEST_CHAR}"))
        }
        Some(Type::Time(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits))
            if digits > FINEST =>
        {
            refuse(&format!("has more than {FINEST} digits in its fraction"))
        }
        Some(ty) => Ok(ty),
    }
}
