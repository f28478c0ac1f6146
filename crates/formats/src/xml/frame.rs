//! Finds where one XML document ends and the next begins.

use std::ops::Range;

use memchr::{memchr, memchr_iter};

use super::markup::{BYTE_ORDER_MARK, COMMENT, Section, StartTag};
use super::markup::{end_tag, ends_name, padding, starts_name};

/// The first document in `text`, or `None` until more has been read.
///
/// A document that was cut short ends where the next one starts: at a declaration, at another
/// root of the same name, or at one of the `envelopes`, which are never inside another element.
pub fn frame(text: &[u8], envelopes: &[&str]) -> Option<Range<usize>> {
    let start = padding(text);
    let rest = &text[start..];
    let comment = COMMENT.opening.as_bytes();
    let length = match rest {
        _ if BYTE_ORDER_MARK.starts_with(rest) => return None,
        _ if comment.starts_with(rest) || rest.starts_with(comment) => return None,
        [b'<', next, ..] if starts_name(*next) || *next == b'?' => document(rest, envelopes)?,
        _ => memchr(b'\n', rest)?,
    };
    Some(start..start + length)
}

fn document(text: &[u8], envelopes: &[&str]) -> Option<usize> {
    let (root, mut position) = match StartTag::at(text) {
        StartTag::Whole { length, closes_itself: true, .. } => return Some(length),
        StartTag::Whole { name_length, length, .. } => (&text[1..=name_length], length),
        StartTag::Interrupted(length) => return Some(length),
        StartTag::Unfinished => return None,
    };
    let starts_another = |text: &[u8]| {
        opens(text, root)
            || opens(text, b"?xml")
            || envelopes.iter().any(|name| opens(text, name.as_bytes()))
    };
    loop {
        position += memchr(b'<', &text[position..])?;
        let rest = &text[position..];
        if let Some(length) = end_tag(rest, root) {
            return Some(position + length);
        } else if starts_another(rest) {
            return Some(position);
        } else if let Some(section) = Section::at(rest) {
            // The document may have been cut short inside this comment or CDATA. That is assumed
            // only if a line in it starts like another document.
            let length = section.length(rest);
            let mut lines = memchr_iter(b'\n', &rest[..length.unwrap_or(rest.len())]);
            if let Some(cut) = lines.find(|&end| starts_another(&rest[end + 1..])) {
                return Some(position + cut);
            }
            position += length?;
        } else {
            position += 1;
        }
    }
}

#[inline]
fn opens(text: &[u8], name: &[u8]) -> bool {
    text.get(1) == name.first()
        && text.get(1 + name.len()).is_some_and(|&byte| ends_name(byte))
        && text[0] == b'<'
        && text[1..].starts_with(name)
}
