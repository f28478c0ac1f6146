//! Cuts a file of XML or JSON documents into messages.

use std::borrow::Cow;
use std::ops::Range;

use afterimage_model::message::{Framer, Message};
use afterimage_model::{Error, Result};

use super::dump::Dump;
use super::json_extent;
use super::limits::check_size;
use super::record::{self, Record};
use crate::encoding;
use crate::format::{FORMATS, FileFraming, Format};
use crate::xml::{self, BYTE_ORDER_MARK};

pub struct DocumentFramer {
    size_limit: usize,
    envelopes: Vec<&'static str>,
    charset: Charset,
    /// The encoding that the latest XML declaration named.
    declared: Option<Vec<u8>>,
    is_in_array: bool,
    has_keys: bool,
    /// What was found last. `None` for the end of a file that leaves its array open.
    record: Option<Record>,
    dump: Dump,
}

/// What a file's first bytes say of its encoding.
enum Charset {
    Unknown,
    /// UTF-8, or what its declarations say.
    Declared,
    Utf16(encoding_rs::Decoder),
}

impl DocumentFramer {
    pub fn new(size_limit: usize) -> Self {
        let envelope = |format: &Format| match format.framing {
            FileFraming::Documents { envelope } => envelope,
            FileFraming::Container { .. }
            | FileFraming::Records(_)
            | FileFraming::Extract { .. } => None,
        };
        Self {
            size_limit,
            envelopes: FORMATS.iter().filter_map(envelope).collect(),
            charset: Charset::Unknown,
            declared: None,
            is_in_array: false,
            has_keys: false,
            record: None,
            dump: Dump::default(),
        }
    }

    /// Where the next record starts, and whether that is inside an array.
    fn skip_padding(&self, text: &[u8]) -> (usize, bool) {
        let (mut start, mut is_in_array) = (0, self.is_in_array);
        loop {
            start += xml::padding(&text[start..]);
            match (text.get(start), is_in_array) {
                (Some(b'['), false) if !self.has_keys => is_in_array = true,
                (Some(b']'), true) => is_in_array = false,
                (Some(b','), true) => {}
                _ => return (start, is_in_array),
            }
            start += 1;
        }
    }
}

impl Framer for DocumentFramer {
    fn append(&mut self, block: &[u8], text: &mut Vec<u8>) -> Result<()> {
        let has_ended = block.is_empty();
        if let Charset::Utf16(decoder) = &mut self.charset {
            return encoding::convert(decoder, block, has_ended, text);
        }
        text.extend(block);
        if matches!(self.charset, Charset::Unknown)
            && (has_ended || text.len() >= encoding::SIGNATURE_BYTES)
        {
            self.charset = match encoding::utf16(text) {
                Some(utf16) => Charset::Utf16(utf16.new_decoder_with_bom_removal()),
                None => Charset::Declared,
            };
            if let Charset::Utf16(decoder) = &mut self.charset {
                return encoding::convert(decoder, &std::mem::take(text), has_ended, text);
            }
        }
        Ok(())
    }

    fn find(&mut self, text: &[u8], has_ended: bool) -> Result<Option<Range<usize>>> {
        let (start, is_in_array) = self.skip_padding(text);
        let rest = &text[start..];
        if has_ended && rest.is_empty() {
            (self.record, self.is_in_array) = (None, false);
            return Ok(is_in_array.then_some(start..start));
        }
        let may_be_padding = !has_ended && BYTE_ORDER_MARK.starts_with(rest);
        let record = match self.charset {
            Charset::Unknown => None,
            _ if may_be_padding => None,
            _ if is_in_array && rest.starts_with(b"null") => {
                Some(Record { length: "null".len(), ..Record::default() })
            }
            _ => record::measure(rest, has_ended, self.has_keys, &self.envelopes),
        };
        let Some(record) = record else {
            // The two bytes after a message are read only to tell whether it was a key, so they do
            // not count. Padding does, since it takes memory too.
            let waiting = rest.len().saturating_sub(2).max(start);
            return check_size(waiting, self.size_limit).map(|()| None);
        };
        if let (Charset::Declared, Some(label)) =
            (&self.charset, xml::declared_encoding(&text[..start]))
        {
            self.declared = Some(label.to_vec());
        }
        self.is_in_array = is_in_array;
        self.has_keys |= record.body_start > 0;
        self.record = Some(record);
        Ok(Some(start..start + record.length))
    }

    fn open<'a>(&'a mut self, found: &'a [u8]) -> Result<Message<'a>> {
        let Some(record) = self.record else {
            return Err(Error::new(
                "the file is cut short: its array of messages has no closing ]",
            )
            .fix("complete the file, and run again"));
        };
        let (fields, body) = found.split_at(record.body_start);
        if record.is_cut_short && body.starts_with(b"<") {
            return Err(Error::new("the message is cut short: the file ends before its end tag")
                .fix("complete the file, and run again; none of the message was applied"));
        } else if record.is_cut_short {
            return Err(json_extent::cut_short());
        }
        let body = match (&self.declared, body) {
            (Some(label), [b'<', ..]) => encoding::decode_declared(label, body)?,
            _ => Cow::Borrowed(body),
        };
        self.dump.open(fields, body)
    }
}
