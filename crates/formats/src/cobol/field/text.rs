//! `PIC X`, `PIC A` and `PIC N`.

use afterimage_model::Misfit;

use super::{Invalid, Platform, Unfit};
use crate::cobol::code_page::CodePage;

#[inline(always)]
pub fn read(bytes: &[u8], platform: &Platform, cell: &mut Vec<u8>) -> Result<(), Invalid> {
    let (start, page) = (cell.len(), &platform.code_page);
    page.decode(bytes, cell).ok_or(Invalid("a byte is no character in the code page"))?;
    if platform.trims_padding {
        pad_with_spaces(&mut cell[start..]);
    }
    Ok(())
}

/// Makes spaces of the low-values after the text's last other character.
pub fn pad_with_spaces(text: &mut [u8]) {
    text.iter_mut().rev().take_while(|byte| matches!(byte, 0 | b' ')).for_each(|byte| *byte = b' ');
}

pub fn read_national(bytes: &[u8], cell: &mut Vec<u8>) -> Result<(), Invalid> {
    const NOT_UTF_16: Invalid = Invalid("it is not UTF-16");
    let (units, []) = bytes.as_chunks() else { return Err(NOT_UTF_16) };
    for character in char::decode_utf16(units.iter().map(|unit| u16::from_be_bytes(*unit))) {
        cell.extend(character.map_err(|_| NOT_UTF_16)?.encode_utf8(&mut [0; 4]).bytes());
    }
    Ok(())
}

pub fn write(
    cell: &str,
    is_justified: bool,
    page: &CodePage,
    bytes: &mut [u8],
) -> Result<(), Unfit> {
    let units =
        cell.chars().map(|character| page.byte(character).ok_or(Unfit::Character(character)));
    Ok(pad(&units.collect::<Result<Vec<_>, _>>()?, page.space(), is_justified, bytes)?)
}

pub fn write_national(cell: &str, is_justified: bool, bytes: &mut [u8]) -> Result<(), Misfit> {
    let units = Vec::from_iter(cell.encode_utf16().map(u16::to_be_bytes));
    pad(&units, [0, b' '], is_justified, bytes.as_chunks_mut().0)
}

/// Trailing spaces that do not fit are a wider column's padding, and so no loss.
fn pad<T: Copy + PartialEq>(
    units: &[T],
    space: T,
    is_justified: bool,
    field: &mut [T],
) -> Result<(), Misfit> {
    let (units, excess) = units.split_at(units.len().min(field.len()));
    if excess.iter().any(|unit| *unit != space) {
        return Err(Misfit::TooLong);
    }
    field.fill(space);
    let start = if is_justified { field.len() - units.len() } else { 0 };
    field[start..][..units.len()].copy_from_slice(units);
    Ok(())
}
