//! Cuts a file of XML, JSON or Avro into messages.

use std::borrow::Cow;
use std::ops::Range;

use afterimage_model::message::{Framer, Message};
use afterimage_model::{Error, Result};

use super::dump::Saved;
use super::limits::check_size;
use super::record::{self, Record};
use super::{encoding, json_extent};
use crate::sqdata::avro::Blocks;
use crate::xml::{self, BYTE_ORDER_MARK};

pub struct FileFramer {
    size_limit: usize,
    content: Content,
    /// The encoding that the latest XML declaration named.
    declared: Option<Vec<u8>>,
    is_in_array: bool,
    has_keys: bool,
    /// What was found last. `None` for the end of a file that leaves its array open.
    record: Option<Record>,
    saved: Saved,
}

/// What a file's first bytes say of it.
enum Content {
    Unknown,
    /// UTF-8, or what its declarations say.
    Text,
    Utf16(encoding_rs::Decoder),
    Avro(Blocks),
}

impl FileFramer {
    pub fn new(size_limit: usize) -> Self {
        Self {
            size_limit,
            content: Content::Unknown,
            declared: None,
            is_in_array: false,
            has_keys: false,
            record: None,
            saved: Saved::default(),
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

impl Framer for FileFramer {
    fn append(&mut self, block: &[u8], text: &mut Vec<u8>) -> Result<()> {
        let has_ended = block.is_empty();
        match &mut self.content {
            Content::Utf16(decoder) => return encoding::convert(decoder, block, has_ended, text),
            Content::Text | Content::Avro(_) | Content::Unknown => text.extend(block),
        }
        if matches!(self.content, Content::Unknown)
            && (has_ended || text.len() >= encoding::SIGNATURE_BYTES)
        {
            self.content = match encoding::utf16(text) {
                Some(utf16) => Content::Utf16(utf16.new_decoder_with_bom_removal()),
                None if Blocks::is_container(text) => Content::Avro(Blocks::default()),
                None => Content::Text,
            };
            if let Content::Utf16(decoder) = &mut self.content {
                return encoding::convert(decoder, &std::mem::take(text), has_ended, text);
            }
        }
        Ok(())
    }

    fn find(&mut self, text: &[u8], has_ended: bool) -> Result<Option<Range<usize>>> {
        if let Content::Avro(blocks) = &mut self.content {
            return match blocks.find(text, has_ended)? {
                None => check_size(text.len(), self.size_limit).map(|()| None),
                found => Ok(found),
            };
        }
        let (start, is_in_array) = self.skip_padding(text);
        let rest = &text[start..];
        if has_ended && rest.is_empty() {
            (self.record, self.is_in_array) = (None, false);
            return Ok(is_in_array.then_some(start..start));
        }
        let may_be_padding = !has_ended && BYTE_ORDER_MARK.starts_with(rest);
        let record = match self.content {
            Content::Unknown => None,
            _ if may_be_padding => None,
            _ if is_in_array && rest.starts_with(b"null") => {
                Some(Record { length: "null".len(), ..Record::default() })
            }
            _ => record::measure(rest, has_ended, self.has_keys),
        };
        let Some(record) = record else {
            // Two bytes past a message tell whether it was a key. Padding takes memory too.
            let waiting = rest.len().saturating_sub(2).max(start);
            return check_size(waiting, self.size_limit).map(|()| None);
        };
        if let (Content::Text, Some(label)) = (&self.content, encoding::declared(&text[..start])) {
            self.declared = Some(label.to_vec());
        }
        self.is_in_array = is_in_array;
        self.has_keys |= record.body_start > 0;
        self.record = Some(record);
        Ok(Some(start..start + record.length))
    }

    fn open<'a>(&'a mut self, found: &'a [u8]) -> Result<Message<'a>> {
        if let Content::Avro(blocks) = &mut self.content {
            return Ok(blocks.open(found));
        }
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
            (Some(label), [b'<', ..]) => encoding::from_declared(label, body)?,
            _ => Cow::Borrowed(body),
        };
        self.saved.open(fields, body)
    }
}
