//! How an elementary item is stored, from its picture and its clauses.

use afterimage_model::Result;

use crate::entry::{Entry, UsageClause};
use crate::item::{Class, Field, Number, Sign, Usage};
use crate::picture::Picture;

/// The clauses that hold for an item, whether its own or those of a group above it.
#[derive(Clone, Copy, Default)]
pub struct Inherited {
    usage: Option<UsageClause>,
    sign: Option<Sign>,
    is_synchronized: bool,
    has_decimal_comma: bool,
}

pub struct Storage {
    pub field: Field,
    pub length: usize,
    /// Its offset is a multiple of this.
    pub alignment: usize,
}

impl Inherited {
    pub fn from_program(has_decimal_comma: bool) -> Self {
        Self { has_decimal_comma, ..Self::default() }
    }

    pub fn and(self, entry: &Entry) -> Self {
        Self {
            usage: entry.usage.or(self.usage),
            sign: entry.sign.or(self.sign),
            is_synchronized: entry.is_synchronized || self.is_synchronized,
            ..self
        }
    }
}

impl Storage {
    pub fn of(entry: &Entry, clauses: Inherited) -> Result<Self> {
        let (class, length) = class_and_length(entry, clauses)?;
        let is_zoned = matches!(class, Class::Number(Number { usage: Usage::Display, .. }));
        if entry.sign.is_some() && !is_zoned {
            let message = format!("{} has a SIGN clause, but is no zoned number", entry.title());
            return Err(entry.place.error(message, "remove the clause"));
        }
        // IBM aligns even an 8-byte binary field on only a fullword.
        let alignment = match clauses.usage {
            _ if !clauses.is_synchronized => 1,
            Some(UsageClause::Binary | UsageClause::NativeBinary | UsageClause::Integer { .. }) => {
                length.min(4)
            }
            Some(UsageClause::Float(length)) => length,
            _ => 1,
        };
        let field = Field {
            picture: entry.picture.map(|it| it.text.clone()).unwrap_or_default(),
            class,
            is_justified: entry.is_justified,
            is_blank_when_zero: entry.is_blank_when_zero,
        };
        Ok(Self { field, length, alignment })
    }
}

fn class_and_length(entry: &Entry, clauses: Inherited) -> Result<(Class, usize)> {
    use UsageClause::{
        Binary, CompactBinary, Display, Float, Integer, National, NativeBinary, Packed,
    };

    let picture =
        entry.picture.map(|it| Picture::parse(it, clauses.has_decimal_comma)).transpose()?;
    Ok(match (picture, clauses.usage.unwrap_or(Display)) {
        (None, Float(length)) => (Class::Float, length),
        (None, Integer { length, is_signed }) => integer(length, is_signed, Usage::NativeBinary),
        (Some(Picture::Text(length @ ..=8)), CompactBinary) => {
            integer(length, false, Usage::Binary)
        }
        (Some(Picture::Text(length @ ..=8)), NativeBinary) => {
            integer(length, false, Usage::NativeBinary)
        }
        (None, _) => {
            return Err(entry.place.error(
                format!("{} has neither a picture nor items under it", entry.title()),
                "add a PIC clause, or give the items of the group a higher level number",
            ));
        }
        (Some(Picture::Text(length)), Display) => (Class::Text, length),
        (Some(Picture::National(length)), Display | National) => {
            (Class::National, length.saturating_mul(2))
        }
        (Some(Picture::Edited { symbols, length, digits, scale, has_decimal_comma }), Display) => {
            (Class::Edited { symbols, digits, scale, has_decimal_comma }, length)
        }
        (Some(Picture::Number { digits, scale, is_signed }), Display) => {
            // A group's SIGN clause is only for its signed fields.
            let inherited = is_signed.then(|| clauses.sign.unwrap_or(Sign::Trailing));
            let sign = entry.sign.or(inherited).unwrap_or(Sign::Unsigned);
            let is_separate = matches!(sign, Sign::LeadingSeparate | Sign::TrailingSeparate);
            let number = Number { digits, scale, sign, usage: Usage::Display };
            (Class::Number(number), usize::from(digits) + usize::from(is_separate))
        }
        (
            Some(Picture::Number { digits, scale, is_signed }),
            usage @ (Packed | Binary | NativeBinary | CompactBinary),
        ) => {
            let (usage, length) = match usage {
                Packed => (Usage::Packed, usize::from(digits) / 2 + 1),
                NativeBinary => (Usage::NativeBinary, binary_length(digits)),
                CompactBinary => (Usage::Binary, fewest_bytes(digits, is_signed)),
                _ => (Usage::Binary, binary_length(digits)),
            };
            let sign = if is_signed { Sign::Trailing } else { Sign::Unsigned };
            (Class::Number(Number { digits, scale, sign, usage }), length)
        }
        (Some(_), National) => {
            return Err(entry.place.error(
                format!("{} is NATIONAL, which is supported only with PIC N", entry.title()),
                "give it a PIC N of as many characters, to read it as text",
            ));
        }
        (Some(_), _) => {
            return Err(entry.place.error(
                format!("the picture of {} does not suit its usage, or its group's", entry.title()),
                "give a binary or packed field a picture of only S, 9, V and P",
            ));
        }
    })
}

/// A binary number whose length is stated in place of its digits.
fn integer(length: usize, is_signed: bool, usage: Usage) -> (Class, usize) {
    let digits = (length as f64 * 256f64.log10()) as u16;
    let sign = if is_signed { Sign::Trailing } else { Sign::Unsigned };
    (Class::Number(Number { digits, scale: 0, sign, usage }), length)
}

/// IBM's compiler stops at 18 digits. Longer fields have the lengths that Cobrix gives them.
fn binary_length(digits: u16) -> usize {
    match digits {
        ..=4 => 2,
        5..=9 => 4,
        10..=18 => 8,
        _ => fewest_bytes(digits, true),
    }
}

fn fewest_bytes(digits: u16, is_signed: bool) -> usize {
    let bits = f64::from(digits) * std::f64::consts::LOG2_10 + f64::from(u8::from(is_signed));
    (bits / 8.0).ceil() as usize
}
