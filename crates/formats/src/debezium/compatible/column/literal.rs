//! Takes apart the text that PostgreSQL prints for arrays, `hstore` and intervals.

use std::borrow::Cow;

pub enum Element<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A row of an array that has several dimensions.
    Nested,
}

pub struct Array<'a> {
    pub elements: Vec<Element<'a>>,
    /// Whether its subscripts start elsewhere than at 1.
    pub has_bounds: bool,
}

/// PostGIS parts the elements of its arrays with colons.
pub fn array(text: &str, delimiter: char) -> Option<Array<'_>> {
    let start = text.find('{')?;
    let (mut rest, mut elements) = (text[start + 1..].strip_suffix('}')?, Vec::new());
    while !rest.is_empty() {
        let element;
        (element, rest) = match rest.as_bytes()[0] {
            b'"' => quoted(rest).map(|(text, rest)| (Element::Text(text), rest))?,
            b'{' => (Element::Nested, after_nested(rest)?),
            _ => match rest.split_at(rest.find(delimiter).unwrap_or(rest.len())) {
                ("NULL", rest) => (Element::Null, rest),
                (text, rest) => (Element::Text(text.into()), rest),
            },
        };
        elements.push(element);
        rest = if rest.is_empty() { rest } else { rest.strip_prefix(delimiter)? };
    }
    Some(Array { elements, has_bounds: start > 0 })
}

fn after_nested(mut rest: &str) -> Option<&str> {
    let mut depth = 0_usize;
    loop {
        rest = &rest[rest.find(['{', '}', '"'])?..];
        (depth, rest) = match rest.as_bytes()[0] {
            b'"' => (depth, quoted(rest)?.1),
            b'{' => (depth + 1, &rest[1..]),
            _ => (depth.checked_sub(1)?, &rest[1..]),
        };
        if depth == 0 {
            return Some(rest);
        }
    }
}

/// The string in double quotes that `text` starts with, and what follows it.
fn quoted(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let (mut rest, mut unescaped) = (text.strip_prefix('"')?, String::new());
    loop {
        let (plain, special) = rest.split_at(rest.find(['"', '\\'])?);
        if let Some(rest) = special.strip_prefix('"') {
            let content =
                if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() };
            return Some((content, rest));
        }
        let mut characters = special[1..].chars();
        unescaped.push_str(plain);
        unescaped.push(characters.next()?);
        rest = characters.as_str();
    }
}

pub fn hstore(mut rest: &str) -> Option<Vec<(String, Option<Cow<'_, str>>)>> {
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (key, after_key) = quoted(rest)?;
        let after_arrow = after_key.strip_prefix("=>")?;
        let (value, after_value) = match after_arrow.strip_prefix("NULL") {
            Some(rest) => (None, rest),
            None => quoted(after_arrow).map(|(value, rest)| (Some(value), rest))?,
        };
        entries.push((key.into_owned(), value));
        rest = after_value.trim_start_matches([',', ' ']);
    }
    Some(entries)
}

#[derive(Default)]
pub struct Interval<'a> {
    pub years: i64,
    pub months: i64,
    pub days: i64,
    /// Such as `-100:00:01.5`, or empty.
    pub clock: &'a str,
}

/// From the style `postgres`: `1 year 2 mons -3 days +04:05:06.78`.
pub fn interval(text: &str) -> Option<Interval<'_>> {
    let (mut interval, mut words) = (Interval::default(), text.split(' '));
    while let Some(word) = words.next() {
        if word.contains(':') {
            interval.clock = word.trim_start_matches('+');
            continue;
        }
        *match words.next()?.trim_end_matches('s') {
            "year" => &mut interval.years,
            "mon" => &mut interval.months,
            "day" => &mut interval.days,
            _ => return None,
        } = word.parse::<i32>().ok()?.into();
    }
    Some(interval)
}
