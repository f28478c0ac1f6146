//! A message's value, whatever its syntax.

use std::borrow::Cow;

use afterimage_model::{Error, Result, Type};

use crate::input::limits::check_occurrences;
use crate::json::{self, push_string};
use crate::names::excerpt;

pub type Member<'a> = (Cow<'a, str>, Datum<'a>);

#[derive(Clone, Debug, PartialEq)]
pub enum Datum<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A number or a boolean, as it was written.
    Bare(Cow<'a, str>),
    Object(Vec<Member<'a>>),
    Array(Vec<Datum<'a>>),
    /// In a schema's specimen of a record, it stands for any value of this type.
    Typed(Type),
}

impl<'a> Datum<'a> {
    /// `json` is one value whose depth has been checked.
    pub fn from_json(json: &'a str) -> Result<Self> {
        Self::parse(json, &mut 0)
    }

    fn parse(json: &'a str, occurrences: &mut usize) -> Result<Self> {
        let invalid = |reason: &dyn std::fmt::Display| {
            Error::new(format!("{} is not valid: {reason}", excerpt(json)))
                .fix("correct the message")
        };
        Ok(match json.as_bytes() {
            b"null" => Self::Null,
            [b'"', ..] => Self::Text(
                json::string(json).ok_or_else(|| invalid(&"it holds half of a surrogate pair"))?,
            ),
            [b'{', ..] => {
                let members = json::members(json).map_err(|error| invalid(&error))?.into_iter();
                let parse = |(name, value)| Ok((name, Self::parse(value, occurrences)?));
                Self::Object(members.map(parse).collect::<Result<_>>()?)
            }
            [b'[', ..] => {
                let mut items = Vec::new();
                let whole = json::try_each_item(json, |item| {
                    items.push(item);
                    *occurrences += 1;
                    check_occurrences(*occurrences).ok()
                });
                check_occurrences(*occurrences)?;
                whole.ok_or_else(|| invalid(&"it is no array"))?;
                Self::Array(
                    items
                        .into_iter()
                        .map(|it| Self::parse(it, occurrences))
                        .collect::<Result<_>>()?,
                )
            }
            _ => Self::Bare(json.into()),
        })
    }

    /// An object's members. Anything else has none.
    pub fn members(&self) -> &[Member<'a>] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Object(_) | Self::Array(_))
    }

    /// Whether it is an object that holds another, or an array.
    pub fn is_nested(&self) -> bool {
        self.members().iter().any(|(_, value)| value.is_container())
    }

    /// As a cell holds it: `None` for null, and JSON for an object or an array.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Null | Self::Typed(_) => None,
            Self::Text(text) | Self::Bare(text) => Some(Cow::Borrowed(text)),
            Self::Object(_) | Self::Array(_) => Some(self.to_json().into()),
        }
    }

    pub fn to_json(&self) -> String {
        let mut json = String::new();
        self.push_json(&mut json);
        json
    }

    pub fn push_json(&self, out: &mut String) {
        match self {
            Self::Null | Self::Typed(_) => out.push_str("null"),
            Self::Text(text) => push_string(out, text),
            Self::Bare(text) => out.push_str(text),
            Self::Object(members) => {
                out.push('{');
                for (position, (name, value)) in members.iter().enumerate() {
                    out.push_str(if position > 0 { "," } else { "" });
                    push_string(out, name);
                    out.push(':');
                    value.push_json(out);
                }
                out.push('}');
            }
            Self::Array(items) => {
                out.push('[');
                for (position, item) in items.iter().enumerate() {
                    out.push_str(if position > 0 { "," } else { "" });
                    item.push_json(out);
                }
                out.push(']');
            }
        }
    }

    /// What it is, for an error.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Object(_) => "an object",
            Self::Array(_) => "an array",
            _ => "a single value",
        }
    }
}

pub fn comes_twice(member: &str) -> Error {
    Error::rejected(format!("member {} comes twice", excerpt(member)))
        .fix("have the producer name each member once")
}
