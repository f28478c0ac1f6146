//! The encodings in which Windows tools save a schema file.

use afterimage_model::{Error, Result};

/// UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode(file_name: &str, content: &[u8]) -> Result<String> {
    let decoded = match content {
        [0xFF, 0xFE, ..] | [1..=127, 0, ..] => utf16(content, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=127, ..] => utf16(content, u16::from_be_bytes),
        _ => str::from_utf8(content)
            .map(String::from)
            .map_err(|error| String::from_utf8_lossy(&content[..error.valid_up_to()]).into_owned()),
    };
    match decoded {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(readable) => Err(Error::new("the text is neither UTF-8 nor UTF-16")
            .at(format_args!("{file_name}:{}", readable.split('\n').count()))
            .fix("save the file as UTF-8")),
    }
}

/// An error holds the text before the fault.
fn utf16(content: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = content.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        match character {
            Ok(character) => text.push(character),
            Err(_) => return Err(text),
        }
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text) }
}
