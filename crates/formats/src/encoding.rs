//! Converts messages, and the files that hold messages, schemas or scripts, to UTF-8.
//!
//! `encoding_rs` recognises byte-order marks and does the conversion. Nothing is ever replaced:
//! what cannot be converted is an error. Two things that the manual promises are decided here,
//! because the library follows the web and does neither: UTF-16 may lack a byte-order mark, and a
//! declaration of ISO-8859-1 or ASCII does not mean windows-1252.

use std::borrow::Cow;
use std::str::Utf8Error;

use afterimage_model::{Error, Result};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::names::excerpt;
use crate::xml::{self, BYTE_ORDER_MARK};

const CONVERT: &str = "check the source, and convert it to UTF-8 if it is in another encoding";

/// How many bytes [`utf16`] looks at.
pub const SIGNATURE_BYTES: usize = 4;

/// The encoding of text, from its byte-order mark or from the zero in its first character.
fn detect(start: &[u8]) -> &'static Encoding {
    match start {
        [b'\t'..=b'~', 0, ..] => UTF_16LE,
        [0, b'\t'..=b'~', ..] => UTF_16BE,
        _ => Encoding::for_bom(start).map_or(UTF_8, |(encoding, _)| encoding),
    }
}

/// The byte order of a message or a file of messages, if it is in UTF-16.
///
/// One zero is not proof here. An Avro message starts with a zero, and a dump may start with an
/// SQData key, in which a zero ends each column.
pub fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    let is_certain = match start {
        [first, 0, ..] if first.is_ascii_alphanumeric() => false,
        [0, ..] | [_, 0, ..] => start.get(2..).is_some_and(|next| detect(next) == detect(start)),
        _ => true,
    };
    Some(detect(start)).filter(|&encoding| is_certain && encoding != UTF_8)
}

/// Decodes a schema file or a script, which is in UTF-8 or UTF-16. `file_name` is for errors.
pub fn decode_file(file_name: &str, content: &[u8]) -> Result<String> {
    let mut bytes = Vec::new();
    let outcome = convert(&mut detect(content).new_decoder(), content, true, &mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    match outcome {
        Ok(()) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(cause) => Err(Error::new("the text is neither UTF-8 nor UTF-16")
            .with_cause(cause)
            .at(format_args!("{file_name}:{}", text.split('\n').count()))
            .fix("save the file as UTF-8")),
    }
}

/// Converts one message. A byte-order mark overrules an XML declaration, because an editor that
/// changes the encoding leaves the declaration as it was. UTF-8 is left for the format to validate.
pub fn decode_message(body: &[u8]) -> Result<Cow<'_, [u8]>> {
    if let Some(encoding) = utf16(body) {
        convert_all(encoding.new_decoder_with_bom_removal(), body)
    } else if let Some(text) = body.strip_prefix(BYTE_ORDER_MARK) {
        Ok(text.into())
    } else {
        let label = xml::declared_encoding(&body[..xml::padding(body)]);
        label.map_or(Ok(body.into()), |label| decode_declared(label, body))
    }
}

/// Converts from the encoding that an XML declaration names.
pub fn decode_declared<'a>(label: &[u8], text: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    let is_among = |names: &[&str]| names.iter().any(|n| label.eq_ignore_ascii_case(n.as_bytes()));
    if is_among(&["UTF-8", "US-ASCII", "ASCII"]) {
        return Ok(text.into());
    } else if is_among(&["ISO-8859-1", "ISO8859-1", "ISO_8859-1", "latin1"]) {
        return Ok(encoding_rs::mem::decode_latin1(text).into_owned().into_bytes().into());
    }
    match Encoding::for_label_no_replacement(label) {
        // .NET declares UTF-16 in any string, however it is then saved. If the text were really
        // in UTF-16, its declaration would not have been legible.
        Some(encoding) if encoding.output_encoding() == UTF_8 => Ok(text.into()),
        Some(encoding) => convert_all(encoding.new_decoder_without_bom_handling(), text),
        None => {
            let label = excerpt(&String::from_utf8_lossy(label));
            Err(Error::new(format!("the declared encoding {label} is unknown")).fix(CONVERT))
        }
    }
}

fn convert_all(mut decoder: encoding_rs::Decoder, bytes: &[u8]) -> Result<Cow<'static, [u8]>> {
    let mut text = Vec::new();
    convert(&mut decoder, bytes, true, &mut text)?;
    Ok(text.into())
}

/// Appends `bytes` to `text` in UTF-8. After an error, `text` has all that came before it.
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

pub fn not_utf8(error: Utf8Error) -> Error {
    Error::new(format!("byte {} of the message is not UTF-8", error.valid_up_to() + 1))
        .with_cause(error)
        .fix(CONVERT)
}
