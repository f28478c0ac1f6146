//! Writes JSON values straight into a message's buffer.

use std::fmt::Write;

/// Bytes that need escaping, and the first bytes of the longer characters that do.
const SUSPECT: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] =
            matches!(byte as u8, ..b' ' | b'"' | b'\\' | b'&' | b'<' | b'>' | 0xC2 | 0xE2 | 0xEF);
        byte += 1;
    }
    table
};

/// Appends a JSON string that can stand, on one line, in an XML element.
///
/// What XML 1.0 cannot carry is escaped in the JSON, where every character can be.
#[inline]
pub fn push_string_in_xml(out: &mut String, text: &str) {
    out.push('"');
    let mut rest = text;
    while let Some(suspect) = rest.bytes().position(|byte| SUSPECT[usize::from(byte)]) {
        out.push_str(&rest[..suspect]);
        let mut characters = rest[suspect..].chars();
        if let Some(character) = characters.next() {
            push_escaped(out, character);
        }
        rest = characters.as_str();
    }
    out.push_str(rest);
    out.push('"');
}

/// Appends a JSON string that stands on one line.
#[inline]
pub fn push_string(out: &mut String, text: &str) {
    out.push('"');
    if text.bytes().any(|byte| SUSPECT[usize::from(byte)]) {
        text.chars().for_each(|character| match character {
            '&' | '<' | '>' => out.push(character),
            _ => push_escaped(out, character),
        });
    } else {
        out.push_str(text);
    }
    out.push('"');
}

/// As [`push_string_in_xml`], for characters that are in no string yet.
pub fn push_characters_in_xml(out: &mut String, characters: impl Iterator<Item = char>) {
    out.push('"');
    characters.for_each(|character| push_escaped(out, character));
    out.push('"');
}

fn push_escaped(out: &mut String, character: char) {
    match character {
        '"' => out.push_str("\\\""),
        '\\' => out.push_str("\\\\"),
        '\u{8}' => out.push_str("\\b"),
        '\t' => out.push_str("\\t"),
        '\n' => out.push_str("\\n"),
        '\u{c}' => out.push_str("\\f"),
        '\r' => out.push_str("\\r"),
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        // Some tools end a line at U+0085, U+2028 and U+2029.
        ..' ' | '\u{85}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => {
            let _ = write!(out, "\\u{:04x}", u32::from(character));
        }
        _ => out.push(character),
    }
}

/// Whether a numeric cell can go without quotes. `NaN` and the infinities cannot.
#[inline]
pub fn is_number(cell: &str) -> bool {
    cell.as_bytes().last().is_some_and(u8::is_ascii_digit)
}
