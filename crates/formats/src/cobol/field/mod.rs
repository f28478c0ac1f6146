//! The bytes of one field, read as a cell and written from one.

mod binary;
mod decimal;
mod edited;
mod float;
mod packed;
#[cfg(test)]
mod tests;
mod text;
mod zoned;

use afterimage_copybook::{Class, Field, Number, Usage};
use afterimage_model::{Error, Misfit, Result};
use afterimage_settings::Settings;

use super::code_page::CodePage;
use super::settings::{self, AsciiSigns, Floats, LittleEndian};
use edited::Picture;
pub use text::pad_with_spaces;

/// How the machine that keeps the records stores what a copybook leaves open.
pub struct Platform {
    pub code_page: CodePage,
    floats: Floats,
    little_endian: LittleEndian,
    ascii_signs: AsciiSigns,
    /// Whether the low-values that pad text are read as spaces, so that they are trimmed too.
    trims_padding: bool,
    /// See [`settings::is_copy`].
    pub is_copy: bool,
}

impl Platform {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            code_page: CodePage::named(settings.text(&settings::CODE_PAGE))?,
            floats: settings.choice(&settings::FLOATS),
            little_endian: settings.choice(&settings::LITTLE_ENDIAN),
            ascii_signs: settings.choice(&settings::ASCII_SIGNS),
            trims_padding: settings::trims_padding(settings),
            is_copy: settings::is_copy(settings),
        })
    }
}

/// Why a field's bytes are no value, as a clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invalid(pub &'static str);

impl Invalid {
    pub const CUT: Self = Self("the record ends within it");
    pub const UNNORMALISED: Self =
        Self("it is no normalised hexadecimal float, so try cobol.floats=ieee");
}

/// Whether a cell holds all that its field did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fidelity {
    Exact,
    Rounded,
}

/// Why a field cannot hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    Value(Misfit),
    /// The code page lacks it.
    Character(char),
}

impl From<Misfit> for Unfit {
    fn from(misfit: Misfit) -> Self {
        Self::Value(misfit)
    }
}

#[derive(Clone)]
pub enum Codec {
    Text { is_justified: bool },
    National { is_justified: bool },
    Zoned { number: Number, is_blank_when_zero: bool },
    Packed(Number),
    Binary { number: Number, is_reversed: bool },
    Edited(Box<Picture>),
    Hexadecimal,
    Ieee { is_reversed: bool },
}

impl Codec {
    pub fn new(field: &Field, length: usize, platform: &Platform) -> Result<Self> {
        let Field { is_justified, is_blank_when_zero, .. } = *field;
        let is_native_reversed = platform.little_endian != LittleEndian::None;
        let codec = match field.class {
            Class::Text => Self::Text { is_justified },
            Class::National => Self::National { is_justified },
            Class::Number(number) => match number.usage {
                Usage::Display => Self::Zoned { number, is_blank_when_zero },
                Usage::Packed => Self::Packed(number),
                Usage::NativeBinary => Self::Binary { number, is_reversed: is_native_reversed },
                Usage::Binary => Self::Binary {
                    number,
                    is_reversed: platform.little_endian == LittleEndian::All,
                },
            },
            Class::Edited { ref symbols, digits, scale, has_decimal_comma } => {
                Self::Edited(Picture::new(field, symbols, digits, scale, has_decimal_comma).into())
            }
            Class::Float if platform.floats == Floats::Hexadecimal => Self::Hexadecimal,
            Class::Float => Self::Ieee { is_reversed: is_native_reversed },
        };
        let longest = match codec {
            Self::Zoned { .. } => decimal::MAX_DIGITS,
            Self::Packed(_) => decimal::MAX_DIGITS / 2,
            Self::Binary { .. } => size_of::<u128>(),
            _ => usize::MAX,
        };
        if length > longest {
            return Err(Error::usage(format!("no such number has more than {longest} bytes"))
                .fix(format!("read it as PIC X({length})")));
        }
        Ok(codec)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::National { .. })
    }

    /// Whether its bytes are characters of the code page.
    pub fn is_display(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Zoned { .. } | Self::Edited(_))
    }

    /// Appends the value in UTF-8, as its column's type spells it. An error may leave a part of it.
    #[inline(always)]
    pub fn read(
        &self,
        bytes: &[u8],
        platform: &Platform,
        cell: &mut Vec<u8>,
    ) -> Result<Fidelity, Invalid> {
        let page = &platform.code_page;
        match self {
            Self::Text { .. } => text::read(bytes, platform, cell),
            Self::National { .. } => text::read_national(bytes, cell),
            Self::Zoned { number, is_blank_when_zero } => {
                zoned::read(bytes, number, *is_blank_when_zero, page, cell)
            }
            Self::Packed(number) => packed::read(bytes, number, cell),
            Self::Binary { number, is_reversed } => {
                binary::read(bytes, number, *is_reversed, cell);
                Ok(())
            }
            Self::Edited(picture) => picture.read(bytes, page, cell),
            Self::Hexadecimal => return float::read_hexadecimal(bytes, platform, cell),
            Self::Ieee { is_reversed } => {
                float::read_ieee(bytes, *is_reversed, cell);
                Ok(())
            }
        }
        .map(|()| Fidelity::Exact)
    }

    /// Appends a zoned number whose digits lie at the left of its field, before `padding`. Returns
    /// `None` for any other bytes.
    pub fn read_left_aligned(
        &self,
        bytes: &[u8],
        padding: &[u8],
        platform: &Platform,
        cell: &mut Vec<u8>,
    ) -> Option<()> {
        let last = bytes.iter().rposition(|byte| !padding.contains(byte));
        let Self::Zoned { number, .. } = self else { return None };
        zoned::read(&bytes[..=last?], number, false, &platform.code_page, cell).ok()
    }

    /// Fills `bytes`, the whole field, with the preferred form of the value.
    pub fn write(&self, cell: &str, platform: &Platform, bytes: &mut [u8]) -> Result<(), Unfit> {
        match self {
            Self::Text { is_justified } => {
                text::write(cell, *is_justified, &platform.code_page, bytes)?;
            }
            Self::National { is_justified } => text::write_national(cell, *is_justified, bytes)?,
            Self::Zoned { number, is_blank_when_zero } => {
                zoned::write(cell, number, *is_blank_when_zero, platform, bytes)?;
            }
            Self::Packed(number) => packed::write(cell, number, bytes)?,
            Self::Binary { number, is_reversed } => {
                binary::write(cell, number, *is_reversed, bytes)?;
            }
            Self::Edited(picture) => picture.write(cell, platform, bytes)?,
            Self::Hexadecimal => float::write_hexadecimal(cell, platform, bytes)?,
            Self::Ieee { is_reversed } => float::write_ieee(cell, *is_reversed, bytes)?,
        }
        Ok(())
    }
}

/// The field's type as a copybook gives it, for a message: `PIC S9(5) COMP-3`.
pub fn describe(field: &Field, length: usize) -> String {
    let usage = match field.class {
        Class::Float => return if length == 4 { "COMP-1" } else { "COMP-2" }.to_owned(),
        Class::Number(Number { usage: Usage::Packed, .. }) => " COMP-3",
        Class::Number(Number { usage: Usage::Binary, .. }) => " COMP",
        Class::Number(Number { usage: Usage::NativeBinary, .. }) => " COMP-5",
        _ => "",
    };
    format!("PIC {}{usage}", field.picture)
}
