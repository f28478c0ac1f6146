//! Reads a flat JSON object, borrowing every name and value that has no escape in it.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::names::excerpt;

/// Calls `visit` with each member's name and value: `None` for null, and a number or boolean as
/// it was written. An error from `visit` ends the reading, and gains its place in `json`.
pub fn for_each_member<'a>(
    json: &'a str,
    visit: impl FnMut(&str, Option<Cow<'a, str>>) -> Result<(), String>,
) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_map(Members(visit))?;
    parser.end()
}

struct Members<F>(F);

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a, F: FnMut(&str, Option<Cow<'a, str>>) -> Result<(), String>> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut members: M) -> Result<(), M::Error> {
        while let Some((Name(name), value)) = members.next_entry::<Name, &RawValue>()? {
            scalar(value.get())
                .map_err(|fault| format!("member {} {fault}", excerpt(&name)))
                .and_then(|value| self.0(&name, value))
                .map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

fn scalar(json: &str) -> Result<Option<Cow<'_, str>>, &'static str> {
    match json.as_bytes() {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Ok(Some(json[1..=text.len()].into())),
        [b'"', ..] => match serde_json::from_str::<String>(json) {
            Ok(text) => Ok(Some(text.into())),
            Err(_) => Err("holds half of a surrogate pair"),
        },
        [b'{' | b'[', ..] => Err("holds a nested object or array"),
        b"null" => Ok(None),
        _ => Ok(Some(json.into())),
    }
}

/// Escapes the NULs and other controls that a careless producer left raw, which JSON forbids.
pub fn escape_raw_controls(json: Cow<'_, str>) -> Cow<'_, str> {
    // With no early exit, the compiler tests many bytes at a time.
    if !json.bytes().fold(false, |found, byte| found | (byte < b' ')) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    let mut after_backslash = false;
    for character in json.chars() {
        if character < ' ' && !matches!(character, '\t' | '\n' | '\r') && !after_backslash {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
        after_backslash = character == '\\' && !after_backslash;
    }
    escaped.into()
}
