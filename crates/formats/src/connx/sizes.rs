//! The sizes that a `create` gives a column, which are all that a document says of its type.
//!
//! A type cannot keep them all: a number's length may be its bytes. So a column that was read
//! carries them as its native type, from which they are written again as they came.

use afterimage_model::{Column, Digits, NativeType, Type};

const DIALECT: &str = "connx";
/// The native type of a column with no sizes, whose values `whereCriteria` does not quote.
const NUMBER: &str = "number";
/// Every database has a decimal of so many digits.
const MOST_DIGITS: u16 = 38;

/// Each is 0 where it does not apply.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Sizes {
    pub length: u32,
    pub precision: u32,
    pub scale: u32,
}

impl Sizes {
    pub fn of(column: &Column) -> Self {
        let stated = column.type_in(DIALECT).and_then(Self::parse);
        stated.filter(|it| it.ty() == column.ty).unwrap_or_else(|| Self::of_type(column.ty))
    }

    /// A number's length is its digits.
    fn of_type(ty: Type) -> Self {
        let number = |precision, scale| (precision, precision, scale);
        let (length, precision, scale) = match ty {
            Type::Text(Some(length)) | Type::Char(length) => (length, 0, 0),
            Type::Uuid => (36, 0, 0),
            Type::SmallInt => number(5, 0),
            Type::Integer => number(10, 0),
            Type::BigInt => number(19, 0),
            Type::Decimal(Some(digits)) => number(digits.precision.into(), digits.scale.into()),
            Type::Time(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits) => {
                (0, 0, digits.into())
            }
            _ => (0, 0, 0),
        };
        Self { length, precision, scale }
    }

    pub fn ty(self) -> Type {
        match (self.precision, self.scale) {
            (0, 0) if self.length > 0 => Type::Text(Some(self.length)),
            (precision, scale) if precision == 0 || scale > precision => Type::Untyped,
            (1..=4, 0) => Type::SmallInt,
            (5..=9, 0) => Type::Integer,
            (10..=18, 0) => Type::BigInt,
            (precision, scale) => {
                let digits = |count| u16::try_from(count).ok().filter(|it| *it <= MOST_DIGITS);
                let digits = digits(precision).zip(digits(scale));
                Type::Decimal(digits.map(|(precision, scale)| Digits { precision, scale }))
            }
        }
    }

    pub fn native_type(self) -> NativeType {
        NativeType::new(DIALECT, self.spelled())
    }

    pub fn spelled(self) -> String {
        format!("{},{},{}", self.length, self.precision, self.scale)
    }

    pub fn parse(spelled: &str) -> Option<Self> {
        let mut sizes = spelled.split(',').map(|size| size.parse().ok());
        Some(Self { length: sizes.next()??, precision: sizes.next()??, scale: sizes.next()?? })
    }
}

pub fn unsized_number() -> NativeType {
    NativeType::new(DIALECT, NUMBER)
}

pub fn is_number(column: &Column) -> bool {
    column.ty.is_number() || column.ty == Type::Untyped && column.type_in(DIALECT) == Some(NUMBER)
}
