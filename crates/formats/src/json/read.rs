//! Reads the members of a JSON object, borrowing every name and value that has no escape in it.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::de::{Read, SliceRead, StrRead};
use serde_json::value::RawValue;

use crate::input::limits::MAX_COLUMNS;
use crate::names::excerpt;

/// The members of an object in their order, each with its value as it was written.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// A JSON string, borrowed if it has no escape.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub fn members(json: &str) -> serde_json::Result<Members<'_>> {
    collect_members(StrRead::new(json))
}

/// As [`members`], for input that is not yet known to be UTF-8.
pub fn members_of_bytes(json: &[u8]) -> serde_json::Result<Members<'_>> {
    collect_members(SliceRead::new(json))
}

fn collect_members<'a>(json: impl Read<'a>) -> serde_json::Result<Members<'a>> {
    let mut members = Vec::with_capacity(16);
    visit_members(json, |name, value| {
        if members.len() == MAX_COLUMNS {
            return Err(format!("it has more than {MAX_COLUMNS} members, the limit on columns"));
        }
        members.push((name, value));
        Ok(())
    })?;
    Ok(members)
}

/// Calls `visit` with each member of a flat object. The value is `None` for null, and a number or
/// boolean is as it was written. An error from `visit` ends the reading, and gains its place.
pub fn for_each_member<'a>(
    json: &'a str,
    mut visit: impl FnMut(&str, Option<Cow<'a, str>>) -> Result<(), String>,
) -> serde_json::Result<()> {
    visit_members(StrRead::new(json), |name, value| {
        visit(&name, scalar(value).map_err(|reason| format!("member {} {reason}", excerpt(&name)))?)
    })
}

/// Calls `visit` with each member of an object of any size, as it was written. `None` if the
/// object is malformed or `visit` gives up.
pub fn try_each_member<'a>(
    json: &'a str,
    mut visit: impl FnMut(&str, &'a str) -> Option<()>,
) -> Option<()> {
    visit_members(StrRead::new(json), |name, value| visit(&name, value).ok_or_else(String::new))
        .ok()
}

/// As [`try_each_member`], for the items of an array.
pub fn try_each_item<'a>(json: &'a str, visit: impl FnMut(&'a str) -> Option<()>) -> Option<()> {
    serde_json::Deserializer::from_str(json).deserialize_seq(ItemVisitor(visit)).ok()
}

struct ItemVisitor<F>(F);

impl<'a, F: FnMut(&'a str) -> Option<()>> Visitor<'a> for ItemVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<S: SeqAccess<'a>>(mut self, mut items: S) -> Result<(), S::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0(item.get()).ok_or_else(|| de::Error::custom("an item is refused"))?;
        }
        Ok(())
    }
}

/// The content of a JSON string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    json.starts_with('"').then(|| scalar(json).ok()?)?
}

fn visit_members<'a>(
    json: impl Read<'a>,
    visit: impl FnMut(Cow<'a, str>, &'a str) -> Result<(), String>,
) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::new(json);
    parser.deserialize_map(MemberVisitor(visit))?;
    parser.end()
}

struct MemberVisitor<F>(F);

impl<'a, F: FnMut(Cow<'a, str>, &'a str) -> Result<(), String>> Visitor<'a> for MemberVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut members: M) -> Result<(), M::Error> {
        while let Some((Text(name), value)) = members.next_entry::<Text, &RawValue>()? {
            self.0(name, value.get()).map_err(de::Error::custom)?;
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

/// Escapes the NULs and other controls that a producer left raw, which JSON forbids.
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
