//! Converts text to UTF-8. Nothing is ever replaced: what cannot be converted is an error.

use std::borrow::Cow;
use std::str::Utf8Error;

use afterimage_model::{Error, Result};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem;

use crate::names::excerpt;
use crate::xml::{self, BYTE_ORDER_MARK};

const CONVERT: &str = "check the source, and convert it to UTF-8 if it is in another encoding";

/// How many bytes [`utf16`] needs.
pub const SIGNATURE_BYTES: usize = 4;

/// Known by a byte-order mark, or by the zeros in two ASCII characters.
pub fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        // SQData ends each column of a key with a zero.
        [first, 0, ..] if first.is_ascii_alphanumeric() => None,
        [0xFF, 0xFE, ..] | [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// A byte-order mark overrules a declaration, which an editor leaves as it was.
pub fn message_to_utf8(body: &[u8]) -> Result<Cow<'_, [u8]>> {
    if let Some(encoding) = utf16(body) {
        let mut text = Vec::new();
        convert(&mut encoding.new_decoder_with_bom_removal(), body, true, &mut text)?;
        return Ok(text.into());
    }
    if let Some(text) = body.strip_prefix(BYTE_ORDER_MARK) {
        return Ok(text.into());
    }
    match declared(&body[..xml::padding(body)]) {
        Some(label) => from_declared(label, body),
        None => Ok(body.into()),
    }
}

/// The encoding of the last XML declaration in `padding`, if it has one.
pub fn declared(padding: &[u8]) -> Option<&[u8]> {
    let (before, declaration) = padding.split_at(memmem::rfind(padding, b"<?xml ")?);
    let declaration = &declaration[..memmem::find(declaration, b"?>")?];
    let mut pieces = declaration.split(|byte| matches!(byte, b'"' | b'\''));
    let label = pieces.find(|piece| memmem::find(piece, b"encoding").is_some()).and(pieces.next());
    Some(label.filter(|_| !before.ends_with(BYTE_ORDER_MARK)).unwrap_or(b"UTF-8"))
}

pub fn from_declared<'a>(label: &[u8], text: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    let is_among = |names: &[&str]| names.iter().any(|n| label.eq_ignore_ascii_case(n.as_bytes()));
    // The library follows the web, where these names all mean windows-1252.
    if is_among(&["UTF-8", "US-ASCII", "ASCII"]) {
        return Ok(text.into());
    } else if is_among(&["ISO-8859-1", "ISO8859-1", "ISO_8859-1", "latin1"]) {
        return Ok(encoding_rs::mem::decode_latin1(text).into_owned().into_bytes().into());
    }
    let Some(encoding) = Encoding::for_label_no_replacement(label) else {
        let label = excerpt(&String::from_utf8_lossy(label));
        return Err(Error::new(format!("the declared encoding {label} is unknown")).fix(CONVERT));
    };
    // .NET declares UTF-16 in any string, however it is then saved. Real UTF-16 is not legible here.
    if encoding.output_encoding() == UTF_8 {
        return Ok(text.into());
    }
    let mut converted = Vec::new();
    convert(&mut encoding.new_decoder_without_bom_handling(), text, true, &mut converted)?;
    Ok(converted.into())
}

/// Appends `bytes` to `text`, as far as they are sound.
pub fn convert(
    decoder: &mut encoding_rs::Decoder,
    bytes: &[u8],
    is_last: bool,
    text: &mut Vec<u8>,
) -> Result<()> {
    let start = text.len();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    text.resize(start + room.unwrap_or_default(), 0);
    let (outcome, _, written) =
        decoder.decode_to_utf8_without_replacement(bytes, &mut text[start..], is_last);
    text.truncate(start + written);
    if outcome == DecoderResult::InputEmpty {
        return Ok(());
    }
    let name = decoder.encoding().name();
    Err(Error::new(format!("the text is cut short, or is not valid {name}")).fix(CONVERT))
}

pub fn not_utf8(fault: Utf8Error) -> Error {
    Error::new(format!("byte {} of the message is not UTF-8", fault.valid_up_to() + 1)).fix(CONVERT)
}
