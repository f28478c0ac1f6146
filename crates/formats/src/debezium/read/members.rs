//! The members of a JSON object, in order, with each value still as its text.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

pub fn members(json: &str) -> serde_json::Result<Members<'_>> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let members = parser.deserialize_map(Collector)?;
    parser.end().map(|()| members)
}

/// A JSON string, borrowed if it has no escape.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

struct Collector;

impl<'a> Visitor<'a> for Collector {
    type Value = Members<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Text(name), value)) = object.next_entry::<Text, &RawValue>()? {
            members.push((name, value.get()));
        }
        Ok(members)
    }
}
