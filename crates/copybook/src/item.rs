//! A record's items, each with its place in the record.

use afterimage_model::{Digits, Type};

/// A record, a group or a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// In upper case, with its hyphens. `None` for a filler.
    pub name: Option<String>,
    pub level: u8,
    /// The file and the line that define it: `ACCOUNT.cpy:12`.
    pub place: String,
    /// From the record's start, in the first occurrence of each enclosing array, and with every
    /// earlier array at its longest.
    pub offset: usize,
    /// Of one occurrence at its longest, with any slack bytes that `SYNC` adds at its end.
    pub length: usize,
    pub occurs: Option<Occurs>,
    /// The position, among its siblings, of the item that first defined the bytes that it redefines.
    pub redefines: Option<usize>,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Group(Vec<Item>),
    Field(Field),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurs {
    pub min: usize,
    pub max: usize,
    /// The whole number that counts the occurrences, as positions in each group from the record down.
    /// It lies before the array, and in no array but those that enclose this one.
    pub depending_on: Option<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// As written, in upper case. Empty for a usage that takes none.
    pub picture: String,
    pub class: Class,
    pub is_justified: bool,
    pub is_blank_when_zero: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    /// `PIC X` and `PIC A`, edited or not: one byte for each character.
    Text,
    /// `PIC N`: UTF-16, big-endian.
    National,
    Number(Number),
    /// A number as a report prints it, such as `-ZZ,ZZ9.99`.
    Edited {
        /// The picture with its repeats written out, and `.` as its decimal point.
        symbols: String,
        digits: u16,
        scale: i16,
        /// Under `DECIMAL-POINT IS COMMA`, the record has `,` for each `.` and the other way round.
        has_decimal_comma: bool,
    },
    /// `COMP-1` in 4 bytes, or `COMP-2` in 8.
    Float,
}

/// Its value is its stored digits, times ten to the power of minus `scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// The 9s of the picture.
    pub digits: u16,
    /// Negative for `9(3)PP`, and above `digits` for `PP9(3)`.
    pub scale: i16,
    pub sign: Sign,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Zoned: one digit in each byte.
    Display,
    /// `COMP-3`
    Packed,
    /// `COMP`, `COMP-4` and `BINARY`
    Binary,
    /// `COMP-5`, which may hold any value that fits its bytes.
    NativeBinary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Unsigned,
    /// Overpunched on the last digit. It is also the sign of any usage but `Display`.
    Trailing,
    Leading,
    TrailingSeparate,
    LeadingSeparate,
}

impl Item {
    /// The bytes of all its occurrences.
    pub fn extent(&self) -> usize {
        self.length * self.occurs.as_ref().map_or(1, |occurs| occurs.max)
    }

    /// The copybook or the member that defines it.
    pub fn file(&self) -> &str {
        self.place.rsplit_once(':').map_or("", |(file, _)| file)
    }

    /// A group's items. A field has none.
    pub fn members(&self) -> &[Item] {
        match &self.content {
            Content::Group(members) => members,
            Content::Field(_) => &[],
        }
    }

    /// The type of the column that holds a field. A group has none.
    pub fn column_type(&self) -> Option<Type> {
        let Content::Field(field) = &self.content else { return None };
        Some(match field.class {
            Class::Text => Type::Char(self.length as u32),
            Class::National => Type::Char(self.length as u32 / 2),
            Class::Float if self.length == 4 => Type::Real,
            Class::Float => Type::Double,
            Class::Edited { digits, scale, .. } => exact_type(digits, scale),
            // Programs store in a binary field whatever fits its bytes, whatever its picture says.
            Class::Number(Number {
                usage: Usage::Binary | Usage::NativeBinary,
                scale,
                sign,
                ..
            }) => binary_type(self.length, sign != Sign::Unsigned, scale),
            Class::Number(Number { digits, scale, .. }) => exact_type(digits, scale),
        })
    }
}

fn binary_type(bytes: usize, is_signed: bool, scale: i16) -> Type {
    let bits = bytes as u32 * 8 - u32::from(is_signed);
    match (scale, bits) {
        (0, ..=15) => Type::SmallInt,
        (0, ..=31) => Type::Integer,
        (0, ..=63) => Type::BigInt,
        _ => exact_type((f64::from(bits) * std::f64::consts::LOG10_2).ceil() as u16, scale),
    }
}

fn exact_type(digits: u16, scale: i16) -> Type {
    let (precision, scale) = match u16::try_from(scale) {
        Ok(scale) => (digits.max(scale), scale),
        Err(_) => (digits + scale.unsigned_abs(), 0),
    };
    match (scale, precision) {
        (0, ..=4) => Type::SmallInt,
        (0, ..=9) => Type::Integer,
        (0, ..=18) => Type::BigInt,
        _ => Type::Decimal(Some(Digits { precision, scale })),
    }
}
