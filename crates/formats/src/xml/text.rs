//! An element's text, to and from its escaped form.

use std::borrow::Cow;
use std::fmt::Write;

use afterimage_model::{Error, Result};
use memchr::memchr2;

use super::markup::{CDATA, COMMENT, Section};

/// `text` on one line, in a form that survives a reader which trims white space.
pub fn escape(text: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        match character {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            ' ' if offset > 0 && offset < text.len() - 1 => out.push(' '),
            ' ' | '\t' | '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => {
                let _ = write!(out, "&#{};", u32::from(character));
            }
            ..' ' | '\u{fffe}' | '\u{ffff}' => {
                let code = u32::from(character);
                return Err(Error::rejected(format!(
                    "XML cannot carry the U+{code:04X} in {text:?}"
                )));
            }
            _ => out.push(character),
        }
    }
    Ok(out)
}

/// The text that an element's content stands for, without the white space around it.
///
/// A `<` or `&` that begins no markup stands for itself.
#[inline]
pub fn unescape(content: &str) -> Cow<'_, str> {
    let content = content.trim_ascii();
    match memchr2(b'<', b'&', content.as_bytes()) {
        None => content.into(),
        Some(_) => resolve_markup(content).into(),
    }
}

/// The text that an attribute's value stands for. A `&` that begins no reference stands for itself.
pub fn resolve_references(mut rest: &str) -> Cow<'_, str> {
    let mut out = Cow::from("");
    while let Some(start) = rest.find('&') {
        let (character, length) = reference(&rest[start..]).unwrap_or(('&', 1));
        out.to_mut().push_str(&rest[..start]);
        out.to_mut().push(character);
        rest = &rest[start + length..];
    }
    out + rest
}

fn resolve_markup(mut rest: &str) -> String {
    let mut out = String::with_capacity(rest.len());
    // White space that was escaped or in CDATA is data, so trimming must not go below this length.
    let mut protected = 0;
    loop {
        let markup = memchr2(b'<', b'&', rest.as_bytes()).unwrap_or(rest.len());
        let plain = &rest[..markup];
        out.push_str(if out.is_empty() { plain.trim_ascii_start() } else { plain });
        rest = &rest[markup..];
        if rest.is_empty() {
            out.truncate(out.trim_ascii_end().len().max(protected));
            return out;
        }
        let section = Section::at(rest.as_bytes());
        let length = match section.zip(section.and_then(|it| it.length(rest.as_bytes()))) {
            Some((COMMENT, length)) => {
                rest = &rest[length..];
                continue;
            }
            Some((_, length)) => {
                out.push_str(&rest[CDATA.opening.len()..length - CDATA.closing.len()]);
                length
            }
            None => {
                let (character, length) = reference(rest).unwrap_or((rest.as_bytes()[0].into(), 1));
                out.push(character);
                length
            }
        };
        protected = out.len();
        rest = &rest[length..];
    }
}

/// The character that the reference at the start of `text` stands for, and the reference's length.
fn reference(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix('&')?;
    let length = rest.bytes().position(|byte| !byte.is_ascii_alphanumeric() && byte != b'#')?;
    let character = match rest[..length].strip_prefix('#') {
        Some(number) => {
            let (digits, radix) = number.strip_prefix('x').map_or((number, 10), |hex| (hex, 16));
            char::from_u32(u32::from_str_radix(digits, radix).ok()?)?
        }
        None => match &rest[..length] {
            "amp" => '&',
            "lt" => '<',
            "gt" => '>',
            "quot" => '"',
            "apos" => '\'',
            _ => return None,
        },
    };
    rest[length..].starts_with(';').then_some((character, length + "&;".len()))
}
