//! Measures one record of a file: a message, after any fields that a console consumer printed.

use memchr::memchr2;

use super::json_extent::{self, Extent};
use crate::format::{Content, Format};
use crate::xml;

#[derive(Clone, Copy, Default)]
pub struct Record {
    /// Before this come the fields, each followed by a tab.
    pub body_start: usize,
    pub length: usize,
    /// For XML this is set only at the end of the file. Elsewhere the format's decoder finds the
    /// cut, and can say in which element it is.
    pub is_cut_short: bool,
}

/// `None` until more has been read. `has_keys` says that earlier records had fields.
pub fn measure(text: &[u8], has_ended: bool, has_keys: bool, envelopes: &[&str]) -> Option<Record> {
    let mut body_start = 0;
    loop {
        let field = &text[body_start..];
        let all = has_ended.then_some(field.len());
        let record = |length, is_cut_short| {
            Some(Record { body_start, length: body_start + length, is_cut_short })
        };
        let length = match field {
            [b'<', ..] => {
                return match xml::frame(field, envelopes) {
                    Some(document) => record(document.end, false),
                    None => record(all?, !field.starts_with(b"<!DOCTYPE")),
                };
            }
            [b'{', ..] => match json_extent::measure(field, has_ended)? {
                Extent::Whole(length) => length,
                Extent::CutShort(length) => return record(length, true),
            },
            _ => memchr2(b'\t', b'\n', field).or(all)?,
        };
        // Two messages with a tab between them are not a key and its value.
        let is_message =
            || !has_keys && Format::recognise(Content::Text, field[..length].into()).is_some();
        match field[length..] {
            [] | [b'\t'] if !has_ended => return None,
            [b'\t', next, ..] if !next.is_ascii_whitespace() && !is_message() => {
                body_start += length + 1;
            }
            _ => return record(field[..length].trim_ascii_end().len().max(1), false),
        }
    }
}
