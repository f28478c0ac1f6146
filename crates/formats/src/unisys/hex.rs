//! The spellings of `GLB_DTIME` and its like: 24 hex digits, 16 characters of base64, or 12
//! characters that each stand for one byte. Such a column is often the key, so a reader must settle on one.

use std::borrow::Cow;

use afterimage_model::{Error, Result, in_hex};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::names::excerpt;

const BYTES: usize = 12;

fn is_hex(text: &str) -> bool {
    text.len() == 2 * BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Sixteen hex digits are valid base64 too, and far more likely a number. Only those with no
/// numeral, such as the `AAAAAAAAAAAAAAAA` of a zero, are decoded.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    let is_number = || {
        text.bytes().all(|byte| byte.is_ascii_hexdigit())
            && text.bytes().any(|byte| byte.is_ascii_digit())
    };
    if text.len() != BYTES / 3 * 4 || is_number() {
        return None;
    }
    BASE64_STANDARD.decode(text).ok().filter(|bytes| bytes.len() == BYTES)
}

/// Any spelling as upper-case hex. Text that is none of them, such as a blank, is left alone.
pub fn to_hex(text: &str) -> Result<Cow<'_, str>> {
    if is_hex(text) {
        return Ok(text.to_ascii_uppercase().into());
    }
    if let Some(bytes) = from_base64(text) {
        return Ok(in_hex(&bytes).into());
    }
    if text.chars().count() != BYTES {
        return Ok(text.into());
    }
    let number = text.chars().try_fold(0, |number: u128, character| {
        Some(number << 8 | u128::from(u8::try_from(character).ok()?))
    });
    number.map(|number| format!("{number:024X}").into()).ok_or_else(|| {
        Error::new(format!("{} has a character that stands for no byte", excerpt(text)))
            .fix("undo the change of encoding, or leave the column out of unisys.hex_columns")
    })
}

/// The 12 characters that `hex` stands for.
pub fn to_raw(hex: &str) -> Result<impl Iterator<Item = char>> {
    let number = u128::from_str_radix(hex, 16).ok().filter(|_| is_hex(hex)).ok_or_else(|| {
        Error::rejected(format!("{} is not 24 hex digits", excerpt(hex)))
            .fix("leave the column out of unisys.raw_columns")
    })?;
    Ok(number.to_be_bytes().into_iter().skip(size_of::<u128>() - BYTES).map(char::from))
}
