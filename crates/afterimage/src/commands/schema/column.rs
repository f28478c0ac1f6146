//! Infers a column's type from its values.
//!
//! A type is chosen only if it would give every value back as it came, but for the spelling of a
//! time. So `007`, `+7` and ` 7` are text. Sizes leave room, as a feed shows only some of the values.

use afterimage_model::{Column, Digits, Type};

const FRACTION_DIGITS: u8 = 6;
/// A decimal is given at least so many more digits before its point than were seen.
const SPARE_DIGITS: usize = 4;
/// A longer run of digits is more likely an identifier than a quantity.
const LONGEST_INTEGER: usize = 18;

pub struct ColumnDraft {
    /// As the feed last defined it.
    column: Column,
    values: Values,
}

/// What all the values so far have in common.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    None,
    Numbers { whole_digits: usize, least_scale: usize, most_scale: usize },
    All(Type),
    Text,
}

impl ColumnDraft {
    pub fn new(column: &Column) -> Self {
        Self { column: column.clone(), values: Values::None }
    }

    pub fn name(&self) -> &str {
        &self.column.name
    }

    /// Keeps a type that holds the values of both definitions.
    pub fn redefine(&mut self, column: &Column) {
        let (old, new) = (self.column.ty, column.ty);
        if old.fits_in(new) || self.values == Values::None {
            self.column = column.clone();
        } else if !new.fits_in(old) {
            self.column = Column::new(&column.name, Type::Untyped);
        }
    }

    pub fn add(&mut self, text: &str) {
        if self.values != Values::Text {
            self.values = self.values.and(Values::of(text));
        }
    }

    pub fn finish(self) -> Column {
        match self.column.ty {
            Type::Untyped => Column::new(self.column.name, self.values.ty()),
            _ => Column { nullable: true, ..self.column },
        }
    }
}

impl Values {
    fn of(text: &str) -> Self {
        let is_kept_in = |ty: Type| ty.canonical(text).is_ok_and(|spelled| spelled == text);
        let fits = |ty: Type| text.trim() == text && ty.canonical(text).is_ok();
        let after_date = text.get("2024-02-29".len()..).unwrap_or_default();
        let ty = match text.as_bytes() {
            b"true" | b"false" => Type::Boolean,
            [_, _, b':', ..] => Type::Time(FRACTION_DIGITS),
            [_, _, _, _, b'-', ..] if after_date.is_empty() => Type::Date,
            [_, _, _, _, b'-', ..] if after_date.contains(['Z', '+', '-']) => {
                Type::TimestampTz(FRACTION_DIGITS)
            }
            [_, _, _, _, b'-', ..] => Type::Timestamp(FRACTION_DIGITS),
            _ if is_kept_in(Type::Uuid) => Type::Uuid,
            _ => return Self::of_number(text).unwrap_or(Self::Text),
        };
        if fits(ty) { Self::All(ty) } else { Self::Text }
    }

    fn of_number(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let is_plain = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
            && Type::Decimal(None).canonical(text).is_ok_and(|spelled| spelled == text);
        let scale = fraction.len();
        is_plain.then_some(Self::Numbers {
            whole_digits: whole.len(),
            least_scale: scale,
            most_scale: scale,
        })
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, _) => other,
            (
                Self::Numbers { whole_digits, least_scale, most_scale },
                Self::Numbers { whole_digits: whole, least_scale: least, most_scale: most },
            ) => Self::Numbers {
                whole_digits: whole_digits.max(whole),
                least_scale: least_scale.min(least),
                most_scale: most_scale.max(most),
            },
            _ if self == other => self,
            _ => Self::Text,
        }
    }

    fn ty(self) -> Type {
        match self {
            Self::All(ty) => ty,
            Self::Numbers { whole_digits: ..=LONGEST_INTEGER, most_scale: 0, .. } => Type::BigInt,
            Self::None | Self::Text | Self::Numbers { most_scale: 0, .. } => Type::Text(None),
            Self::Numbers { whole_digits, least_scale, most_scale } => {
                let needed = whole_digits + SPARE_DIGITS + most_scale;
                let precision = [18, 38].into_iter().find(|it| usize::from(*it) >= needed);
                let scale = u16::try_from(most_scale).ok().filter(|_| least_scale == most_scale);
                let digits = precision.zip(scale);
                Type::Decimal(digits.map(|(precision, scale)| Digits { precision, scale }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_chosen_only_if_every_value_is_plainly_of_it() {
        for (values, expected) in [
            ("0|-12|999999999999999999", "bigint"),
            ("1.50|-0.25", "numeric(18,2)"),
            ("12345678901234.50", "numeric(38,2)"),
            ("1.5|2|3.25", "numeric"),
            ("true|false", "boolean"),
            ("2024-02-29", "date"),
            ("12:12:01.0000060", "time(6)"),
            ("1901-01-01 12:12:01.000006|2024-02-29T00:00:00", "timestamp(6)"),
            ("2024-02-29T08:30:01Z|2024-02-29 08:30:01-05", "timestamp(6) with time zone"),
            ("0a1b2c3d-0000-4000-8000-00000000abcd", "uuid"),
        ] {
            assert_eq!(inferred(values), expected, "{values}");
        }
        for values in "1|007,+7, 7,7 ,-0,1e3,1.,.5,NaN,1|,1234567890123456789,1|true,2023-02-29,\
                       0000-00-00,2024-02-29|2024-02-29 01:00:00,12:12:01.0000061,Y|N,\
                       2024-02-29 01:00:00|2024-02-29 01:00:00Z,0A1B2C3D-0000-4000-8000-00000000ABCD"
            .split(',')
        {
            assert_eq!(inferred(values), "text", "{values}");
        }
    }

    fn inferred(values: &str) -> String {
        let mut draft = ColumnDraft::new(&Column::new("c", Type::Untyped));
        values.split('|').for_each(|value| draft.add(value));
        draft.finish().ty.to_string()
    }
}
