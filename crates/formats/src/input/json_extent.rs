//! Measures JSON by its brackets and quotes, without parsing it.

use afterimage_model::Error;
use memchr::memchr3;

pub enum Extent {
    Whole(usize),
    /// Another message starts after this many bytes, or the input ends there.
    CutShort(usize),
}

/// Measures the object or array that starts `text`. `None` until more has been read.
pub fn measure(text: &[u8], has_ended: bool) -> Option<Extent> {
    let (mut position, mut depth, mut previous) = (0, 0_usize, b':');
    // The first `{` that begins a line. If the message proves to be cut short, the next starts
    // there.
    let mut next_message = None;
    while let Some(&byte) = text.get(position) {
        match byte {
            b'"' => match string_length(&text[position..]) {
                Ok(length) => position += length - 1,
                Err(length) if position + length == text.len() => break,
                Err(length) => {
                    return Some(Extent::CutShort(next_message.unwrap_or(position + length)));
                }
            },
            b'{' if !matches!(previous, b':' | b',' | b'[') => {
                return Some(Extent::CutShort(next_message.unwrap_or(position)));
            }
            b'{' | b'[' => {
                if byte == b'{' && text[..position].ends_with(b"\n") {
                    next_message.get_or_insert(position);
                }
                depth += 1;
            }
            b'}' | b']' if depth <= 1 => return Some(Extent::Whole(position + 1)),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
        position += 1;
    }
    has_ended.then(|| Extent::CutShort(next_message.unwrap_or(text.len())))
}

pub fn is_whole(text: &[u8]) -> bool {
    matches!(measure(text, true), Some(Extent::Whole(_)))
}

pub fn depth(text: &[u8]) -> usize {
    let (mut position, mut depth, mut deepest) = (0, 0_usize, 0);
    while let Some(byte) = text.get(position) {
        match byte {
            b'"' => position += string_length(&text[position..]).unwrap_or_else(|cut| cut) - 1,
            b'{' | b'[' => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        position += 1;
    }
    deepest
}

/// The length of the string that starts `text`, with both quotes. If the line or the text ends
/// first, the error holds the length up to there.
fn string_length(text: &[u8]) -> Result<usize, usize> {
    let mut position = 1;
    while let Some(offset) = text.get(position..).and_then(|t| memchr3(b'"', b'\\', b'\n', t)) {
        position += offset;
        match text[position..] {
            [b'"', ..] => return Ok(position + 1),
            [b'\\', b'\n', ..] => return Err(position + 1),
            [b'\\', ..] => position += 2,
            _ => return Err(position),
        }
    }
    Err(text.len())
}

pub fn cut_short() -> Error {
    Error::new("the message is cut short, or a quote or bracket in it is unmatched")
        .fix("complete the message, or have its producer send it again; none of it was applied")
}
