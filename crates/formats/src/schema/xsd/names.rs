//! Any name as an XML name, with the `_x0020_` escapes that SQL/XML and .NET use.

use std::fmt::Write;

const EMPTY: &str = "_x_";

/// For an element's name. Validators disagree about letters past Latin-1, so those are escaped.
pub fn encode_name(name: &str) -> String {
    if name.is_empty() {
        return EMPTY.to_owned();
    }
    encode(name, |offset, character| match character {
        'A'..='Z' | 'a'..='z' | '_' | 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ÿ' => true,
        '0'..='9' | '-' | '.' => offset > 0,
        _ => false,
    })
}

/// For an attribute's value.
pub fn encode_value(text: &str) -> String {
    encode(text, |_, character| {
        !character.is_control() && !matches!(character, '"' | '&' | '<' | '\u{fffe}' | '\u{ffff}')
    })
}

fn encode(text: &str, keeps: impl Fn(usize, char) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        if keeps(offset, character) && !text[offset..].starts_with("_x") {
            out.push(character);
        } else {
            let width = if character > '\u{ffff}' { 8 } else { 4 };
            let _ = write!(out, "_x{:0width$X}_", u32::from(character));
        }
    }
    out
}

pub fn decode(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = if text == EMPTY { "" } else { text };
    while let Some((before, after)) = rest.split_once("_x") {
        out.push_str(before);
        rest = match escaped_character(after) {
            Some((character, rest)) => {
                out.push(character);
                rest
            }
            None => {
                out.push_str("_x");
                after
            }
        };
    }
    out + rest
}

fn escaped_character(text: &str) -> Option<(char, &str)> {
    let (digits, rest) =
        text.split_once('_').filter(|(digits, _)| matches!(digits.len(), 4 | 8))?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
}
