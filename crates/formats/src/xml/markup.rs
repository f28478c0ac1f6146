//! Measures the pieces of markup that both framing and reading must step over.

use memchr::{memchr, memmem};

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A stretch of text in which `<` and `&` mean nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Section {
    pub opening: &'static str,
    pub closing: &'static str,
}

pub const COMMENT: Section = Section { opening: "<!--", closing: "-->" };
pub const CDATA: Section = Section { opening: "<![CDATA[", closing: "]]>" };

impl Section {
    /// The section that `text` starts with.
    #[inline]
    pub fn at(text: &[u8]) -> Option<Self> {
        [COMMENT, CDATA].into_iter().find(|section| text.starts_with(section.opening.as_bytes()))
    }

    /// Its length at the start of `text`, unless it is still open where `text` ends.
    pub fn length(self, text: &[u8]) -> Option<usize> {
        let inside = memmem::find(&text[self.opening.len()..], self.closing.as_bytes())?;
        Some(self.opening.len() + inside + self.closing.len())
    }
}

/// How much of the start of `text` is white space, byte-order marks, declarations and comments.
#[inline]
pub fn padding(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        let rest = &text[length..];
        let piece = match rest {
            [b' ' | b'\t' | b'\r' | b'\n', ..] => Some(1),
            [b'<', b'!', b'-', b'-', ..] => COMMENT.length(rest),
            [b'<', b'?', ..] => declaration(rest),
            _ => rest.starts_with(BYTE_ORDER_MARK).then_some(BYTE_ORDER_MARK.len()),
        };
        match piece {
            Some(piece) => length += piece,
            None => return length,
        }
    }
}

/// The encoding of the last XML declaration in `padding`, if it has a declaration. That is UTF-8 if
/// the declaration names none, or if a byte-order mark comes just before it.
pub fn declared_encoding(padding: &[u8]) -> Option<&[u8]> {
    let (before, declaration) = padding.split_at(memmem::rfind(padding, b"<?xml ")?);
    let declaration = &declaration[..memmem::find(declaration, b"?>")?];
    let mut pieces = declaration.split(|byte| matches!(byte, b'"' | b'\''));
    let label = pieces.find(|piece| memmem::find(piece, b"encoding").is_some()).and(pieces.next());
    Some(label.filter(|_| !before.ends_with(BYTE_ORDER_MARK)).unwrap_or(b"UTF-8"))
}

/// The length of a declaration. The search for its end stops at the next tag, so that one that was
/// cut short does not swallow the document after it.
fn declaration(text: &[u8]) -> Option<usize> {
    let next_tag = memchr(b'<', &text[1..]).map_or(text.len(), |offset| offset + 1);
    Some(memmem::find(&text[..next_tag], b"?>")? + "?>".len())
}

pub enum StartTag {
    Whole {
        name_length: usize,
        length: usize,
        closes_itself: bool,
    },
    /// Another `<` came, at this offset, before the tag's `>`.
    Interrupted(usize),
    Unfinished,
}

impl StartTag {
    /// Measures the tag whose `<` starts `text`.
    #[inline]
    pub fn at(text: &[u8]) -> Self {
        let Some(name_length) = text[1..].iter().position(|&byte| ends_name(byte)) else {
            return Self::Unfinished;
        };
        let mut quote = None;
        for (offset, &byte) in text.iter().enumerate().skip(1 + name_length) {
            match (byte, quote) {
                (b'<', _) => return Self::Interrupted(offset),
                (b'>', None) => {
                    let closes_itself = text[offset - 1] == b'/';
                    return Self::Whole { name_length, length: offset + 1, closes_itself };
                }
                (b'"' | b'\'', None) => quote = Some(byte),
                _ if quote == Some(byte) => quote = None,
                _ => {}
            }
        }
        Self::Unfinished
    }
}

/// The length of `</name>`, if `text` starts with it.
#[inline]
pub fn end_tag(text: &[u8], name: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(b"</")?.strip_prefix(name)?;
    Some(text.len() - rest.trim_ascii_start().strip_prefix(b">")?.len())
}

#[inline]
pub fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

#[inline]
pub fn ends_name(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b'/' | b'<' | b'>')
}
